//! One file of an import, as text that can be read more than once.

use std::fs::File;
use std::io::{self, Read, Seek};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;

pub struct Input {
    pub(super) file: File,
    pub(super) encoding: Option<&'static Encoding>,
    /// Set for a workbook's sheet, which is CSV whose rows start with their numbers.
    pub(super) sheet_width: Option<usize>,
    pub(super) progress: ProgressBar,
    /// The size of the files before this one, which is where its part of the bar starts.
    pub(super) offset: u64,
}

impl Input {
    /// Starts again from the top.
    pub fn text(&mut self) -> io::Result<impl Read + use<'_>> {
        self.file.rewind()?;
        self.progress.set_position(self.offset);
        Ok(decoded(self.progress.wrap_read(&self.file), self.encoding))
    }

    /// Enough of the text to tell what kind of file this is.
    pub fn start(&mut self) -> io::Result<Vec<u8>> {
        self.file.rewind()?;
        start_of(&self.file, self.encoding)
    }
}

pub fn start_of(bytes: impl Read, encoding: Option<&'static Encoding>) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    decoded(bytes, encoding).take(4096).read_to_end(&mut start)?;
    Ok(start)
}

fn decoded<R: Read>(bytes: R, encoding: Option<&'static Encoding>) -> impl Read + use<R> {
    // Left undecoded, bytes that are not UTF-8 are reported instead of replaced.
    let encoding = encoding.filter(|encoding| *encoding != encoding_rs::UTF_8);
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(true);
    decoder.build(bytes)
}
