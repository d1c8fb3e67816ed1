//! The file being imported, as text that can be read more than once.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::Context;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

pub struct Input {
    file: File,
    encoding: Option<&'static Encoding>,
}

impl Input {
    /// `-` is stdin. A pipe cannot be rewound, so it is first copied to a file that has no name.
    pub fn open(path: &Path, encoding: Option<&'static Encoding>) -> anyhow::Result<Self> {
        let open = || -> io::Result<File> {
            if path == Path::new("-") {
                return spool(io::stdin());
            }
            let file = File::open(path)?;
            if file.metadata()?.is_file() { Ok(file) } else { spool(file) }
        };
        let file = open().with_context(|| format!("cannot read {path:?}"))?;
        // Left undecoded, bytes that are not UTF-8 are reported instead of replaced.
        Ok(Self { file, encoding: encoding.filter(|encoding| *encoding != encoding_rs::UTF_8) })
    }

    /// Starts again from the top.
    pub fn text(&mut self) -> io::Result<impl Read + use<'_>> {
        self.file.rewind()?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        Ok(decoder.encoding(self.encoding).bom_override(true).strip_bom(true).utf8_passthru(true).build(&self.file))
    }
}

fn spool(mut pipe: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut file)?;
    Ok(file)
}
