//! A CSV file's rows, with their line numbers, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, bail};

use crate::exchange::import::fields::OWN_TICKET_BYTES;
use crate::exchange::import::input::Input;

/// A longer row is refused, and the rest of the file loads.
pub const ROW_BYTES: usize = 2 << 20;
/// Past this without reaching the end of a row, the file is refused.
const RUNAWAY_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Row {
    /// The line it starts on, or its number in a sheet.
    pub line: u64,
    pub cells: csv::StringRecord,
    /// The file ended inside this row's quotes.
    pub unclosed: bool,
}

impl Row {
    pub fn cell(&self, index: usize) -> &str {
        self.cells.get(index).unwrap_or_default().trim()
    }
}

pub struct Rows<'a> {
    reader: csv::Reader<Lines<Box<dyn Read + 'a>>>,
    is_sheet: bool,
    /// The size of the last row, which saves the next from growing step by step.
    bytes_and_cells: (usize, usize),
}

impl<'a> Rows<'a> {
    pub fn new(input: &'a mut Input, separator: u8, is_our_own: bool) -> io::Result<Self> {
        let (is_sheet, limit) =
            (input.sheet_width.is_some(), if is_our_own { OWN_TICKET_BYTES } else { RUNAWAY_BYTES });
        let text: Box<dyn Read + 'a> = Box::new(input.text()?);
        let lines = Lines { text: BufReader::new(text), last: b'\n', row_bytes: 0, limit, ended: false };
        let reader =
            csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(lines);
        Ok(Self { reader, is_sheet, bytes_and_cells: (0, 0) })
    }

    /// The next row that is not empty.
    pub fn next_row(&mut self) -> anyhow::Result<Option<Row>> {
        loop {
            let mut cells = csv::ByteRecord::with_capacity(self.bytes_and_cells.0, self.bytes_and_cells.1);
            let from = self.reader.position().line();
            self.reader.get_mut().row_bytes = 0;
            if !self.reader.read_byte_record(&mut cells).with_context(|| format!("cannot read past line {from}"))? {
                return Ok(None);
            }
            self.bytes_and_cells = (cells.as_slice().len() * 2, cells.len() + 1);
            // The reader's own start position comes before any blank lines, so count back from the end.
            let unclosed = self.reader.get_ref().ended;
            let breaks = cells.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
            let line = self.reader.position().line() - breaks - u64::from(!unclosed);
            let Ok(cells) = csv::StringRecord::from_byte_record(cells) else {
                bail!(
                    "line {line} is not UTF-8 text. If this is a CSV file, name its encoding, as in --encoding windows-1252"
                );
            };
            if self.is_sheet {
                return Ok(Some(Row { line: cells[0].parse()?, cells: cells.iter().skip(1).collect(), unclosed }));
            }
            if !cells.as_slice().trim().is_empty() {
                return Ok(Some(Row { line, cells, unclosed }));
            }
        }
    }
}

/// Ends every line with `\n`, inside cells too, so that how a file was saved does not change its text.
struct Lines<R> {
    text: BufReader<R>,
    last: u8,
    row_bytes: usize,
    limit: usize,
    ended: bool,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.row_bytes > self.limit {
            let cause = format!("a row runs past {} MiB; look for a quote that is never closed", self.limit >> 20);
            return Err(io::Error::other(cause));
        }
        if self.last == b'\r' && self.text.fill_buf()?.first() == Some(&b'\n') {
            self.text.consume(1);
            self.last = b'\n';
        }
        let read = self.text.read(buffer)?;
        if read == 0 {
            self.ended = matches!(self.last, b'\r' | b'\n');
            self.last = b'\n';
            return if self.ended { Ok(0) } else { b"\n".as_slice().read(buffer) };
        }
        if !buffer[..read].contains(&b'\r') {
            self.last = buffer[read - 1];
            self.row_bytes += read;
            return Ok(read);
        }
        let mut kept = 0;
        for index in 0..read {
            let byte = buffer[index];
            if (self.last, byte) != (b'\r', b'\n') {
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
            self.last = byte;
        }
        self.row_bytes += kept;
        Ok(kept)
    }
}
