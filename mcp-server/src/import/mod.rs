//! Loads a helpdesk's export. A format's reader turns the file into [`record`]s, and [`load`] writes them.

mod csv;
mod dates;
mod input;
mod keys;
pub mod load;
pub mod record;
mod report;
mod vocabulary;

use std::collections::VecDeque;

use anyhow::Context;
use sha2::{Digest, Sha256};
use tickets_db::Database;

pub use csv::Mapping;
pub use dates::DateOrder;
pub use input::Input;
use keys::{Keys, Seen};
use load::{Loaded, Loader, Outcome};
use record::TicketRecord;
pub use report::Report;
use report::{BadRow, Mapped, quoted};

pub struct Options {
    /// By default, the format's name.
    pub source: Option<String>,
    pub timezone: chrono_tz::Tz,
    pub date_order: Option<DateOrder>,
    /// For CSV files.
    pub mapping: Mapping,
    pub dry_run: bool,
}

/// A file whose format has been recognised.
struct Export<'a> {
    format: &'static str,
    source: &'static str,
    mapping: Vec<Mapped>,
    entries: Box<dyn Iterator<Item = anyhow::Result<Entry>> + 'a>,
}

struct Entry {
    line: u64,
    /// A digest of everything the file says here.
    content: u64,
    ticket: Result<TicketRecord, BadRow>,
    warnings: Vec<String>,
}

/// Imports a file. Bad rows go into the report; an error means that the import could not go on.
pub async fn run(database: &Database, tenant: i64, input: &mut Input, options: &Options) -> anyhow::Result<Report> {
    const STOPPED: &str = "the import stopped part way; running it again is safe";
    let Export { format, source, mapping, entries } = csv::open(input, options).context("nothing was imported")?;
    let source = options.source.as_deref().unwrap_or(source);
    let (timezone, dry_run) = (options.timezone.name(), options.dry_run);
    let mut report = Report { format, source: source.to_owned(), timezone, dry_run, mapping, ..Report::default() };

    let mut loader = Loader::new(database, tenant, source, dry_run);
    let mut keys = Keys::default();
    let mut lines_in_batch = VecDeque::new();
    for entry in entries {
        let Entry { line, content, ticket, warnings } = entry.context(STOPPED)?;
        let mut ticket = match ticket {
            Ok(ticket) => ticket,
            Err(bad_row) => {
                report.refuse(bad_row);
                continue;
            }
        };
        match keys.assign(&mut ticket, line, content) {
            Seen::Never => {
                for warning in warnings {
                    report.warn(line, warning);
                }
                lines_in_batch.push_back(line);
                tally(&mut report, &mut lines_in_batch, loader.add(ticket).await.context(STOPPED)?);
            }
            Seen::Identical => {
                report.skipped += 1;
                report.warn(line, "skipped a copy of an earlier row".to_owned());
            }
            Seen::Different { line: first } => {
                let id = quoted(ticket.external_id.as_deref().unwrap_or_default());
                report.refuse_id(line, format!("the id {id} is also on line {first}, with other values"));
            }
        }
    }
    tally(&mut report, &mut lines_in_batch, loader.finish().await.context(STOPPED)?);
    report.errors.sort_by_key(|row| row.line);
    Ok(report)
}

fn tally(report: &mut Report, lines: &mut VecDeque<u64>, outcomes: Vec<Loaded>) {
    for (line, Loaded { outcome, warnings }) in lines.drain(..outcomes.len()).zip(outcomes) {
        for warning in warnings {
            report.warn(line, warning);
        }
        match outcome {
            Outcome::Created => report.created += 1,
            Outcome::Merged { changed, conflicts } => {
                *(if changed { &mut report.updated } else { &mut report.unchanged }) += 1;
                for field in conflicts {
                    let field = quoted(&field);
                    report.warn(
                        line,
                        format!("conflict: {field} changed both here and at the source; kept the value set here"),
                    );
                }
            }
            Outcome::OlderThanLastImport => {
                report.skipped += 1;
                report.warn(line, "skipped a row that is older than the one imported before".to_owned());
            }
            Outcome::DeletedHere => {
                report.skipped += 1;
                report.warn(line, "skipped a ticket that was deleted here".to_owned());
            }
            Outcome::AnotherTicket => {
                let cause = "this id was imported before with another subject and creation time. \
                             If this file is from another helpdesk, give it its own --source";
                report.refuse_id(line, cause.to_owned());
            }
        }
    }
}

/// Stored in the database, so it must stay the same from release to release.
fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    hasher.finalize()[..8].iter().fold(0, |digest, byte| digest << 8 | u64::from(*byte))
}
