//! Embeds the tickets that have no embedding from the current model.
//!
//! All progress is in the table, and each batch commits alone, so a killed server loses one batch at most.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Context;
use mcp_gate::db::{Database, Scope, Tx};
use sqlx::{AssertSqlSafe, query};

use super::embedder::{Failure, TIMEOUT};
use super::{Embedder, TICKET_TEXT};

const BATCH: usize = 16;
/// How long it goes on starting batches before it returns.
const TURN: Duration = Duration::from_secs(5);

/// Indexes for one turn, if semantic search is on. After a failure it is due again at once.
pub async fn index(database: &Database, embedder: &Embedder) -> Option<Duration> {
    static LAST_FAILURE: Mutex<Option<String>> = Mutex::new(None);
    let failure = take_turn(database, embedder).await.err().map(|error| format!("{error:#}"));
    // It is tried every second, so only a change is worth a line.
    let mut last = LAST_FAILURE.lock().unwrap_or_else(PoisonError::into_inner);
    match &failure {
        _ if failure == *last => {}
        Some(cause) => tracing::warn!("tickets are not being indexed for semantic search: {cause}"),
        None => tracing::info!("indexing for semantic search has resumed"),
    }
    *last = failure;
    last.is_some().then_some(Duration::ZERO)
}

/// Tenants take one batch each in turn, so that a large import does not hold up the others.
async fn take_turn(database: &Database, embedder: &Embedder) -> anyhow::Result<()> {
    let started = Instant::now();
    while started.elapsed() < TURN {
        let behind = query(
            "SELECT id, outdated FROM list_tenants(), outdated_model(id, $1) outdated
             WHERE outdated IS NOT NULL ORDER BY random()",
        );
        let behind: Vec<(i64, String)> = database.outside_tenants(behind.bind(embedder.current_model().await?)).await?;
        let mut stored = 0;
        for (tenant, outdated) in behind {
            let mut tx = database.write(Scope::team(tenant)).await?;
            let batch = index_batch(&mut tx, embedder, &outdated).await;
            if batch.is_ok() {
                tx.commit().await?
            } else {
                tx.rollback().await?
            }
            stored += batch?;
        }
        if stored == 0 {
            break;
        }
    }
    Ok(())
}

/// Returns how many embeddings it stored.
async fn index_batch(tx: &mut Tx, embedder: &Embedder, outdated: &str) -> anyhow::Result<u64> {
    // One server at a time for a tenant. No row is locked while the model works, so no edit waits for it.
    let alone = "SELECT pg_try_advisory_xact_lock(hashtextextended('tickets-mcp meanings', current_tenant()))";
    if !tx.value::<bool>(query(alone)).await? {
        return Ok(0);
    }
    let waiting = format!(
        "SELECT m.ticket_id, m.revision, (SELECT {TICKET_TEXT} FROM tickets t WHERE t.id = m.ticket_id)
         FROM ticket_meanings m WHERE m.model = $1 ORDER BY m.revision DESC LIMIT {BATCH}"
    );
    let waiting: Vec<(i64, i64, String)> = tx.rows(query(AssertSqlSafe(waiting)).bind(outdated)).await?;
    if waiting.is_empty() {
        return Ok(0);
    }
    let texts: Vec<&str> = waiting.iter().map(|(_, _, text)| text.as_str()).collect();
    let embeddings = tokio::time::timeout(TIMEOUT, embedder.embed_all(&texts)).await.or(Err(Failure::TimedOut))??;

    let mut stored = 0;
    for ((ticket, revision, _), embedding) in waiting.iter().zip(&embeddings) {
        // A ticket that was edited meanwhile, or is being edited now, stays due.
        let store = query(
            "UPDATE ticket_meanings SET model = $3, embedding = $4::halfvec
             WHERE ticket_id = (SELECT ticket_id FROM ticket_meanings WHERE ticket_id = $1 AND revision = $2
                                FOR UPDATE SKIP LOCKED)",
        );
        let store = store.bind(ticket).bind(revision).bind(&embedding.model).bind(&embedding.vector);
        stored += tx.execute(store).await.context("cannot store an embedding")?;
    }
    Ok(stored)
}
