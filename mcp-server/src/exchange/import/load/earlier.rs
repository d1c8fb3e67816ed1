//! Finds the tickets that are here already although their rows have no stored key: those that an earlier release
//! read another way, and those that this very tenant exported.

use std::collections::{HashMap, HashSet};

use mcp_gate::db::Tx;
use sqlx::types::Json;

use super::baseline::{Baseline, value_digest};
use super::batch::Outcome;
use super::directory::column;
use super::moved::made_here;
use crate::exchange::import::digest;
use crate::exchange::import::record::{TicketRecord, Time};

/// What else a row may be known as.
#[derive(Default)]
pub struct Former {
    /// The default source that release 0.1.0 gave its file, if that release identified the row differently.
    pub source: Option<&'static str>,
    /// The row as that release read it.
    pub ticket: Option<Box<TicketRecord>>,
    /// An id that a mapping may have preferred.
    pub other_id: Option<String>,
    /// What it may have been stored under, if that release needed a mapping to read it.
    pub keys_by_mapping: Vec<String>,
    /// A comment's key, and the others that it may have.
    pub comments: Vec<(String, [String; 2])>,
    /// Its number in the tenant whose CSV export this is.
    pub number: Option<i64>,
}

impl Former {
    pub fn is_empty(&self) -> bool {
        self.source.is_none() && self.comments.is_empty() && self.number.is_none()
    }
}

pub struct Arrival<'a> {
    pub source: &'a str,
    /// What release 0.1.0 would have loaded it under.
    pub former_source: &'a str,
    pub ticket: TicketRecord,
    pub former: Former,
    /// Set if it is not to be loaded.
    pub outcome: Option<Outcome>,
}

type Address<'a> = (&'a str, String);

impl<'a> Arrival<'a> {
    /// Where it may be stored, likeliest first.
    fn addresses(&self) -> Vec<Address<'a>> {
        let former_key = self.former.ticket.as_ref().and_then(|ticket| ticket.key.clone());
        let keys = [self.ticket.key.clone(), former_key, self.former.other_id.as_ref().map(|id| format!("id:{id}"))];
        let mut addresses = Vec::new();
        for source in [self.source, self.former_source] {
            for address in keys.iter().flatten().chain(&self.former.keys_by_mapping).map(|key| (source, key.clone())) {
                if !addresses.contains(&address) {
                    addresses.push(address);
                }
            }
        }
        addresses
    }

    /// Another helpdesk's ticket may have the same id there.
    fn is(&self, key: &str, baseline: &Baseline) -> bool {
        if self.ticket.key.as_deref() != Some(key) && self.former.keys_by_mapping.iter().any(|guess| guess == key) {
            // That import kept the id as a custom field.
            let id = self.ticket.external_id.as_deref().map(|id| digest([id]));
            return baseline.custom_fields.values().any(|value| Some(*value) == id);
        }
        let readings = self.former.ticket.as_deref().into_iter().chain([&self.ticket]);
        !is_id(key) || readings.into_iter().any(|reading| baseline.may_be_of(reading))
    }
}

fn is_id(key: &str) -> bool {
    key.starts_with("id:")
}

#[derive(Default)]
pub struct Earlier<'a> {
    /// Sources whose tickets were found under a former one, which the rest then join.
    pub continued: HashSet<(&'a str, &'a str)>,
}

impl<'a> Earlier<'a> {
    /// Points each row at the ticket that it made before, if there is one.
    pub async fn find(&mut self, tx: &mut Tx, rows: &mut [Arrival<'a>], dry_run: bool) -> sqlx::Result<()> {
        let addresses = Vec::from_iter(rows.iter().map(Arrival::addresses));
        let stored = stored(tx, addresses.iter().flatten().collect()).await?;
        let mut claimed = HashSet::new();
        let mut found = Vec::new();
        for (row, addresses) in rows.iter().zip(&addresses) {
            let is_same =
                |address: &&Address<'a>| stored.get(address).is_some_and(|(_, baseline)| row.is(&address.1, baseline));
            let address = addresses.iter().filter(is_same).find(|address| claimed.insert(*address));
            self.continued.extend(address.map(|(source, _)| (row.source, *source)).filter(|(new, old)| new != old));
            found.push(address);
        }

        let (mut renamed, mut own) = (Vec::new(), Vec::new());
        for (position, (row, found)) in rows.iter_mut().zip(found).enumerate() {
            let is_continued = self.continued.contains(&(row.source, row.former_source));
            let usual = if is_continued { row.former_source } else { row.source };
            row.source = found.map_or(usual, |(source, _)| *source);
            let current = (row.source, row.ticket.key.clone().unwrap_or_default());
            let address = found.unwrap_or(&current);
            let before = stored.get(address);
            if let Some((_, baseline)) = before {
                // Where the row itself holds a comment under that other key, they are two comments.
                let held: HashSet<&String> = row.former.comments.iter().map(|(key, _)| key).collect();
                let known = row.former.comments.iter().filter(|(key, others)| {
                    !baseline.has_event(key)
                        && others.iter().any(|other| baseline.has_event(other) && !held.contains(other))
                });
                let known: HashSet<&String> = known.map(|(key, _)| key).collect();
                row.ticket.events.retain(|event| event.key.as_ref().is_none_or(|key| !known.contains(key)));
            }
            match before {
                // A digest of the row gives way to its present key. An id stays, since programs may know it.
                Some((ticket, _)) if !dry_run && !is_id(&address.1) && !stored.contains_key(&current) => {
                    renamed.push((
                        row.source,
                        address.1.clone(),
                        current.1.clone(),
                        *ticket,
                        row.ticket.external_id.clone(),
                    ));
                }
                Some(_) => row.ticket.key = Some(address.1.clone()),
                None => {}
            }
            // A copy that an import of this export made remembers the number in the file, and is updated as usual.
            let number = row.ticket.custom_fields.get("ticket_id").and_then(value_digest);
            let is_copy =
                before.is_some_and(|(_, baseline)| baseline.custom_fields.get("ticket_id") == number.as_ref());
            own.extend(row.former.number.filter(|_| !is_copy).map(|number| (position, number)));
        }
        rename(tx, &renamed).await?;
        settle_own(tx, rows, &own).await
    }
}

async fn stored<'w, 'a>(
    tx: &mut Tx,
    wanted: Vec<&'w Address<'a>>,
) -> sqlx::Result<HashMap<&'w Address<'a>, (i64, Baseline)>> {
    // OFFSET 0 keeps this to one index lookup a key, whatever the statistics say during a load.
    let find = sqlx::query(
        "SELECT position, ticket_id, baseline FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS given (source, key, position),
                LATERAL (SELECT * FROM imported_tickets WHERE key = given.key AND source = given.source OFFSET 0) imported",
    );
    let find = find.bind(column(&wanted, |address| address.0)).bind(column(&wanted, |address| address.1.as_str()));
    let rows: Vec<(i64, i64, Json<Baseline>)> = tx.rows(find).await?;
    Ok(rows
        .into_iter()
        .map(|(position, ticket, Json(baseline))| (wanted[position as usize - 1], (ticket, baseline)))
        .collect())
}

/// Each is a source, the old and the new key, the ticket, and the id that the file now gives it.
async fn rename(tx: &mut Tx, renamed: &[(&str, String, String, i64, Option<String>)]) -> sqlx::Result<()> {
    if renamed.is_empty() {
        return Ok(());
    }
    let update = sqlx::query(
        "WITH given AS MATERIALIZED (
             SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[], $5::text[])
                           AS given (source, old_key, new_key, ticket_id, external_id)),
         keyed AS (UPDATE imported_tickets i SET key = new_key FROM given WHERE (i.key, i.source) = (old_key, given.source))
         UPDATE tickets t SET source = given.source, external_id = given.external_id FROM given
         WHERE t.id = given.ticket_id AND t.external_id IS NULL AND given.external_id IS NOT NULL
           AND NOT EXISTS (SELECT FROM tickets WHERE (external_id, source) = (given.external_id, given.source))",
    )
    .bind(column(renamed, |row| row.0))
    .bind(column(renamed, |row| row.1.as_str()))
    .bind(column(renamed, |row| row.2.as_str()))
    .bind(column(renamed, |row| row.3))
    .bind(column(renamed, |row| row.4.as_deref()));
    tx.execute(update).await.map(drop)
}

/// `own` has the position and the number of each row of our own CSV export. It is known as `moved.sql` knows a line.
async fn settle_own(tx: &mut Tx, rows: &mut [Arrival<'_>], own: &[(usize, i64)]) -> sqlx::Result<()> {
    if own.is_empty() {
        return Ok(());
    }
    let find = sqlx::query(
        "SELECT same.deleted_at IS NOT NULL, same.updated_at,
                given.source = 'csv' AND EXISTS (SELECT FROM audit_logs WHERE record_id = given.name AND action = 'purge'
                                                 AND created_at >= given.created_at)
         FROM (SELECT *, 'TKT-' || number AS name FROM unnest($1::bigint[], $2::timestamptz[], $3::text[], $4::text[])
               WITH ORDINALITY AS given (number, created_at, subject, source, position) OFFSET 0) given
         LEFT JOIN LATERAL (SELECT * FROM tickets WHERE id = given.number OFFSET 0) same
              ON same.created_at = given.created_at AND (strpos(same.subject, coalesce(given.subject, '')) > 0 OR same.version > 1)
         ORDER BY position",
    )
    .bind(column(own, |(_, number)| *number))
    .bind(column(own, |(position, _)| rows[*position].ticket.created_at))
    .bind(column(own, |(position, _)| rows[*position].ticket.subject.clone()))
    .bind(column(own, |(position, _)| rows[*position].source));
    let traces: Vec<(bool, Option<Time>, bool)> = tx.rows(find).await?;
    for ((position, _), (is_deleted, updated_at, was_purged)) in own.iter().zip(traces) {
        let row = &mut rows[*position];
        row.outcome = match updated_at {
            Some(_) => Some(made_here(&row.ticket, is_deleted, updated_at)),
            None => was_purged.then_some(Outcome::DeletedHere),
        };
    }
    Ok(())
}

pub async fn has_had_an_import(tx: &mut Tx) -> sqlx::Result<bool> {
    tx.value(sqlx::query("SELECT EXISTS (SELECT FROM imported_tickets)")).await
}

/// A source that GitHub issues with these numbers and no repository could belong to, unless they have come before.
pub async fn other_github_source(tx: &mut Tx, numbers: &[String]) -> sqlx::Result<Option<String>> {
    let find = sqlx::query(
        "SELECT name FROM (SELECT source AS name FROM imported_tickets WHERE source LIKE 'github.%'
                           UNION ALL SELECT name FROM sources WHERE kind = 'github') known
         WHERE NOT EXISTS (SELECT FROM imported_tickets WHERE source = 'github'
                           AND (key = ANY (ARRAY(SELECT 'id:' || unnest($1::text[]))) OR $1 = '{}' AND key LIKE 'row:%'))
         LIMIT 1",
    );
    Ok(tx.values(find.bind(numbers)).await?.pop())
}
