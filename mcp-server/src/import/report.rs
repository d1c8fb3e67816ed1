//! What an import did, for people and for scripts.

use std::fmt;

use serde::Serialize;

/// How many bad rows, and how many different warnings, a report lists.
const LISTED: usize = 1000;

/// Text from a file, cut short and escaped so that it cannot steer a terminal.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Why a row was not loaded.
#[derive(Debug, Serialize)]
pub struct BadRow {
    pub line: u64,
    pub column: Option<String>,
    pub cause: String,
}

impl fmt::Display for BadRow {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.column {
            Some(column) => write!(out, "line {}, column {}: {}", self.line, quoted(column), self.cause),
            None => write!(out, "line {}: {}", self.line, self.cause),
        }
    }
}

#[derive(Serialize)]
pub struct Warning {
    message: String,
    first_line: u64,
    rows: u64,
}

/// Where one of the file's columns goes.
#[derive(Serialize)]
pub struct Mapped {
    pub column: String,
    /// `None` for a custom field.
    pub field: Option<&'static str>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub skipped: u64,
    pub errors: Vec<BadRow>,
    pub error_count: u64,
    pub warnings: Vec<Warning>,
    pub format: &'static str,
    pub source: String,
    pub timezone: &'static str,
    pub dry_run: bool,
    pub mapping: Vec<Mapped>,
}

impl Report {
    pub fn refuse(&mut self, row: BadRow) {
        self.error_count += 1;
        if self.errors.len() < LISTED {
            self.errors.push(row);
        }
    }

    pub fn refuse_id(&mut self, line: u64, cause: String) {
        let column = self.mapping.iter().find(|mapped| mapped.field == Some("external_id"));
        self.refuse(BadRow { line, column: column.map(|mapped| mapped.column.clone()), cause });
    }

    pub fn warn(&mut self, line: u64, message: String) {
        let message = if self.warnings.len() < LISTED || self.warnings.iter().any(|seen| seen.message == message) {
            message
        } else {
            "more warnings than can be listed".to_owned()
        };
        match self.warnings.iter_mut().find(|seen| seen.message == message) {
            Some(seen) => seen.rows += 1,
            None => self.warnings.push(Warning { message, first_line: line, rows: 1 }),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { created, updated, unchanged, skipped, error_count, format, source, timezone, .. } = self;
        writeln!(out, "Read {format} as the source {source}. Times without a zone were read as {timezone}.")?;
        if self.dry_run {
            for Mapped { column, field } in &self.mapping {
                writeln!(out, "  {} -> {}", quoted(column), field.unwrap_or("custom field"))?;
            }
        }
        for Warning { message, first_line, rows } in &self.warnings {
            match rows - 1 {
                0 => writeln!(out, "Warning, line {first_line}: {message}.")?,
                more => writeln!(out, "Warning, line {first_line} and {more} more: {message}.")?,
            }
        }
        write!(
            out,
            "{created} created, {updated} updated, {unchanged} unchanged, {skipped} skipped, {error_count} refused."
        )?;
        if self.dry_run {
            write!(out, " This was a dry run: nothing was written.")?;
        }
        Ok(())
    }
}
