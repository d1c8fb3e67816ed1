//! Tickets from our own export, which bring their number and their old id with them.

use std::collections::{HashMap, HashSet};

use mcp_gate::db::Tx;
use sqlx::types::Json;

use super::baseline::Baseline;
use super::batch::Outcome;
use super::directory::column;
use super::merge::{OldId, Version};
use super::store;
use crate::exchange::export::line::SOURCE;
use crate::exchange::import::record::{Origin, TicketRecord, Time};

/// What this tenant knows of one exported ticket.
#[derive(sqlx::FromRow)]
struct Trace {
    number: i64,
    /// Whether the ticket itself is here and, if so, deleted.
    is_deleted: Option<bool>,
    updated_at: Option<Time>,
    /// An earlier import of this source put it here.
    is_copy: bool,
    /// Its events and work logs that were made here.
    own_events: Vec<String>,
    own_work_logs: Vec<Time>,
    was_purged: bool,
    old_id_is_free: bool,
    number_is_free_as_old_id: bool,
}

pub struct Moved(HashMap<i64, Trace>);

impl Moved {
    pub async fn look_up(tx: &mut Tx, source: &str, records: &[TicketRecord]) -> sqlx::Result<Self> {
        let moved: Vec<_> = records.iter().filter_map(|record| Some((record, record.origin.as_ref()?))).collect();
        if moved.is_empty() {
            return Ok(Self(HashMap::new()));
        }
        let find = sqlx::query(include_str!("moved.sql"))
            .bind(source)
            .bind(SOURCE)
            .bind(column(&moved, |(_, origin)| origin.number))
            .bind(column(&moved, |(record, _)| record.created_at))
            .bind(column(&moved, |(record, _)| record.subject.as_deref()))
            .bind(column(&moved, |(_, origin)| origin.old_id.as_ref().map(|(source, _)| source.as_str())))
            .bind(column(&moved, |(_, origin)| origin.old_id.as_ref().map(|(_, id)| id.as_str())));
        let traces: Vec<Trace> = tx.rows(find).await?;
        Ok(Self(traces.into_iter().map(|trace| (trace.number, trace)).collect()))
    }

    /// What becomes of a ticket that this very tenant exported: with no baseline, a merge could undo work.
    pub fn if_from_here(&self, record: &TicketRecord) -> Option<Outcome> {
        let trace = self.0.get(&record.origin.as_ref()?.number)?;
        let Some(is_deleted) = trace.is_deleted else { return trace.was_purged.then_some(Outcome::DeletedHere) };
        let own_events: HashSet<&String> = trace.own_events.iter().collect();
        let holds_work_done_here =
            record.events.iter().flat_map(|event| &event.key).any(|key| own_events.contains(key))
                || record.work_logs.iter().flat_map(|log| &log.at).any(|at| trace.own_work_logs.contains(at));
        (!trace.is_copy || holds_work_done_here).then(|| made_here(record, is_deleted, trace.updated_at))
    }

    /// Gives each new ticket the old id that it had or, failing that, the number that it could not keep.
    pub async fn keep_old_ids<'a: 'v, 'v>(
        &self,
        tx: &mut Tx,
        source: &'a str,
        created: impl Iterator<Item = (&'a TicketRecord, &'v mut Version<'a>)>,
    ) -> sqlx::Result<()> {
        let (mut given, mut baselines) = (HashSet::new(), Vec::new());
        for (record, version) in created {
            let Some(Origin { number, old_id }) = &record.origin else { continue };
            let trace = &self.0[number];
            let carried = old_id.as_ref().filter(|_| trace.old_id_is_free);
            let carried = carried.map(|(source, id)| (source.as_str(), id.as_str()));
            let lost_number =
                record.external_id.as_deref().filter(|_| version.id != *number && trace.number_is_free_as_old_id);
            let kept = carried.into_iter().chain(lost_number.map(|id| (source, id))).find(|id| given.insert(*id));
            let (old_source, external_id) = kept.unzip();
            version.old_id = OldId { source: old_source, external_id };
            if let Some((first_source, id)) = kept.filter(|(first, _)| ![source, SOURCE].contains(first)) {
                baselines.push((first_source, id, version.id, Json(Baseline::secondhand(record))));
            }
        }
        if baselines.is_empty() {
            return Ok(());
        }
        // So that a newer file from the first helpdesk finds these tickets.
        let insert = sqlx::query(
            "INSERT INTO imported_tickets (source, key, ticket_id, baseline)
             SELECT source, 'id:' || id, ticket_id, baseline
             FROM unnest($1::text[], $2::text[], $3::bigint[], $4::jsonb[]) AS given (source, id, ticket_id, baseline)
             ON CONFLICT DO NOTHING",
        )
        .bind(column(&baselines, |row| row.0))
        .bind(column(&baselines, |row| row.1))
        .bind(column(&baselines, |row| row.2))
        .bind(column(&baselines, |row| &row.3));
        tx.execute(insert).await.map(drop)
    }
}

/// What becomes of an exported ticket that is one of this tenant's own.
pub fn made_here(record: &TicketRecord, is_deleted: bool, updated_at: Option<Time>) -> Outcome {
    if is_deleted {
        Outcome::DeletedHere
    } else if record.updated_at > updated_at {
        Outcome::ChangedElsewhere
    } else {
        Outcome::Merged { changed: false, conflicts: Vec::new() }
    }
}

/// A number for each new ticket: its own if this tenant has never used that, or else the next.
pub async fn numbers(tx: &mut Tx, new: &[&TicketRecord]) -> sqlx::Result<Vec<i64>> {
    let own = |record: &&TicketRecord| record.origin.as_ref().map(|origin| origin.number);
    let wanted: Vec<i64> = new.iter().filter_map(own).collect();
    let mut free = HashSet::new();
    if let Some(highest) = wanted.iter().max() {
        // First, so that no ticket created meanwhile can take one. A purged ticket lives on in the audit log.
        tx.execute(sqlx::query("SELECT reserve_ticket_ids_through($1)").bind(highest)).await?;
        let unused = sqlx::query(
            "SELECT number FROM unnest($1::bigint[]) number, format('TKT-%s', number) AS named
             WHERE coalesce((SELECT id FROM tickets WHERE id = number),
                            (SELECT id FROM audit_logs WHERE record_id = named AND action = 'purge' LIMIT 1)) IS NULL",
        );
        free.extend(tx.values::<i64>(unused.bind(&wanted)).await?);
    }
    let mut next = store::reserve_ids(tx, new.len() - free.len()).await?..;
    Ok(new
        .iter()
        .filter_map(|record| own(record).filter(|number| free.contains(number)).or_else(|| next.next()))
        .collect())
}
