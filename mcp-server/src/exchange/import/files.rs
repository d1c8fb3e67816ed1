//! What was named on the command line: one file, or the files in a folder or a zip. Each sheet of a workbook is a file.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use encoding_rs::Encoding;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use walkdir::WalkDir;
use zip::ZipArchive;

use super::convert::{self, Converted, Part};
use super::input::{Input, start_of};
use super::report::quoted_name;

/// Exports shrink 10 to 50 times. A zip or a workbook may hold this many times its size, or [`SMALL_ZIP_BYTES`].
const ZIP_RATIO: u64 = 200;
const SMALL_ZIP_BYTES: u64 = 64 << 20;

pub struct Files {
    container: Container,
    members: Vec<Member>,
    converted: Converted,
    encoding: Option<&'static Encoding>,
    /// Draws on stderr, and only if that is a terminal.
    progress: ProgressBar,
}

enum Container {
    Alone(File),
    Folder(PathBuf),
    Zip(ZipArchive<BufReader<File>>),
}

#[derive(Default)]
struct Member {
    /// Its path inside the folder or zip.
    name: String,
    index_in_zip: usize,
    bytes: u64,
    offset: u64,
    /// What is read in its place.
    part: Option<Part>,
}

impl Files {
    /// `-` is stdin.
    pub fn open(path: &Path, encoding: Option<&'static Encoding>) -> anyhow::Result<Self> {
        let listed = if path != Path::new("-") && path.is_dir() { folder(path) } else { file(path) };
        let (container, mut members, bytes) = listed.with_context(|| format!("cannot read {path:?}"))?;
        members.retain(|member| !member.name.split(['/', '\\']).any(is_junk));
        // Shorter names first, so that page 2 comes before page 10.
        members.sort_by(|one, other| (one.name.len(), &one.name).cmp(&(other.name.len(), &other.name)));
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let progress = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        let converted = Converted::new(most_unpacked(bytes));
        let mut files = Self { container, members: Vec::new(), converted, encoding, progress };
        for member in members {
            let name = if member.name.is_empty() { format!("{path:?}") } else { quoted_name(&member.name) };
            files.add(member).with_context(|| format!("cannot read {name}"))?;
        }
        let mut total = 0;
        for member in &mut files.members {
            member.offset = total;
            total += member.bytes;
        }
        files.progress.set_length(total);
        Ok(files)
    }

    /// Lists a file, or the parts that it is converted to.
    fn add(&mut self, member: Member) -> anyhow::Result<()> {
        let start = match &mut self.container {
            Container::Alone(file) => file.rewind().and_then(|()| start_of(&*file, self.encoding))?,
            Container::Folder(root) => start_of(File::open(root.join(&member.name))?, self.encoding)?,
            Container::Zip(zip) => start_of(zip.by_index(member.index_in_zip)?, self.encoding)?,
        };
        let name = member.name.clone();
        self.members.push(member);
        if !convert::may_convert(&start) {
            return Ok(());
        }
        let mut input = self.input(self.count() - 1)?;
        let Some(parts) = self.converted.add(&mut input)? else { return Ok(()) };
        ensure!(!parts.is_empty() || !name.is_empty(), "the workbook is empty");
        self.members.pop();
        let is_one = parts.len() == 1;
        for part in parts {
            let name = match part.sheet.as_ref().filter(|_| !is_one) {
                Some(sheet) if name.is_empty() => sheet.name.clone(),
                Some(sheet) => format!("{name}/{}", sheet.name),
                None => name.clone(),
            };
            self.members.push(Member { name, bytes: part.bytes, part: Some(part), ..Member::default() });
        }
        Ok(())
    }

    pub(super) fn count(&self) -> usize {
        self.members.len()
    }

    /// `None` for a file that was given alone.
    pub(super) fn name(&self, index: usize) -> Option<&str> {
        Some(self.members[index].name.as_str()).filter(|name| !name.is_empty())
    }

    pub(super) fn start(&self, stage: &'static str) {
        self.progress.reset();
        self.progress.set_message(stage);
    }

    pub(super) fn input(&mut self, index: usize) -> anyhow::Result<Input> {
        let Member { name, index_in_zip, bytes, offset, part } = &self.members[index];
        let (progress, offset) = (self.progress.clone(), *offset);
        if let Some(part) = part {
            let sheet_width = part.sheet.as_ref().map(|sheet| sheet.width);
            return Ok(Input {
                file: spool(self.converted.read(part)?)?,
                encoding: None,
                sheet_width,
                progress,
                offset,
            });
        }
        let file = match &mut self.container {
            Container::Alone(file) => file.try_clone()?,
            Container::Folder(root) => File::open(root.join(name))?,
            Container::Zip(zip) => {
                let file = spool(zip.by_index(*index_in_zip)?.take(bytes + 1))?;
                ensure!(file.metadata()?.len() <= *bytes, "it is larger than the zip says");
                file
            }
        };
        Ok(Input { file, encoding: self.encoding, sheet_width: None, progress, offset })
    }
}

/// The last is the size on disk.
type Listing = (Container, Vec<Member>, u64);

fn folder(root: &Path) -> anyhow::Result<Listing> {
    let mut members = Vec::new();
    let wanted = |entry: &walkdir::DirEntry| entry.depth() == 0 || !is_junk(&entry.file_name().to_string_lossy());
    for entry in WalkDir::new(root).into_iter().filter_entry(wanted) {
        let path = entry?.into_path();
        if path.is_file() {
            let name = path.strip_prefix(root)?.to_string_lossy().into_owned();
            members.push(Member { name, bytes: path.metadata()?.len(), ..Member::default() });
        }
    }
    let bytes = members.iter().map(|member| member.bytes).sum();
    Ok((Container::Folder(root.to_owned()), members, bytes))
}

fn file(path: &Path) -> anyhow::Result<Listing> {
    let mut file = if path == Path::new("-") { spool(io::stdin())? } else { File::open(path)? };
    if !file.metadata()?.is_file() {
        file = spool(file)?;
    }
    let bytes = file.metadata()?.len();
    let zip = if convert::is_zip(&file)? { Some(ZipArchive::new(BufReader::new(file.try_clone()?))?) } else { None };
    let Some(mut zip) = zip.filter(|zip| !convert::is_workbook(zip)) else {
        return Ok((Container::Alone(file), vec![Member { bytes, ..Member::default() }], bytes));
    };

    let mut members = Vec::new();
    for index_in_zip in 0..zip.len() {
        let entry = zip.by_index_raw(index_in_zip)?;
        let name = entry.name()?.into_owned();
        let is_other_workbook = matches!(name.as_str(), "xl/workbook.bin" | "META-INF/manifest.xml");
        ensure!(!is_other_workbook, "it is an .xlsb or OpenDocument file; save it as .xlsx or CSV");
        if entry.is_file() {
            members.push(Member { name, index_in_zip, bytes: entry.size(), ..Member::default() });
        }
    }
    let unpacked = members.iter().fold(0, |sum: u64, member| sum.saturating_add(member.bytes));
    ensure!(
        unpacked <= most_unpacked(bytes),
        "the zip unpacks to over {ZIP_RATIO} times its size; if you trust it, unzip it and import the folder"
    );
    Ok((Container::Zip(zip), members, bytes))
}

fn most_unpacked(bytes: u64) -> u64 {
    SMALL_ZIP_BYTES.max(bytes.saturating_mul(ZIP_RATIO))
}

/// What systems and editors leave beside people's files.
fn is_junk(name: &str) -> bool {
    let is_hidden = name.starts_with('.') && !matches!(name, "." | "..");
    is_hidden || name.starts_with("~$") || matches!(name, "__MACOSX" | "Thumbs.db" | "desktop.ini")
}

/// A pipe cannot be rewound, so it is copied to a file that has no name.
fn spool(mut pipe: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut file)?;
    Ok(file)
}
