//! What a helpdesk's ids of teams, companies and fields stand for, kept for a later export that gives only the ids.

use mcp_gate::db::Tx;
use sqlx::types::Json;

use super::baseline::value_digest;
use super::directory::column;
use crate::exchange::import::json::{Kind, Name};
use crate::exchange::import::record::Time;

pub async fn remembered(tx: &mut Tx, source: &str) -> sqlx::Result<Vec<Name>> {
    tx.rows(sqlx::query("SELECT kind, external_id, name FROM imported_names WHERE source = $1").bind(source)).await
}

/// Release 0.1.0 kept no names. But a ticket that has changed neither at the source nor here is still in the team that
/// its group stood for. Each member is a group, and a ticket's last update and id.
pub async fn shown_by_tickets(
    tx: &mut Tx,
    source: &str,
    members: &[(String, Time, String)],
) -> sqlx::Result<Vec<Name>> {
    // An import that could not name the group kept its id as a custom field, and left the team as it was.
    let find = sqlx::query(
        "SELECT group_id, team.id, team.name, baseline #> '{columns,team_id}'
         FROM unnest($2::text[], $3::timestamptz[], $4::text[]) AS given (group_id, updated_at, id),
              LATERAL (SELECT * FROM imported_tickets WHERE key = 'id:' || given.id AND source = $1 OFFSET 0) imported,
              LATERAL (SELECT team_id FROM tickets WHERE id = imported.ticket_id OFFSET 0) ticket
         JOIN teams team ON team.id = ticket.team_id
         WHERE (baseline ->> 'updated_at')::timestamptz = given.updated_at
           AND baseline #> '{columns,team_id}' IS NOT NULL AND baseline #> '{custom_fields,group_id}' IS NULL",
    )
    .bind(source)
    .bind(column(members, |member| member.0.as_str()))
    .bind(column(members, |member| member.1))
    .bind(column(members, |member| member.2.as_str()));
    let rows: Vec<(String, i64, String, Json<u64>)> = tx.rows(find).await?;
    let unmoved = rows.into_iter().filter(|(_, team, _, imported)| value_digest(&(*team).into()) == Some(imported.0));
    Ok(unmoved.map(|(external_id, _, name, _)| Name { kind: Kind::Group, external_id, name }).collect())
}

/// Of two names for one id, the later counts.
pub async fn remember(tx: &mut Tx, source: &str, names: &[Name]) -> sqlx::Result<()> {
    let upsert = sqlx::query(
        "INSERT INTO imported_names AS known (source, kind, external_id, name)
         SELECT DISTINCT ON (kind, external_id) $1, kind, external_id, name
         FROM unnest($2::text[], $3::text[], $4::text[]) WITH ORDINALITY AS given (kind, external_id, name, position)
         ORDER BY kind, external_id, position DESC
         ON CONFLICT (tenant_id, source, kind, external_id) DO UPDATE SET name = excluded.name WHERE known.name <> excluded.name",
    )
    .bind(source)
    .bind(column(names, |name| name.kind.as_str()))
    .bind(column(names, |name| name.external_id.as_str()))
    .bind(column(names, |name| name.name.as_str()));
    tx.execute(upsert).await.map(drop)
}
