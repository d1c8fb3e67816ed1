//! A batch's SQL: one statement a table, with the rows bound as arrays, because row security rules out COPY.

use std::collections::HashMap;

use mcp_gate::db::Tx;
use sqlx::AssertSqlSafe;
use sqlx::types::Json;

use super::baseline::{Amendment, Baseline};
use super::directory::{Directory, column};
use super::merge::{Mode, Stored, Version};
use crate::exchange::import::record::{DETAILS, TicketRecord};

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

pub async fn amend(tx: &mut Tx, source: &str, external_id: &str, amendment: Amendment) -> sqlx::Result<()> {
    let key = format!("id:{external_id}");
    let find = sqlx::query("SELECT baseline FROM imported_tickets WHERE key = $1 AND source = $2 FOR UPDATE");
    let Some((Json(mut baseline),)) = tx.row::<(Json<Baseline>,)>(find.bind(&key).bind(source)).await? else {
        return Ok(());
    };
    baseline.amend(amendment);
    let save = sqlx::query("UPDATE imported_tickets SET baseline = $3 WHERE key = $1 AND source = $2");
    tx.execute(save.bind(&key).bind(source).bind(Json(baseline))).await.map(drop)
}

/// The first of `amount` consecutive ticket numbers.
pub async fn reserve_ids(tx: &mut Tx, amount: usize) -> sqlx::Result<i64> {
    tx.value(sqlx::query("SELECT coalesce(reserve_ticket_ids($1), 0)").bind(amount as i64)).await
}

pub async fn save(
    tx: &mut Tx,
    source: &str,
    versions: &[Version<'_>],
    directory: &Directory<'_>,
    mode: Mode,
) -> sqlx::Result<()> {
    let changed: Vec<&Version<'_>> = versions.iter().filter(|version| version.changes_ticket).collect();
    if !changed.is_empty() {
        save_tickets(tx, source, &changed).await?;
        save_tags(tx, &changed).await?;
        save_events(tx, &changed, directory).await?;
        edit_events(tx, &changed, mode).await?;
        save_history(tx, &changed).await?;
        save_work_logs(tx, &changed, directory).await?;
        derive_times(tx, &changed).await?;
        // Otherwise the triggers have done it, and for a new comment without reading the others.
        tx.execute(
            sqlx::query("SELECT index_tickets($1) WHERE bulk_load()").bind(column(&changed, |version| version.id)),
        )
        .await?;
    }
    save_baselines(tx, source, versions).await
}

async fn save_tickets(tx: &mut Tx, source: &str, versions: &[&Version<'_>]) -> sqlx::Result<()> {
    let (new, existing): (Vec<&Version<'_>>, Vec<_>) = versions.iter().partition(|version| version.is_new);
    let columns = saved_columns().collect::<Vec<_>>().join(", ");
    let values = saved_columns().map(saved_value).collect::<Vec<_>>().join(", ");
    let insert = format!(
        "INSERT INTO tickets (id, external_id, source, {columns})
         SELECT id, external_id, CASE WHEN external_id IS NOT NULL THEN coalesce(source, $2) END, {values}
         FROM jsonb_populate_recordset(NULL::tickets, $1)"
    );
    tx.execute(sqlx::query(AssertSqlSafe(insert)).bind(Json(&new)).bind(source)).await?;
    if existing.is_empty() {
        return Ok(());
    }
    let update = format!(
        "UPDATE tickets t SET version = t.version + 1, ({columns}) = (SELECT {values} FROM (SELECT n.*) given)
         FROM jsonb_populate_recordset(NULL::tickets, $1) n WHERE t.id = n.id"
    );
    tx.execute(sqlx::query(AssertSqlSafe(update)).bind(Json(&existing))).await.map(drop)
}

fn saved_columns() -> impl Iterator<Item = &'static str> {
    let content = ["subject", "description", "status", "priority", "custom_fields"];
    let references = ["customer_id", "assignee_id", "organization_id", "team_id", "project_id", "sprint_id"];
    let times = ["created_at", "updated_at", "resolved_at", "due_at"];
    content.into_iter().chain(references).chain(times).chain(DETAILS.iter().copied())
}

/// The SQL for what a column receives. What the export states is taken now, so that [`derive_times`] need not write
/// the row again.
fn saved_value(column: &str) -> &str {
    match column {
        "reopen_count" => "greatest(reopen_count, stated_reopens(custom_fields), 0)",
        "first_responded_at" => "coalesce(first_responded_at, stated_response(custom_fields, created_at))",
        other => other,
    }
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

/// A comment that was edited here has a later version, and an import leaves it alone.
async fn edit_events(tx: &mut Tx, versions: &[&Version<'_>], mode: Mode) -> sqlx::Result<()> {
    let events: Vec<_> =
        versions.iter().flat_map(|version| version.edited_events.iter().map(|event| (version.id, *event))).collect();
    if events.is_empty() {
        return Ok(());
    }
    let update = sqlx::query(
        "UPDATE ticket_events e SET body = given.body, public = given.public, updated_at = now()
         FROM unnest($1::bigint[], $2::text[], $3::text[], $4::boolean[]) AS given (ticket_id, external_id, body, public)
         WHERE e.ticket_id = given.ticket_id AND e.external_id = given.external_id AND (e.version = 1 OR $5)",
    )
    .bind(column(&events, |(ticket, _)| *ticket))
    .bind(column(&events, |(_, event)| event.key.as_deref()))
    .bind(column(&events, |(_, event)| event.body.as_str()))
    .bind(column(&events, |(_, event)| event.public))
    .bind(mode.is_live());
    tx.execute(update).await.map(drop)
}

/// What the history trigger would write, were it not silent, at the source's time.
async fn save_history(tx: &mut Tx, versions: &[&Version<'_>]) -> sqlx::Result<()> {
    let changes: Vec<_> =
        versions.iter().flat_map(|version| version.history.iter().map(move |change| (*version, change))).collect();
    if changes.is_empty() {
        return Ok(());
    }
    let insert = sqlx::query(
        "INSERT INTO ticket_events (ticket_id, event_type, public, body, created_at)
         SELECT ticket_id, CASE WHEN field = 'status' THEN 'status_change' ELSE 'field_change' END, field = 'status',
                describe_change(field, was #>> '{}', is_now #>> '{}') || ' by an import', at
         FROM unnest($1::bigint[], $2::timestamptz[], $3::text[], $4::jsonb[], $5::jsonb[])
              AS given (ticket_id, at, field, was, is_now)",
    )
    .bind(column(&changes, |(version, _)| version.id))
    .bind(column(&changes, |(version, _)| version.updated_at))
    .bind(column(&changes, |(_, change)| change.field.as_str()))
    .bind(column(&changes, |(_, change)| Json(&change.was)))
    .bind(column(&changes, |(_, change)| Json(&change.is_now)));
    tx.execute(insert).await.map(drop)
}

async fn save_work_logs(tx: &mut Tx, versions: &[&Version<'_>], directory: &Directory<'_>) -> sqlx::Result<()> {
    let logs: Vec<_> = versions
        .iter()
        .flat_map(|version| version.added_work_logs.iter().map(|(log, at)| (version.id, *log, *at)))
        .collect();
    if logs.is_empty() {
        return Ok(());
    }
    // An entry holds 24 hours at most, so a longer log becomes several, and the first has the note.
    let insert = sqlx::query(
        "INSERT INTO time_entries (ticket_id, user_id, minutes, date, billable, note, created_at, updated_at)
         SELECT ticket_id, user_id, least(remaining, 1440), date, billable,
                CASE WHEN remaining = minutes THEN nullif(note, '') END, at, at
         FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::date[], $5::boolean[], $6::text[], $7::timestamptz[])
              AS given (ticket_id, user_id, minutes, date, billable, note, at),
              generate_series(minutes, 1, -1440) remaining",
    )
    .bind(column(&logs, |(ticket, _, _)| *ticket))
    .bind(column(&logs, |(_, log, _)| log.author.as_ref().map(|author| directory.people[author])))
    .bind(column(&logs, |(_, log, _)| ((i64::from(log.seconds) + 30) / 60).max(1)))
    .bind(column(&logs, |(_, log, at)| log.date.unwrap_or(at.date_naive())))
    .bind(column(&logs, |(_, log, _)| log.billable))
    .bind(column(&logs, |(_, log, _)| log.note.as_str()))
    .bind(column(&logs, |(_, _, at)| *at));
    tx.execute(insert).await.map(drop)
}

/// Comes after the events, from which first responses, reopens and pauses are read.
async fn derive_times(tx: &mut Tx, versions: &[&Version<'_>]) -> sqlx::Result<()> {
    const MOVES_DUE_TIMES: &[&str] = &["priority", "organization_id", "project_id", "created_at"];
    let needs_policy = |version: &&Version<'_>| {
        version.is_new || version.history.iter().any(|change| MOVES_DUE_TIMES.contains(&change.field.as_str()))
    };
    let derive = sqlx::query("SELECT derive_responses_and_reopens(current_tenant(), $1)");
    tx.execute(derive.bind(column(versions, |version| version.id))).await?;
    let (anew, others): (Vec<&Version<'_>>, Vec<_>) = versions.iter().copied().partition(needs_policy);
    let set = sqlx::query("SELECT set_loaded_due_times(current_tenant(), $1)");
    tx.execute(set.bind(column(&anew, |version| version.id))).await?;

    let moves = others.into_iter().filter_map(|version| {
        Some((version.id, version.history.iter().find(|change| change.field == "status")?.was.as_str()?))
    });
    let (ids, were): (Vec<i64>, Vec<&str>) = moves.unzip();
    if !ids.is_empty() {
        tx.execute(sqlx::query("SELECT follow_loaded_moves(current_tenant(), $1, $2)").bind(ids).bind(were)).await?;
    }
    Ok(())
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
