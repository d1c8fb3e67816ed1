//! Indexes a batch's words after it has committed, so that the next batch need not wait for that.

use std::time::Duration;

use mcp_gate::db::{Database, Scope, Tx};
use sqlx::query;

const RETRY_PAUSE: Duration = Duration::from_secs(30);

pub(super) async fn put_off(tx: &mut Tx) -> sqlx::Result<()> {
    tx.execute(query("SELECT put_off_indexing()")).await.map(drop)
}

/// With no time limit, or what was too much once would be too much for ever.
pub(super) async fn commit_and_index(tx: Tx) -> sqlx::Result<()> {
    tx.commit_then("SET LOCAL statement_timeout = 0; SELECT index_waiting_tickets()").await
}

/// A server's job: indexes what an import left behind when the database failed it.
pub async fn index_leftovers(database: &Database) -> Option<Duration> {
    let all = async {
        for (tenant,) in database.outside_tenants(query("SELECT tenants_with_unindexed_tickets()")).await? {
            commit_and_index(database.write(Scope::team(tenant)).await?).await?;
        }
        Ok::<_, sqlx::Error>(())
    };
    let error = all.await.err()?;
    tracing::warn!(%error, "cannot index what an import left behind");
    Some(RETRY_PAUSE)
}
