//! Rewrites workbooks and XML as what the readers take: a sheet as CSV, and Jira's XML as the JSON of its API.

mod jira;
mod sheet;
mod xml;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use zip::ZipArchive;

use super::input::Input;
use xml::Xml;

const ZIP_START: &[u8] = b"PK\x03\x04";
const WORKBOOK: &str = "xl/workbook.xml";

/// One sheet, or all of an XML file's issues.
pub struct Part {
    pub sheet: Option<Sheet>,
    pub bytes: u64,
    start: u64,
}

pub struct Sheet {
    pub name: String,
    /// The columns in use, but for any far to the right.
    pub width: usize,
}

/// Holds every part, end to end, in a file that has no name.
pub struct Converted {
    file: Option<BufWriter<File>>,
    written: u64,
    /// The most that a workbook may unpack to, and that all parts together may take.
    limit: u64,
}

impl Converted {
    pub fn new(limit: u64) -> Self {
        Self { file: None, written: 0, limit }
    }

    /// `None` for a zip that is no workbook, and for XML of another kind.
    pub fn add(&mut self, input: &mut Input) -> anyhow::Result<Option<Vec<Part>>> {
        if is_zip(&input.file)? {
            let is_workbook = ZipArchive::new(BufReader::new(&input.file)).is_ok_and(|zip| is_workbook(&zip));
            return is_workbook.then(|| sheet::of_xlsx(&input.file, self)).transpose();
        }
        let mut xml = Xml::new(input.text()?);
        match xml.next_start().ok().flatten().map(|root| root.name).as_deref() {
            Some("Workbook") => sheet::of_xml(xml, self).map(Some),
            Some("rss") => jira::issues(xml, self).map(|part| part.map(|part| vec![part])),
            _ => Ok(None),
        }
    }

    pub fn read(&mut self, part: &Part) -> io::Result<impl Read> {
        let file = self.file()?;
        file.seek(SeekFrom::Start(part.start))?;
        Ok(file.get_ref().take(part.bytes))
    }

    /// What has been written since `start`.
    fn part(&self, start: u64, sheet: Option<Sheet>) -> Part {
        Part { sheet, bytes: self.written - start, start }
    }

    fn file(&mut self) -> io::Result<&mut BufWriter<File>> {
        match &mut self.file {
            Some(file) => Ok(file),
            unopened => Ok(unopened.insert(BufWriter::new(tempfile::tempfile()?))),
        }
    }

    fn too_large(&self) -> io::Error {
        io::Error::other(format!("it unpacks to over {} MiB, the limit for its size; save it as CSV", self.limit >> 20))
    }
}

impl Write for Converted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.written += bytes.len() as u64;
        if self.written > self.limit {
            return Err(self.too_large());
        }
        self.file()?.write_all(bytes).map(|()| bytes.len())
    }

    /// Reading seeks, which flushes.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn is_zip(file: &File) -> io::Result<bool> {
    starts_with(file, ZIP_START)
}

pub fn is_workbook(zip: &ZipArchive<impl Read + Seek>) -> bool {
    zip.index_for_name(WORKBOOK).is_some()
}

/// Whether a file that starts with this text is worth passing to [`Converted::add`].
pub fn may_convert(start: &[u8]) -> bool {
    start.starts_with(ZIP_START) || is_markup(start)
}

/// Why a file that was not converted is no CSV either.
pub fn why_unreadable(input: &mut Input) -> io::Result<Option<&'static str>> {
    Ok(if starts_with(&input.file, b"\xd0\xcf\x11\xe0")? {
        Some("it is a binary .xls workbook, or one with a password; save it as .xlsx or CSV")
    } else if is_markup(&input.start()?) {
        Some("it is XML or HTML, but neither Jira's XML export nor an XML workbook; export or save it as .xlsx or CSV")
    } else {
        None
    })
}

fn is_markup(start: &[u8]) -> bool {
    // The last is what a browser puts above XML that it shows.
    const STARTS: &[&str] = &["<?xml", "<!", "<rss", "<workbook", "<ss:", "<html", "<table", "this xml file does not"];
    let start = start.trim_ascii_start();
    STARTS.iter().any(|mark| start.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark.as_bytes())))
}

fn starts_with(mut file: &File, mark: &[u8]) -> io::Result<bool> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(mark.len() as u64).read_to_end(&mut start)?;
    Ok(start == mark)
}
