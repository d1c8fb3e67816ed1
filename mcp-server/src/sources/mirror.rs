//! Makes our copies of some tickets agree with their source, in one transaction.

use std::collections::HashMap;

use mcp_gate::access::accounts;
use mcp_gate::db::{Scope, Tx};
use serde::Serialize;
use serde_json::Value;
use sqlx::query;
use sqlx::types::Json;

use super::adapter::{Kind, Upstream};
use super::pass::{Kept, Pass};
use super::seen::{self, Seen};
use super::{files, inward};
use crate::exchange::import::load::{self, Amendment, Mode, Outcome, column};
use crate::exchange::import::record::{TicketRecord, Time};
use crate::types::{Priority, Status};

/// A ticket that is here already.
#[derive(sqlx::FromRow)]
struct Known {
    external_id: String,
    status: Status,
    /// These two are as of the last load, and so are missing for an imported ticket.
    status_there: Option<Status>,
    changed_at: Option<Time>,
    /// The places of the writes that have not left yet.
    waiting: Vec<String>,
}

#[derive(Serialize)]
struct Row<'a> {
    external_id: &'a str,
    #[serde(flatten)]
    seen: Seen,
    comment_keys: Vec<&'a str>,
    /// Whether a comment that is not among those was deleted at the source.
    lists_all_comments: bool,
    resolved_at: Option<Time>,
    conflicts: Vec<String>,
    is_adopted: bool,
}

impl Pass<'_> {
    /// A first load is silent, as an import is. A later one goes through the triggers, as any change does.
    pub(super) async fn begin_load(&self, is_first: bool) -> sqlx::Result<Tx> {
        let database = self.database.announcing_writes(true);
        if is_first {
            return load::begin(&database, self.source.tenant).await;
        }
        let mut tx = database.write(Scope::team(self.source.tenant)).await?;
        accounts::audit_as(&mut tx, "sync", None).await?;
        load::hold_off_loads(&mut tx).await?;
        Ok(tx)
    }

    pub(super) async fn mirror(&mut self, tickets: &[&Upstream]) -> anyhow::Result<()> {
        let (source, is_first) = (self.source.name.as_str(), !self.source.is_loaded);
        let mut tx = self.begin_load(is_first).await?;
        follow_moves(&mut tx, source, tickets).await?;
        let known = known(&mut tx, source, tickets).await?;
        // A feed can be older than what we read after a write.
        let is_current = |ticket: &&Upstream| {
            let last = known.get(ticket.id()).and_then(|known| known.changed_at);
            ticket.record.updated_at.zip(last).is_none_or(|(this, last)| this >= last)
        };
        let tickets: Vec<&Upstream> = tickets.iter().copied().filter(is_current).collect();
        let ids = column(&tickets, |ticket| ticket.id());
        let doubted = doubt_written_fields(&mut tx, source, &ids).await?;
        restore(&mut tx, source, &ids).await?;

        let records = column(&tickets, |ticket| {
            let is_doubted = |place: &str| doubted.iter().any(|(id, doubted)| id == ticket.id() && doubted == place);
            record_of(ticket, self.kind, known.get(ticket.id()), is_doubted)
        });
        let loaded = load::load(&mut tx, source, records, if is_first { Mode::Adopt } else { Mode::Mirror }).await?;
        let mut seen = Seen::of(&mut tx, source, &tickets).await?;
        // An erasure takes a person off a mail's recipients. One who is there has written since, and must be shown.
        if self.source.connection.address.is_none() {
            seen::hide_erased(&mut tx, &mut seen).await?;
        }
        inward::forget_rereads(&mut tx, source, &ids).await?;

        let (mut rows, mut stored, mut created, mut updated) = (Vec::new(), Vec::new(), 0, 0);
        for ((ticket, seen), loaded) in tickets.iter().zip(seen).zip(loaded) {
            let conflicts = match loaded.outcome {
                Outcome::Created => {
                    created += 1;
                    Vec::new()
                }
                Outcome::Merged { changed, conflicts } => {
                    updated += u64::from(changed);
                    conflicts
                }
                Outcome::AnotherTicket => {
                    let cause = "another ticket was imported with this id. Add this helpdesk under a name of its own";
                    inward::note_problem(&mut tx, source, ticket.id(), cause, inward::RARELY).await?;
                    continue;
                }
                _ => continue,
            };
            stored.push(*ticket);
            rows.push(Row {
                external_id: ticket.id(),
                seen,
                comment_keys: match &ticket.earlier {
                    Some(earlier) => earlier.comment_keys.iter().map(String::as_str).collect(),
                    None => ticket.record.events.iter().filter_map(|event| event.key.as_deref()).collect(),
                },
                lists_all_comments: ticket.earlier.is_none(),
                resolved_at: ticket.record.resolved_at.flatten(),
                conflicts: conflicts.into_iter().filter(|field| !field.ends_with("_at") || field == "due_at").collect(),
                is_adopted: known.get(ticket.id()).is_some_and(|known| known.status_there.is_none()),
            });
        }
        let save = query("SELECT * FROM save_source_tickets($1, $2, $3)").bind(source).bind(Json(&rows));
        let kept: Vec<Kept> = tx.rows(save.bind(is_first)).await?;
        files::note(&mut tx, source, &stored, is_first).await?;
        tx.commit().await?;
        self.tally.created += created;
        self.tally.updated += updated;
        self.tally.kept.extend(kept);
        Ok(())
    }

    /// Deletes softly, so that nothing done here is lost, and the ticket can come back.
    pub(super) async fn mirror_deletions(&mut self, ids: &[&str]) -> sqlx::Result<()> {
        let mut tx = self.begin_load(!self.source.is_loaded).await?;
        let delete = query(
            "WITH gone AS (
                 UPDATE source_tickets SET is_gone = true
                 WHERE source = $1 AND ticket_id = ANY ((SELECT tickets_from($1, $2))::bigint[])
                   AND NOT is_gone AND (SELECT deleted_at FROM tickets WHERE id = ticket_id) IS NULL
                 RETURNING ticket_id)
             UPDATE tickets SET deleted_at = now() WHERE id = ANY (ARRAY(SELECT ticket_id FROM gone))",
        );
        let deleted = tx.execute(delete.bind(&self.source.name).bind(ids)).await?;
        inward::forget_rereads(&mut tx, &self.source.name, ids).await?;
        tx.commit().await?;
        self.tally.deleted += deleted;
        Ok(())
    }
}

/// Brings back the tickets that were deleted here only because they had been deleted there.
async fn restore(tx: &mut Tx, source: &str, ids: &[&str]) -> sqlx::Result<()> {
    let restore = query(
        "WITH back AS (
             UPDATE source_tickets SET is_gone = false
             WHERE ticket_id = ANY ((SELECT tickets_from($1, $2))::bigint[]) AND is_gone
             RETURNING ticket_id)
         UPDATE tickets SET deleted_at = NULL WHERE id = ANY (ARRAY(SELECT ticket_id FROM back))",
    );
    tx.execute(restore.bind(source).bind(ids)).await.map(drop)
}

/// A ticket whose id has changed there is still the same ticket.
async fn follow_moves(tx: &mut Tx, source: &str, tickets: &[&Upstream]) -> sqlx::Result<()> {
    if tickets.iter().all(|ticket| ticket.stable_id.is_none()) {
        return Ok(());
    }
    let rename = query(
        "WITH moved AS MATERIALIZED (
             SELECT t.id, t.external_id AS was, given.external_id
             FROM unnest($2::text[], $3::text[]) given (external_id, stable_id)
             JOIN source_tickets s ON (s.source, s.stable_id) = ($1, given.stable_id) JOIN tickets t ON t.id = s.ticket_id
             WHERE t.external_id <> given.external_id AND imported_ticket($1, given.external_id) IS NULL
         ), rekeyed AS (
             UPDATE imported_tickets SET key = 'id:' || external_id FROM moved WHERE source = $1 AND key = 'id:' || was)
         UPDATE tickets t SET external_id = moved.external_id FROM moved WHERE t.id = moved.id",
    );
    let rename = rename.bind(source).bind(column(tickets, |ticket| ticket.id()));
    tx.execute(rename.bind(column(tickets, |ticket| ticket.stable_id.as_deref()))).await.map(drop)
}

/// Locks them first, so that no write is queued between this look and the load.
async fn known(tx: &mut Tx, source: &str, tickets: &[&Upstream]) -> sqlx::Result<HashMap<String, Known>> {
    let lock = query(
        "SELECT id FROM tickets WHERE id = ANY ((SELECT tickets_from($1, $2))::bigint[])
         ORDER BY id FOR NO KEY UPDATE",
    );
    let ids: Vec<i64> = tx.values(lock.bind(source).bind(column(tickets, |ticket| ticket.id()))).await?;
    let find = query(
        "SELECT t.external_id, t.status, s.fields ->> 'status' AS status_there, s.changed_at,
                ARRAY(SELECT place FROM source_writes WHERE ticket_id = t.id AND state IN ('queued', 'sending') AND place IS NOT NULL) AS waiting
         FROM tickets t LEFT JOIN LATERAL (SELECT * FROM source_tickets WHERE ticket_id = t.id OFFSET 0) s ON true
         WHERE t.id = ANY ($1) AND t.external_id IS NOT NULL",
    );
    let known: Vec<Known> = tx.rows(find.bind(ids)).await?;
    Ok(known.into_iter().map(|known| (known.external_id.clone(), known)).collect())
}

/// Once the writes to a field have ended, however they ended, our copy takes the source's value.
/// Returns each such ticket and place.
async fn doubt_written_fields(tx: &mut Tx, source: &str, ids: &[&str]) -> sqlx::Result<Vec<(String, String)>> {
    let ended = query(
        "UPDATE source_writes w SET is_reconciled = true
         WHERE ticket_id = ANY ((SELECT tickets_from($1, $2))::bigint[]) AND NOT is_reconciled
           AND NOT EXISTS (SELECT FROM source_writes open WHERE (open.ticket_id, open.place) = (w.ticket_id, w.place)
                           AND open.state IN ('queued', 'sending'))
         RETURNING (SELECT external_id FROM tickets WHERE id = ticket_id), place,
                   (SELECT id FROM tags WHERE name_key = substr(place, 5)),
                   EXISTS (SELECT FROM ticket_tags JOIN tags g ON g.id = tag_id WHERE ticket_id = w.ticket_id AND name_key = substr(place, 5))",
    );
    let ended: Vec<(String, String, Option<i64>, bool)> = tx.rows(ended.bind(source).bind(ids)).await?;
    for (id, place, tag, is_on_ticket) in &ended {
        let amendment = match (place.as_str(), tag) {
            ("status", _) => Amendment::Doubt("status"),
            ("priority", _) => Amendment::Doubt("priority"),
            ("assignee", _) => Amendment::Doubt("assignee_id"),
            ("team", _) => Amendment::Doubt("team_id"),
            (_, Some(tag)) => Amendment::Tag(*tag, *is_on_ticket),
            (_, None) => continue,
        };
        load::amend(tx, source, id, amendment).await?;
    }
    Ok(ended.into_iter().map(|(id, place, ..)| (id, place)).collect())
}

/// The source's record, less what must not be taken from it now.
fn record_of(ticket: &Upstream, kind: &Kind, known: Option<&Known>, is_doubted: impl Fn(&str) -> bool) -> TicketRecord {
    let mut record = TicketRecord { key: Some(format!("id:{}", ticket.id())), ..ticket.record.clone() };
    let names = Vec::from_iter(ticket.files.iter().map(|file| file.name.as_str()));
    record.custom_fields.insert("attachments".into(), if names.is_empty() { Value::Null } else { names.into() });
    let Some(known) = known else { return record };
    let waits = |place: &str| known.waiting.iter().any(|waiting| waiting == place);

    // We have more statuses than most sources. One that they cannot tell from their own is no difference.
    if waits("status") || record.status == known.status_there && !is_doubted("status") {
        (record.status, record.resolved_at) = (None, None);
    } else if record.status == Some((kind.status_there)(known.status)) {
        record.status = Some(known.status);
        // It has only followed our write. Its own time for that would look like a later change, and stop an undo.
        record.resolved_at.take_if(|_| is_doubted("status"));
    }
    record.priority = record.priority.or(is_doubted("priority").then_some(Priority::Medium));
    record.priority.take_if(|_| waits("priority"));
    record.assignee.take_if(|_| waits("assignee"));
    record.team.take_if(|_| waits("team"));
    record
}
