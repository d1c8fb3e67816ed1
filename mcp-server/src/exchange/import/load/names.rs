//! What a helpdesk's ids of teams, companies and fields stand for, kept for a later export that gives only the ids.

use mcp_gate::db::Tx;

use super::directory::column;
use crate::exchange::import::json::Name;

pub async fn remembered(tx: &mut Tx, source: &str) -> sqlx::Result<Vec<Name>> {
    tx.rows(sqlx::query("SELECT kind, external_id, name FROM imported_names WHERE source = $1").bind(source)).await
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
