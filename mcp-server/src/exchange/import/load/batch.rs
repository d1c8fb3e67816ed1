//! One batch, from records to rows.

use chrono::SubsecRound;
use mcp_gate::db::{Database, Scope, Tx};

use super::directory::{self, Directory};
use super::erased::Erased;
use super::merge::{self, Mode, Version};
use super::moved::{self, Moved};
use super::{deleted, fit, links, projects, store};
use crate::exchange::import::record::TicketRecord;

/// What became of one record.
pub struct Loaded {
    pub outcome: Outcome,
    /// About the parts of it that were not loaded as given.
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Created,
    /// `conflicts` names the fields changed both here and at the source. [`Mode`] says which value they keep.
    Merged {
        changed: bool,
        conflicts: Vec<String>,
    },
    OlderThanLastImport,
    DeletedHere,
    /// Its customer was erased or purged here after it was created.
    OfErasedPerson,
    /// A newer export, from another tenant, of a ticket that was made here.
    ChangedElsewhere,
    /// Its key belongs to what is plainly a different ticket.
    AnotherTicket,
}

impl Outcome {
    pub fn is_change(&self) -> bool {
        matches!(self, Self::Created | Self::Merged { changed: true, .. })
    }
}

/// Starts a batch's transaction: triggers are silent, and other loads of this tenant wait.
pub async fn begin(database: &Database, tenant: i64) -> sqlx::Result<Tx> {
    let mut tx = database.write(Scope::team(tenant)).await?;
    tx.execute(sqlx::query("SELECT set_config('gate.bulk_load', 'on', true)")).await?;
    hold_off_loads(&mut tx).await?;
    Ok(tx)
}

/// Waits for the batch that this tenant is loading, and keeps the next one waiting until `tx` ends.
pub async fn hold_off_loads(tx: &mut Tx) -> sqlx::Result<()> {
    let lock = "SELECT pg_advisory_xact_lock(hashtextextended('tickets.bulk_load', current_tenant()))";
    tx.execute(sqlx::query(lock)).await.map(drop)
}

/// Writes one batch in a transaction from [`begin`].
pub async fn write(tx: &mut Tx, source: &str, records: Vec<TicketRecord>) -> anyhow::Result<Vec<Loaded>> {
    load(tx, source, records, Mode::Import).await
}

/// Says what [`write`] would do. It only reads, because a rollback would still use up ids.
pub async fn rehearse(tx: &mut Tx, source: &str, records: Vec<TicketRecord>) -> anyhow::Result<Vec<Loaded>> {
    load(tx, source, records, Mode::DryRun).await
}

pub async fn load(
    tx: &mut Tx,
    source: &str,
    mut records: Vec<TicketRecord>,
    mode: Mode,
) -> anyhow::Result<Vec<Loaded>> {
    let dry_run = mode == Mode::DryRun;
    let mut warnings: Vec<Vec<String>> = records.iter_mut().map(fit::to_schema).collect();
    let mut known = store::imported_before(tx, source, &records).await?;
    let moved = Moved::look_up(tx, source, &records).await?;
    let erased = Erased::look_up(tx, source, &records).await?;
    let mut settled = Vec::with_capacity(records.len());
    for (record, warnings) in records.iter_mut().zip(&mut warnings) {
        let previous = record.key.as_ref().and_then(|key| known.get(key));
        let is_barred = previous.is_none() && erased.owned(record);
        let outcome = moved.if_from_here(record).or(is_barred.then_some(Outcome::OfErasedPerson));
        let may_load = previous.is_none_or(|previous| {
            previous.ticket.is_some() && (mode == Mode::Adopt || !previous.baseline.is_from(record))
        });
        if outcome.is_none() && may_load && erased.leave_out(record) {
            warnings.push("left out a person who was erased here".to_owned());
        }
        settled.push(outcome);
    }

    let mut loaded = Vec::with_capacity(records.len());
    let mut wanted = Vec::new();
    for ((record, warnings), settled) in records.iter().zip(warnings).zip(settled) {
        if let Some(outcome) = settled {
            loaded.push(Loaded { outcome, warnings });
            continue;
        }
        let previous = record.key.as_ref().and_then(|key| known.remove(key));
        let outcome = match &previous {
            Some(previous) if previous.baseline.is_another_ticket(record) => Outcome::AnotherTicket,
            Some(previous) if previous.ticket.is_none() => Outcome::DeletedHere,
            Some(previous) if !mode.is_live() && previous.baseline.is_newer_than(record) => {
                Outcome::OlderThanLastImport
            }
            // Going no further also keeps a tag that was purged here from being created again.
            Some(previous) if mode != Mode::Adopt && previous.baseline.is_from(record) => {
                Outcome::Merged { changed: false, conflicts: Vec::new() }
            }
            _ => {
                wanted.push((loaded.len(), record, previous));
                Outcome::Created
            }
        };
        loaded.push(Loaded { outcome, warnings });
    }
    if wanted.is_empty() {
        return Ok(loaded);
    }

    if mode == Mode::Import {
        let stored =
            wanted.iter().filter_map(|(_, record, previous)| Some((previous.as_ref()?.ticket.as_ref()?, *record)));
        let people = stored.flat_map(|(ticket, record)| ticket.people_in(record)).collect();
        directory::identify_stand_ins(tx, source, people).await?;
    }
    let wanted_records: Vec<&TicketRecord> = wanted.iter().map(|row| row.1).collect();
    let directory = Directory::resolve(tx, source, &wanted_records, dry_run).await?;
    let new: Vec<&TicketRecord> = wanted.iter().filter(|row| row.2.is_none()).map(|row| row.1).collect();
    let mut numbers = if dry_run { Vec::new() } else { moved::numbers(tx, &new).await? }.into_iter();
    let now = chrono::Utc::now().trunc_subsecs(0);
    let mut versions: Vec<Version<'_>> = Vec::new();
    let positions = Vec::from_iter(wanted.iter().map(|row| row.0));
    for (position, record, previous) in wanted {
        match previous.and_then(|previous| Some((previous.ticket?, previous.baseline))) {
            Some((ticket, baseline)) => {
                let merged = merge::update(record, ticket, baseline, &directory, now, mode);
                let changed = merged.version.changes_ticket;
                loaded[position].outcome = Outcome::Merged { changed, conflicts: merged.conflicts };
                if merged.work_log_edited {
                    let warning = "a work log was edited at the source; kept it as it was first imported";
                    loaded[position].warnings.push(warning.to_owned());
                }
                versions.push(merged.version);
            }
            None => versions.push(merge::create(record, numbers.next().unwrap_or_default(), &directory, now)),
        }
    }
    for (position, warnings) in positions.into_iter().zip(deleted::restore_or_report(tx, &versions, dry_run).await?) {
        loaded[position].warnings.extend(warnings);
    }
    if dry_run {
        return Ok(loaded);
    }
    moved.keep_old_ids(tx, source, new.into_iter().zip(versions.iter_mut().filter(|version| version.is_new))).await?;
    store::save(tx, source, &versions, &directory, mode).await?;
    let in_sprints = versions.iter().filter(|version| version.may_change_a_sprint());
    projects::note_stays(tx, in_sprints.map(|version| version.id).collect()).await?;
    for (link, warning) in links::save(tx, source, &versions).await? {
        // A link is made by the batch that holds one of its ends.
        let row_of = |id: &String| records.iter().position(|record| record.external_id.as_ref() == Some(id));
        let position = row_of(&link.from_id).or_else(|| row_of(&link.to_id)).unwrap_or_default();
        loaded[position].warnings.push(warning.to_owned());
    }
    Ok(loaded)
}
