//! What an import did, for people and for scripts.

use std::collections::HashSet;
use std::fmt;

use mcp_gate::values::error::quoted;
use serde::{Serialize, Serializer};

use super::Options;

/// How many bad rows, and how many different warnings, a report lists.
const LISTED: usize = 1000;

/// A file's name is shown whole, because its end is what tells it from the others.
pub fn quoted_name(name: &str) -> String {
    format!("{name:?}")
}

/// Why a row was not loaded.
#[derive(Debug)]
pub struct BadRow {
    pub line: u64,
    pub column: Option<String>,
    pub cause: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    /// `None` unless a folder or a zip is being imported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub line: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(out, "{}, ", quoted_name(file))?;
        }
        write!(out, "line {}", self.line)
    }
}

#[derive(Serialize)]
pub struct Refusal {
    #[serde(flatten)]
    pub place: Place,
    column: Option<String>,
    cause: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.column {
            Some(column) => write!(out, "{}, column {}: {}", self.place, quoted(column), self.cause),
            None => write!(out, "{}: {}", self.place, self.cause),
        }
    }
}

#[derive(Serialize)]
pub struct Warning {
    pub message: String,
    /// The first row it is about. `None` if it is about the whole import.
    #[serde(flatten)]
    first: Option<Place>,
    rows: u64,
}

/// Where one of the file's columns goes.
#[derive(Clone, Serialize)]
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
    pub errors: Vec<Refusal>,
    pub error_count: u64,
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    conflicts: Vec<Warning>,
    #[serde(rename = "format", serialize_with = "in_one_line")]
    formats: Vec<String>,
    #[serde(rename = "source", serialize_with = "in_one_line")]
    sources: Vec<String>,
    pub timezone: &'static str,
    pub dry_run: bool,
    pub mapping: Vec<Mapped>,
}

fn in_one_line<S: Serializer>(names: &[String], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&names.join(", "))
}

fn add_once(names: &mut Vec<String>, name: &str) {
    if names.len() < LISTED && !names.iter().any(|known| known == name) {
        names.push(name.to_owned());
    }
}

impl Report {
    pub fn new(options: &Options) -> Self {
        Self { timezone: options.timezone.name(), dry_run: options.dry_run, ..Self::default() }
    }

    pub fn add_format(&mut self, name: &str) {
        add_once(&mut self.formats, name);
    }

    pub fn add_source(&mut self, name: &str) {
        add_once(&mut self.sources, name);
    }

    pub fn has_source(&self) -> bool {
        !self.sources.is_empty()
    }

    /// Leaves out the columns that an earlier file had.
    pub fn add_mapping(&mut self, mut mapping: Vec<Mapped>) {
        let known: HashSet<_> = self.mapping.iter().map(|mapped| &mapped.column).collect();
        mapping.retain(|mapped| !known.contains(&mapped.column));
        self.mapping.extend(mapping);
    }

    pub fn refuse(&mut self, place: &Place, column: Option<String>, cause: String) {
        self.error_count += 1;
        if self.errors.len() < LISTED {
            self.errors.push(Refusal { place: place.clone(), column, cause });
        }
    }

    pub fn refuse_id(&mut self, place: &Place, cause: String) {
        let column = self.mapping.iter().find(|mapped| mapped.field == Some("external_id"));
        self.refuse(place, column.map(|mapped| mapped.column.clone()), cause);
    }

    pub fn skip(&mut self, place: &Place, what: &str) {
        self.skipped += 1;
        self.warn(place, format!("skipped {what}"));
    }

    /// Every conflict is listed, since each is for someone to settle.
    pub fn conflict(&mut self, place: &Place, ticket: &str, field: &str) {
        let (field, ticket) = (quoted(field), quoted(ticket));
        let message =
            format!("conflict: {field} of {ticket} changed both here and at the source; kept the value set here");
        self.conflicts.push(Warning { message, first: Some(place.clone()), rows: 1 });
    }

    /// Puts the errors in order, and the conflicts after the other warnings.
    pub fn close(&mut self) {
        self.errors.sort_by(|one, other| one.place.cmp(&other.place));
        self.warnings.append(&mut self.conflicts);
    }

    pub fn warn(&mut self, place: &Place, message: String) {
        self.add_warning(Some(place), message);
    }

    /// A warning about no row in particular.
    pub fn note(&mut self, message: String) {
        self.add_warning(None, message);
    }

    fn add_warning(&mut self, place: Option<&Place>, message: String) {
        let message = if self.warnings.len() < LISTED || self.warnings.iter().any(|seen| seen.message == message) {
            message
        } else {
            "more warnings than can be listed".to_owned()
        };
        match self.warnings.iter_mut().find(|seen| seen.message == message) {
            Some(seen) => seen.rows += 1,
            None => self.warnings.push(Warning { message, first: place.cloned(), rows: 1 }),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { created, updated, unchanged, skipped, error_count, timezone, .. } = self;
        let (format, source) = (self.formats.join(", "), self.sources.join(", "));
        if !format.is_empty() {
            writeln!(out, "Read {format} as the source {source}. Times without a zone were read as {timezone}.")?;
        }
        if self.dry_run {
            for Mapped { column, field } in &self.mapping {
                writeln!(out, "  {} -> {}", quoted(column), field.unwrap_or("custom field"))?;
            }
        }
        for Warning { message, first, rows } in &self.warnings {
            match (first, rows - 1) {
                (None, _) => writeln!(out, "Warning: {message}.")?,
                (Some(first), 0) => writeln!(out, "Warning, {first}: {message}.")?,
                (Some(first), more) => writeln!(out, "Warning, {first} and {more} more: {message}.")?,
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
