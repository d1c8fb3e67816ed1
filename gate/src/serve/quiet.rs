//! Gives and checks the marks of [`mcp_gate_base::quiet`].
//!
//! A mark opens nothing, so the check needs no key. Revoking a key is a write, which ends its tenant's mark.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::header::CACHE_CONTROL;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use mcp_gate_base::quiet::HEADER;
use sqlx::{AssertSqlSafe, query};

use crate::db::{Database, Scope};
use crate::policy::Server;
use crate::policy::runs::claim::RESTED;

/// The header for an answer that was read after `asked_at`, unless something has just happened.
pub async fn mark(
    database: &Database,
    tenant: i64,
    asked_at: Instant,
) -> sqlx::Result<Option<[(&'static str, String); 1]>> {
    if !database.is_quiet_since(tenant, asked_at) {
        return Ok(None);
    }
    // When time alone next changes an answer. What ran out a moment ago may have done so after it was read.
    let next = format!(
        "SELECT extract(epoch FROM min(moment) - now())::float8 FROM (
             SELECT expires_at FROM approvals WHERE status = 'pending'
             UNION ALL SELECT expires_at FROM web_sessions UNION ALL SELECT expires_at FROM api_keys
             UNION ALL SELECT unnest(ARRAY[leased_until, {RESTED}]) FROM runs q WHERE tries > 0
             UNION ALL SELECT started_at + interval '1 hour' FROM run_starts
         ) timeouts (moment) WHERE moment > now() - $1 * interval '1 second'"
    );
    let next = query(AssertSqlSafe(next)).bind(asked_at.elapsed().as_secs_f64() + 2.0);
    let seconds: Option<f64> = database.read(Scope::team(tenant)).value(next).await?;
    let Ok(lifetime) = seconds.map(Duration::try_from_secs_f64).transpose() else { return Ok(None) };
    Ok(database.mark_quiet(tenant, asked_at, lifetime).map(|secret| [(HEADER, format!("{tenant}.{secret}"))]))
}

pub async fn check(State(server): State<Arc<Server>>, request: HeaderMap) -> impl IntoResponse {
    let mark = request.get(HEADER).and_then(|mark| mark.to_str().ok()?.split_once('.'));
    let mark = mark.and_then(|(tenant, secret)| tenant.parse().ok().zip(secret.parse().ok()));
    let holds = mark.is_some_and(|(tenant, secret)| server.database.mark_holds(tenant, secret));
    (if holds { StatusCode::NO_CONTENT } else { StatusCode::OK }, [(CACHE_CONTROL, "no-store")])
}
