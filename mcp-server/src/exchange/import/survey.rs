//! The first pass over every file: which hold tickets, what joins them, and which copy of a ticket wins.
//! Whatever stops the whole import does so here, before a write.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::files::Files;
use super::record::Time;
use super::report::{Report, quoted_name};
use super::{Options, convert, csv, digest, json};

/// A file to load.
pub struct Page {
    pub file: usize,
    pub is_json: bool,
    /// The positions, in order, of its tickets that have a better copy elsewhere.
    pub superseded: Vec<u32>,
}

/// One copy of a ticket. Copies of a ticket sort together, with the winner first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Edition {
    ticket: u64,
    updated_at: Reverse<u32>,
    /// Between copies of one age, the fuller wins: a list often leaves out what a ticket's own page has.
    bytes: Reverse<u32>,
    page: u32,
    position: u32,
    /// Zero if unknown.
    created_at: u32,
}

impl Edition {
    pub fn new(source: &str, id: &str, updated_at: Option<Time>, bytes: usize, position: usize) -> Self {
        Self {
            ticket: digest([source, id]),
            updated_at: Reverse(seconds(updated_at)),
            bytes: Reverse(bytes as u32),
            page: 0,
            position: position as u32,
            created_at: 0,
        }
    }

    /// For a format whose times are exact, so that another creation time means another ticket.
    pub fn created(self, at: Option<Time>) -> Self {
        Self { created_at: seconds(at), ..self }
    }

    fn is_another_ticket(&self, other: &Self) -> bool {
        self.created_at != other.created_at && self.created_at.min(other.created_at) > 0
    }
}

fn seconds(at: Option<Time>) -> u32 {
    at.map_or(0, |at| at.timestamp().clamp(0, u32::MAX.into()) as u32)
}

pub fn pages(
    files: &mut Files,
    json: &mut json::Reader<'_>,
    options: &Options,
    report: &mut Report,
) -> anyhow::Result<Vec<Page>> {
    let (mut pages, mut editions) = (Vec::new(), Vec::new());
    for file in 0..files.count() {
        let name = files.name(file).map(str::to_owned);
        let first = editions.len();
        match (look(files, file, json, options, &mut editions), name) {
            (Ok(Content::Tickets { is_json }), _) => {
                editions[first..].iter_mut().for_each(|edition| edition.page = pages.len() as u32);
                pages.push(Page { file, is_json, superseded: Vec::new() });
            }
            (Ok(Content::ToJoin), _) => {}
            (Ok(Content::Other(why)), Some(name)) => report.note(format!("left out {}: {why}", quoted_name(&name))),
            (Ok(Content::Other(why)), None) => bail!(why),
            (Err(error), Some(name)) => return Err(error).context(format!("cannot import {}", quoted_name(&name))),
            (Err(error), None) => return Err(error),
        }
    }
    let left_out: String = report.warnings.iter().take(5).map(|warning| format!("; {}", warning.message)).collect();
    ensure!(
        !pages.is_empty(),
        "found no tickets. Files of users or comments go in one folder or zip with the tickets{left_out}"
    );

    editions.sort_unstable();
    for copies in editions.chunk_by(|one, other| one.ticket == other.ticket) {
        for loser in copies[1..].iter().filter(|copy| !copy.is_another_ticket(&copies[0])) {
            let page = &mut pages[loser.page as usize];
            // JSON pages are often pasted into one file. An id twice in one CSV file is a mistake, and is reported.
            if page.is_json || loser.page != copies[0].page {
                page.superseded.push(loser.position);
            }
        }
    }
    pages.iter_mut().for_each(|page| page.superseded.sort_unstable());
    Ok(pages)
}

pub enum Content {
    Tickets {
        is_json: bool,
    },
    /// Only users, comments and the like.
    ToJoin,
    /// Says why the file is of no use.
    Other(String),
}

fn look(
    files: &mut Files,
    file: usize,
    json: &mut json::Reader<'_>,
    options: &Options,
    editions: &mut Vec<Edition>,
) -> anyhow::Result<Content> {
    let name = files.name(file).unwrap_or_default().to_lowercase();
    let extension = Path::new(&name).extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    if extension == "zip" {
        return Ok(Content::Other("it is a zip; unzip it first".to_owned()));
    }
    let mut input = files.input(file)?;
    let is_sheet = input.sheet_width.is_some();
    if json::is_json(&mut input)? {
        return json.survey(&mut input, &name, editions);
    }
    if let Some(why) = convert::why_unreadable(&mut input)? {
        return Ok(Content::Other(why.to_owned()));
    }
    if files.count() == 1 {
        return Ok(Content::Tickets { is_json: false });
    }
    if input.file.metadata()?.len() == 0 {
        return Ok(Content::Other("it is empty".to_owned()));
    }
    let layout = csv::layout(&mut input, options);
    if csv::side::join(&mut input, &name, layout.as_ref().ok(), options, json)? {
        return Ok(Content::ToJoin);
    }
    let is_table = is_sheet && layout.is_ok();
    let export = match layout.and_then(|layout| csv::open(&mut input, layout, options, false)) {
        Ok(export) => export,
        Err(error) if is_table || matches!(extension, "csv" | "tsv" | "json" | "jsonl" | "ndjson") => {
            return Err(error);
        }
        Err(_) if is_sheet => {
            return Ok(Content::Other("no header is a ticket's subject; name one with --mapping".to_owned()));
        }
        Err(_) => return Ok(Content::Other("it is not an export in CSV or JSON".to_owned())),
    };
    // A list of users has an id column too.
    if !export.mapping.iter().any(|mapped| matches!(mapped.field, Some("subject" | "description" | "status"))) {
        return Ok(Content::Other("it has no column for a ticket's subject, description or status".to_owned()));
    }
    for (account, name) in &export.named_accounts {
        json.join_unless_known(json::Kind::User, account, name)?;
    }
    let source = options.source.as_deref().unwrap_or(export.source);
    for (position, entry) in export.entries.enumerate() {
        if let Ok(ticket) = entry?.ticket
            && let Some(id) = &ticket.external_id
        {
            editions.push(Edition::new(source, id, ticket.updated_at, ticket.bytes(), position));
        }
    }
    Ok(Content::Tickets { is_json: false })
}
