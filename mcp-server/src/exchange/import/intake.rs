//! Hands rows to the loader of their source, and reports what became of each.

use std::collections::VecDeque;

use mcp_gate::db::Database;
use mcp_gate::values::error::quoted;

use super::keys::{Keys, KeysByMapping, Seen};
use super::load::earlier::{Arrival, Earlier};
use super::load::{self, Former, Loaded, Loader, Outcome, PARENT_CONFLICT};
use super::record::TicketRecord;
use super::report::{BadRow, Place, Report};
use crate::types::Status;

/// Each holds a batch in memory. Only a search across GitHub repositories mixes more sources.
const OPEN_LOADERS: usize = 16;
const WAITING_ROWS: usize = 1000;
const WAITING_BYTES: usize = 2 << 20;

/// What a reader made of one row or record.
pub enum Row<'a> {
    Ticket {
        source: &'a str,
        ticket: Box<TicketRecord>,
        /// Equal in two rows with one id if the second is only a copy.
        content: u64,
        former: Former,
        warnings: Vec<String>,
    },
    Superseded,
    Skipped(&'static str),
    Bad(BadRow),
}

struct Destination<'a> {
    source: &'a str,
    loader: Loader,
    /// One for each record of the unwritten batch.
    sent: VecDeque<Sent>,
}

/// What the report needs of a record once it has been loaded.
struct Sent {
    place: Place,
    /// Its id or, without one, its subject.
    name: String,
    lacks_status: bool,
    lacks_creation_time: bool,
    lacks_resolution_time: bool,
}

impl Sent {
    fn of(place: Place, ticket: &TicketRecord) -> Self {
        let is_done = ticket.status.is_some_and(Status::is_done);
        Self {
            place,
            name: ticket.external_id.as_ref().or(ticket.subject.as_ref()).cloned().unwrap_or_default(),
            lacks_status: ticket.status.is_none(),
            lacks_creation_time: ticket.created_at.is_none(),
            lacks_resolution_time: is_done && ticket.resolved_at.flatten().is_none() && ticket.origin.is_none(),
        }
    }
}

pub struct Intake<'a> {
    into: Option<(&'a Database, i64)>,
    report: Report,
    keys: Keys,
    /// The keys that release 0.1.0 gave the same rows.
    former_keys: Keys,
    keys_by_mapping: KeysByMapping,
    /// Whether `--source` was given, and so was the source in that release too.
    is_source_named: bool,
    earlier: Earlier<'a>,
    /// Rows that may be here under another key, with their places, and their size.
    waiting: (Vec<Place>, Vec<Arrival<'a>>, usize),
    destinations: Vec<Destination<'a>>,
    /// Unknown until there is a ticket.
    found_text: Option<bool>,
}

impl<'a> Intake<'a> {
    pub fn new(into: Option<(&'a Database, i64)>, report: Report, is_source_named: bool) -> Self {
        let (keys, former_keys, keys_by_mapping, earlier, waiting) = Default::default();
        Self {
            into,
            report,
            keys,
            former_keys,
            keys_by_mapping,
            is_source_named,
            earlier,
            waiting,
            destinations: Vec::new(),
            found_text: None,
        }
    }

    pub fn report(&mut self) -> &mut Report {
        &mut self.report
    }

    pub async fn take(&mut self, place: Place, row: Row<'a>) -> anyhow::Result<()> {
        match row {
            Row::Bad(row) => self.report.refuse(&place, row.column, row.cause),
            Row::Skipped(what) => self.report.skip(&place, what),
            Row::Superseded => self.report.skip(&place, "a ticket that the export holds again, as new or newer"),
            Row::Ticket { source, mut ticket, content, mut former, warnings } => {
                let former_source = former.source.filter(|_| !self.is_source_named).unwrap_or(source);
                if let Some(ticket) = &mut former.ticket {
                    self.former_keys.assign(ticket, former_source, place.line, content);
                } else if former.source.is_some() {
                    former.keys_by_mapping = self.keys_by_mapping.of(&ticket);
                }
                match self.keys.assign(&mut ticket, source, place.line, content) {
                    Seen::Never => {
                        warnings.into_iter().for_each(|warning| self.report.warn(&place, warning));
                        self.receive(place, Arrival { source, former_source, ticket: *ticket, former, outcome: None })
                            .await?;
                    }
                    Seen::Identical => self.report.skip(&place, "a copy of an earlier row"),
                    Seen::Different { line: first } => {
                        let id = quoted(ticket.external_id.as_deref().unwrap_or_default());
                        self.report
                            .refuse_id(&place, format!("the id {id} is also on line {first}, with other values"));
                    }
                }
            }
        }
        Ok(())
    }

    pub async fn finish(mut self) -> anyhow::Result<Report> {
        self.look_up_waiting().await?;
        self.close_loaders().await?;
        for (new, old) in &self.earlier.continued {
            self.report
                .note(format!("these tickets were imported before as the source {old}, and keep it in place of {new}"));
        }
        if self.found_text == Some(false) {
            let warning = "this export holds no ticket text: no descriptions and no comments. \
                           For those, export again with them, or as JSON from the helpdesk's API";
            self.report.note(warning.to_owned());
        }
        self.report.close();
        Ok(self.report)
    }

    async fn receive(&mut self, place: Place, row: Arrival<'a>) -> anyhow::Result<()> {
        let (places, rows, bytes) = &mut self.waiting;
        if self.into.is_none() || (row.former.is_empty() && rows.is_empty()) {
            return self.load(place, row.source, row.ticket).await;
        }
        *bytes += row.ticket.bytes();
        places.push(place);
        rows.push(row);
        if rows.len() >= WAITING_ROWS || *bytes >= WAITING_BYTES {
            self.look_up_waiting().await?;
        }
        Ok(())
    }

    async fn look_up_waiting(&mut self) -> anyhow::Result<()> {
        let (places, mut rows, _) = std::mem::take(&mut self.waiting);
        let Some((database, tenant)) = self.into.filter(|_| !rows.is_empty()) else { return Ok(()) };
        let mut tx = load::begin(database, tenant).await?;
        self.earlier.find(&mut tx, &mut rows, self.report.dry_run).await?;
        tx.commit().await?;
        for (place, Arrival { source, ticket, outcome, .. }) in places.into_iter().zip(rows) {
            match outcome {
                Some(outcome) => {
                    self.report.add_source(source);
                    tally(&mut self.report, Sent::of(place, &ticket), Loaded { outcome, warnings: Vec::new() });
                }
                None => self.load(place, source, ticket).await?,
            }
        }
        Ok(())
    }

    async fn load(&mut self, place: Place, source: &'a str, ticket: TicketRecord) -> anyhow::Result<()> {
        self.report.add_source(source);
        let has_text = !ticket.events.is_empty() || ticket.description.as_ref().is_some_and(|text| !text.is_empty());
        self.found_text = self.found_text.max(Some(has_text));
        let Some((database, tenant)) = self.into else { return Ok(()) };
        let index = match self.destinations.iter().position(|open| open.source == source) {
            Some(index) => index,
            None => {
                if self.destinations.len() == OPEN_LOADERS {
                    self.close_loaders().await?;
                }
                let loader = Loader::new(database, tenant, source, self.report.dry_run);
                self.destinations.push(Destination { source, loader, sent: VecDeque::new() });
                self.destinations.len() - 1
            }
        };
        let Destination { loader, sent, .. } = &mut self.destinations[index];
        sent.push_back(Sent::of(place, &ticket));
        tally_all(&mut self.report, sent, loader.add(ticket).await?);
        Ok(())
    }

    async fn close_loaders(&mut self) -> anyhow::Result<()> {
        for Destination { loader, mut sent, .. } in self.destinations.drain(..) {
            tally_all(&mut self.report, &mut sent, loader.finish().await?);
        }
        Ok(())
    }
}

fn tally_all(report: &mut Report, sent: &mut VecDeque<Sent>, outcomes: Vec<Loaded>) {
    sent.drain(..outcomes.len()).zip(outcomes).for_each(|(sent, loaded)| tally(report, sent, loaded));
}

const NO_STATUS: &str = "found no status, so the ticket is open. In a table, name its column as status with --mapping";
const NO_CREATION_TIME: &str = "found no creation time, so the ticket has its earliest other time, or else the present. \
                                In a table, name its column as created_at with --mapping";
const NO_RESOLUTION_TIME: &str = "found no resolution time for a finished ticket, so no count of what was resolved in a \
                                  period has it. In a table, name its column as resolved_at with --mapping";

fn tally(report: &mut Report, sent: Sent, Loaded { outcome, warnings }: Loaded) {
    let (place, is_new) = (&sent.place, outcome == Outcome::Created);
    for (applies, warning) in [
        (is_new && sent.lacks_status, NO_STATUS),
        (is_new && sent.lacks_creation_time, NO_CREATION_TIME),
        (outcome.is_change() && sent.lacks_resolution_time, NO_RESOLUTION_TIME),
    ] {
        if applies {
            report.warn(place, warning.to_owned());
        }
    }
    for warning in warnings {
        if warning == PARENT_CONFLICT {
            report.conflict(place, &sent.name, "parent_id")
        } else {
            report.warn(place, warning)
        }
    }
    match outcome {
        Outcome::Created => report.created += 1,
        Outcome::Merged { changed, conflicts } => {
            *(if changed { &mut report.updated } else { &mut report.unchanged }) += 1;
            conflicts.iter().for_each(|field| report.conflict(place, &sent.name, field));
        }
        Outcome::OlderThanLastImport => report.skip(place, "a row that is older than the one imported before"),
        Outcome::DeletedHere => report.skip(place, "a ticket that was deleted here"),
        Outcome::OfErasedPerson => report.skip(place, "a ticket of a person who was erased here"),
        Outcome::ChangedElsewhere => report.skip(place, "changes to a copy of a ticket that was made here"),
        Outcome::AnotherTicket => {
            let cause = "this id was imported before with another subject and creation time. \
                         If this file is from another helpdesk, give it its own --source";
            report.refuse_id(place, cause.to_owned());
        }
    }
}
