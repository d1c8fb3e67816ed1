//! A batch's SQL: one statement a table, with the rows bound as arrays, because row security rules out COPY.

use std::collections::HashMap;

use sqlx::types::Json;
use tickets_db::Tx;

use super::directory::{Directory, column};
use super::merge::{Baseline, Stored, Version};
use crate::import::record::TicketRecord;

pub struct Previous {
    pub baseline: Baseline,
    /// `None` once it has been deleted here.
    pub ticket: Option<Stored>,
}

/// What earlier imports made of these records, by key. The tickets stay locked against other edits.
pub async fn imported_before(
    tx: &mut Tx,
    source: &str,
    records: &[TicketRecord],
) -> sqlx::Result<HashMap<String, Previous>> {
    let keys: Vec<&str> = records.iter().filter_map(|record| record.key.as_deref()).collect();
    if keys.is_empty() {
        return Ok(HashMap::new());
    }
    // OFFSET 0 keeps this to one index lookup a key, whatever the statistics say during a load.
    let find = sqlx::query(
        "SELECT given.key, imported.baseline, (
             SELECT to_jsonb(t) || jsonb_build_object(
                 'customer_name', (SELECT name FROM users WHERE id = t.customer_id),
                 'assignee_name', (SELECT name FROM users WHERE id = t.assignee_id))
             FROM tickets t WHERE t.id = imported.ticket_id AND t.deleted_at IS NULL FOR NO KEY UPDATE)
         FROM unnest($2::text[]) AS given (key),
              LATERAL (SELECT * FROM imported_tickets WHERE key = given.key AND source = $1 OFFSET 0) imported",
    );
    let rows: Vec<(String, Json<Baseline>, Option<Json<Stored>>)> = tx.rows(find.bind(source).bind(keys)).await?;
    let previous = rows
        .into_iter()
        .map(|(key, Json(baseline), ticket)| (key, Previous { baseline, ticket: ticket.map(|Json(ticket)| ticket) }));
    Ok(previous.collect())
}

/// The first of `amount` consecutive ticket numbers.
pub async fn reserve_ids(tx: &mut Tx, amount: usize) -> sqlx::Result<i64> {
    tx.value(sqlx::query("SELECT coalesce(reserve_ticket_ids($1), 0)").bind(amount as i64)).await
}

pub async fn save(tx: &mut Tx, source: &str, versions: &[Version<'_>], directory: &Directory<'_>) -> sqlx::Result<()> {
    let changed: Vec<&Version<'_>> = versions.iter().filter(|version| version.changes_ticket).collect();
    if !changed.is_empty() {
        save_tickets(tx, source, &changed).await?;
        save_tags(tx, &changed).await?;
        save_events(tx, &changed, directory).await?;
        edit_events(tx, &changed).await?;
        tx.execute(sqlx::query("SELECT index_tickets($1)").bind(column(&changed, |version| version.id))).await?;
    }
    save_baselines(tx, source, versions).await
}

async fn save_tickets(tx: &mut Tx, source: &str, versions: &[&Version<'_>]) -> sqlx::Result<()> {
    let (new, existing): (Vec<&Version<'_>>, Vec<_>) = versions.iter().partition(|version| version.is_new);
    let insert = sqlx::query(
        "INSERT INTO tickets (id, subject, description, status, priority, customer_id, assignee_id, organization_id,
                              team_id, custom_fields, created_at, updated_at, resolved_at, due_at, external_id, source)
         SELECT id, subject, description, status, priority, customer_id, assignee_id, organization_id,
                team_id, custom_fields, created_at, updated_at, resolved_at, due_at, external_id,
                CASE WHEN external_id IS NOT NULL THEN $2 END
         FROM jsonb_populate_recordset(NULL::tickets, $1)",
    );
    tx.execute(insert.bind(Json(&new)).bind(source)).await?;
    if existing.is_empty() {
        return Ok(());
    }
    let update = sqlx::query(
        "UPDATE tickets t
         SET (subject, description, status, priority, customer_id, assignee_id, organization_id, team_id,
              custom_fields, created_at, updated_at, resolved_at, due_at, version)
           = (n.subject, n.description, n.status, n.priority, n.customer_id, n.assignee_id, n.organization_id, n.team_id,
              n.custom_fields, n.created_at, n.updated_at, n.resolved_at, n.due_at, t.version + 1)
         FROM jsonb_populate_recordset(NULL::tickets, $1) n WHERE t.id = n.id",
    );
    tx.execute(update.bind(Json(&existing))).await.map(drop)
}

async fn save_tags(tx: &mut Tx, versions: &[&Version<'_>]) -> sqlx::Result<()> {
    let pairs = |tags: for<'v> fn(&'v Version<'v>) -> &'v [i64]| -> (Vec<i64>, Vec<i64>) {
        versions.iter().flat_map(|version| tags(version).iter().map(|tag| (version.id, *tag))).unzip()
    };
    let add = "INSERT INTO ticket_tags (ticket_id, tag_id) SELECT * FROM unnest($1::bigint[], $2::bigint[])
               ON CONFLICT DO NOTHING";
    let remove =
        "DELETE FROM ticket_tags WHERE (ticket_id, tag_id) IN (SELECT * FROM unnest($1::bigint[], $2::bigint[]))";
    for (sql, (tickets, tags)) in [(add, pairs(|v| &v.added_tags)), (remove, pairs(|v| &v.removed_tags))] {
        if !tickets.is_empty() {
            tx.execute(sqlx::query(sql).bind(tickets).bind(tags)).await?;
        }
    }
    Ok(())
}

async fn save_events(tx: &mut Tx, versions: &[&Version<'_>], directory: &Directory<'_>) -> sqlx::Result<()> {
    let events: Vec<_> = versions
        .iter()
        .flat_map(|version| version.added_events.iter().map(|(event, at)| (version.id, *event, *at)))
        .collect();
    let insert = sqlx::query(
        "INSERT INTO ticket_events (ticket_id, event_type, author_id, body, public, external_id, created_at, updated_at)
         SELECT *, at
         FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::text[], $5::boolean[], $6::text[], $7::timestamptz[])
              AS given (ticket_id, event_type, author_id, body, public, external_id, at)",
    )
    .bind(column(&events, |(ticket, _, _)| *ticket))
    .bind(column(&events, |(_, event, _)| event.event_type.as_str()))
    .bind(column(&events, |(_, event, _)| event.author.as_ref().map(|author| directory.people[author])))
    .bind(column(&events, |(_, event, _)| event.body.as_str()))
    .bind(column(&events, |(_, event, _)| event.public))
    .bind(column(&events, |(_, event, _)| event.key.as_deref()))
    .bind(column(&events, |(_, _, at)| *at));
    tx.execute(insert).await.map(drop)
}

/// A comment that was edited here has a later version, and is left alone.
async fn edit_events(tx: &mut Tx, versions: &[&Version<'_>]) -> sqlx::Result<()> {
    let events: Vec<_> =
        versions.iter().flat_map(|version| version.edited_events.iter().map(|event| (version.id, *event))).collect();
    if events.is_empty() {
        return Ok(());
    }
    let update = sqlx::query(
        "UPDATE ticket_events e SET body = given.body, updated_at = now()
         FROM unnest($1::bigint[], $2::text[], $3::text[]) AS given (ticket_id, external_id, body)
         WHERE e.ticket_id = given.ticket_id AND e.external_id = given.external_id AND e.version = 1",
    )
    .bind(column(&events, |(ticket, _)| *ticket))
    .bind(column(&events, |(_, event)| event.key.as_deref()))
    .bind(column(&events, |(_, event)| event.body.as_str()));
    tx.execute(update).await.map(drop)
}

async fn save_baselines(tx: &mut Tx, source: &str, versions: &[Version<'_>]) -> sqlx::Result<()> {
    let rows: Vec<_> = versions.iter().filter_map(|version| Some((version.id, version.baseline.as_ref()?))).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let upsert = sqlx::query(
        "INSERT INTO imported_tickets (source, ticket_id, key, baseline)
         SELECT $1, * FROM unnest($2::bigint[], $3::text[], $4::jsonb[])
         ON CONFLICT (tenant_id, key, source) DO UPDATE SET baseline = excluded.baseline",
    )
    .bind(source)
    .bind(column(&rows, |(ticket, _)| *ticket))
    .bind(column(&rows, |(_, (key, _))| *key))
    .bind(column(&rows, |(_, (_, baseline))| Json(baseline)));
    tx.execute(upsert).await.map(drop)
}
