//! Cuts JSON text into records without parsing them, so that a file of any size streams and a broken
//! record costs only itself. Arrays, pages pasted end to end and one record a line all come out the same.

use std::io::{self, BufRead, BufReader, Read};

use crate::exchange::import::fields::OWN_TICKET_BYTES;

pub const RECORD_BYTES: usize = 8 << 20;
const MAX_NESTING: usize = 64;

/// An object with an array under one of these keys is a page, and that array's items are the records.
#[rustfmt::skip]
pub const LISTS: &[&str] = &[
    "tickets", "results", "items", "issues", "data", "users", "agents", "contacts", "requesters", "organizations",
    "companies", "groups", "ticket_fields", "audits", "ticket_events", "metric_sets",
];
/// Unless one of these came first, which makes it a record itself.
pub const IDS: &[&str] = &["id", "number", "tickets_mcp"];

pub struct Piece {
    pub line: u64,
    /// The key of the page's array that it was in.
    pub list: Option<String>,
    /// A record, or what is left of a page once its arrays are emptied.
    pub text: Result<Vec<u8>, String>,
}

/// An object being read.
#[derive(Default)]
struct Open {
    line: u64,
    text: Vec<u8>,
    depth: usize,
    /// One bit for each open bracket, innermost lowest: set for an array.
    arrays: u64,
    too_deep: bool,
    /// The last byte outside strings that was not white space.
    last: u8,
    /// Where the last string is in `text`.
    string: std::ops::Range<usize>,
    has_id: bool,
    is_page: bool,
    is_our_own: bool,
}

impl Open {
    fn limit(&self) -> usize {
        if self.is_our_own { OWN_TICKET_BYTES } else { RECORD_BYTES }
    }

    fn push(&mut self, bytes: &[u8]) {
        if self.text.len() <= self.limit() {
            self.text.extend_from_slice(bytes);
        }
    }

    fn key(&self) -> &str {
        self.text.get(self.string.clone()).and_then(|key| str::from_utf8(key).ok()).unwrap_or_default()
    }

    fn expects_value(&self) -> bool {
        matches!(self.last, b':' | b'[') || (self.last == b',' && self.arrays & 1 == 1)
    }
}

enum End {
    Closed,
    CutShort,
    List,
}

pub struct Scanner<R> {
    text: BufReader<R>,
    line: u64,
    previous: u8,
    open_arrays: usize,
    /// The page whose array is being read, and that array's key.
    page: Option<(Open, String)>,
    one_record_a_line: bool,
}

impl<R: Read> Scanner<R> {
    pub fn new(text: R) -> Self {
        let text = BufReader::with_capacity(64 << 10, text);
        Self { text, line: 1, previous: b'\n', open_arrays: 0, page: None, one_record_a_line: false }
    }

    pub fn next_piece(&mut self) -> io::Result<Option<Piece>> {
        while let Some(byte) = self.peek()? {
            let object = match (byte, self.page.take_if(|_| byte == b']')) {
                (_, Some((page, _))) => page,
                (b'{', _) => Open { line: self.line, ..Open::default() },
                _ => match self.between_records(byte)? {
                    Some(piece) => return Ok(Some(piece)),
                    None => continue,
                },
            };
            if let Some(piece) = self.object(object)? {
                return Ok(Some(piece));
            }
        }
        let unfinished = self.page.take().is_some() | (std::mem::take(&mut self.open_arrays) > 0);
        let cause = "the file ends inside a list, so tickets may be missing; export it again";
        Ok(unfinished.then(|| self.piece(self.line, Err(cause.to_owned()))))
    }

    fn between_records(&mut self, byte: u8) -> io::Result<Option<Piece>> {
        match byte {
            b'[' if self.page.is_none() => self.open_arrays += 1,
            b']' if self.open_arrays > 0 => self.open_arrays -= 1,
            b',' | b' ' | b'\t' | b'\r' | b'\n' => {}
            // The byte-order mark of a file pasted after another.
            0xef | 0xbb | 0xbf => {}
            _ => return self.stray_text(byte),
        }
        self.advance(byte);
        Ok(None)
    }

    fn stray_text(&mut self, first: u8) -> io::Result<Option<Piece>> {
        let (line, in_array) = (self.line, self.page.is_some() || self.open_arrays > 0);
        self.advance(first);
        while let Some(byte) = self.peek()? {
            if matches!(byte, b'\r' | b'\n') || (in_array && matches!(byte, b',' | b']')) {
                break;
            }
            self.advance(byte);
        }
        // A code fence is what pasting leaves behind.
        Ok((first != b'`').then(|| self.piece(line, Err("expected a record, which starts with {".to_owned()))))
    }

    /// `None` when the object turns out to be a page, whose items come next.
    fn object(&mut self, mut object: Open) -> io::Result<Option<Piece>> {
        let text = match self.read(&mut object)? {
            End::List => {
                let key = object.key().to_owned();
                self.page = Some((object, key));
                return Ok(None);
            }
            _ if object.too_deep => Err(format!("the record is nested over the limit of {MAX_NESTING} levels")),
            _ if object.text.len() > object.limit() => {
                Err(format!("the record is over the limit of {} MiB", object.limit() >> 20))
            }
            End::CutShort => Err("the record is cut short: a quote or a bracket is never closed".to_owned()),
            End::Closed => {
                self.one_record_a_line = object.line == self.line && self.open_arrays == 0 && self.page.is_none();
                Ok(object.text)
            }
        };
        Ok(Some(self.piece(object.line, text)))
    }

    fn read(&mut self, object: &mut Open) -> io::Result<End> {
        let mut starts_line = false;
        while let Some(byte) = self.peek()? {
            if byte == b'{' && starts_line {
                let is_next_line = self.one_record_a_line && matches!(self.previous, b'\r' | b'\n');
                if is_next_line || !object.expects_value() {
                    return Ok(End::CutShort);
                }
            }
            self.advance(byte);
            object.push(&[byte]);
            match byte {
                b' ' | b'\t' => continue,
                b'\r' | b'\n' => {
                    starts_line = true;
                    continue;
                }
                b'"' => self.string(object)?,
                b':' if object.depth == 1 => {
                    object.is_our_own |= !object.has_id && object.key() == "tickets_mcp";
                    object.has_id |= IDS.contains(&object.key());
                }
                b'{' | b'[' => {
                    object.depth += 1;
                    object.too_deep |= object.depth > MAX_NESTING;
                    object.arrays = object.arrays << 1 | u64::from(byte == b'[');
                    let may_be_list = byte == b'[' && object.depth == 2 && self.page.is_none() && !object.has_id;
                    let is_list = |key| LISTS.contains(&key) || (object.is_page && key == "comments");
                    if may_be_list && is_list(object.key()) {
                        object.is_page = true;
                        return Ok(End::List);
                    }
                }
                b'}' | b']' => {
                    object.depth -= 1;
                    object.arrays >>= 1;
                    if object.depth == 0 {
                        return Ok(End::Closed);
                    }
                }
                _ => {}
            }
            (object.last, starts_line) = (byte, false);
        }
        Ok(End::CutShort)
    }

    /// No JSON string holds a line break, so one ends a string whose quote is missing.
    fn string(&mut self, object: &mut Open) -> io::Result<()> {
        let start = object.text.len();
        let mut escaped = false;
        loop {
            let buffer = self.text.fill_buf()?;
            let end = buffer.iter().position(|byte| {
                let ends = matches!(byte, b'\r' | b'\n') || (*byte == b'"' && !escaped);
                escaped = *byte == b'\\' && !escaped;
                ends
            });
            let length = end.unwrap_or(buffer.len());
            let (is_done, is_quoted) = (end.is_some() || length == 0, buffer.get(length) == Some(&b'"'));
            object.push(&buffer[..length]);
            object.string = start..object.text.len();
            if is_quoted {
                object.push(b"\"");
            }
            self.text.consume(length + usize::from(is_quoted));
            if is_done {
                return Ok(());
            }
        }
    }

    fn piece(&self, line: u64, text: Result<Vec<u8>, String>) -> Piece {
        Piece { line, list: self.page.as_ref().map(|(_, key)| key.clone()), text }
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.text.fill_buf()?.first().copied())
    }

    fn advance(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\r' || (byte == b'\n' && self.previous != b'\r'));
        self.previous = byte;
        self.text.consume(1);
    }
}
