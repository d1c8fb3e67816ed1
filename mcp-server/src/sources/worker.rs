//! Syncs every tenant's sources for as long as a server runs. Each has a task of its own, so a slow one holds up no other.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use mcp_gate::access::accounts::mail::MailOptions;
use mcp_gate::db::Database;
use tokio::task::JoinHandle;

use super::inward::micros;
use super::pass::{Lease, Opened, Turn};
use crate::freshness::Pace;

/// The least time between two looks for due work.
const PACE: Duration = Duration::from_millis(500);
/// The longest rest while a source takes writes. A database that fell asleep would not tell us of an approved reply.
const KEEP_AWAKE: Duration = Duration::from_secs(30);

/// A finished task holds its source's adapter until the next pass.
type Tasks = HashMap<(i64, String), JoinHandle<Opened>>;

pub async fn run(database: &Database, mail: &MailOptions, pace: Pace) {
    // Most of what a pass writes is bookkeeping. Its loads announce themselves.
    let (database, mut tasks) = (database.announcing_writes(false), Tasks::new());
    tokio::time::sleep(PACE).await;
    while !pace.interval.is_zero() {
        let looked_at = Instant::now();
        let due_in = start_due(&database, &mut tasks, mail, pace).await;
        let due_in = due_in.inspect_err(|error| tracing::error!(%error, "cannot look for sources"));
        database.rest(looked_at, due_in.unwrap_or(Some(PACE * 2)), PACE).await;
    }
}

/// Says how soon to look again.
async fn start_due(
    database: &Database,
    tasks: &mut Tasks,
    mail: &MailOptions,
    pace: Pace,
) -> sqlx::Result<Option<Duration>> {
    let due = sqlx::query("SELECT * FROM due_sources($1)").bind(micros(pace.interval));
    for source in database.outside_tenants::<(i64, String)>(due).await? {
        if tasks.get(&source).is_some_and(|task| !task.is_finished()) {
            continue;
        }
        let opened = match tasks.remove(&source) {
            Some(task) => task.await.unwrap_or_else(|_| Opened::new(mail)),
            None => Opened::new(mail),
        };
        tasks.insert(source.clone(), tokio::spawn(take_turn(database.clone(), source, opened, pace)));
    }
    if tasks.values().any(|task| !task.is_finished()) {
        return Ok(Some(PACE));
    }
    let polled_every = if database.hears_others() { KEEP_AWAKE } else { PACE };
    database.time_until("next_source_at($1, $2)", &[micros(pace.interval), polled_every]).await
}

async fn take_turn(database: Database, (tenant, source): (i64, String), mut opened: Opened, pace: Pace) -> Opened {
    let turn = async {
        let Some(lease) = Lease::take(&database, tenant, &source, pace).await? else { return Ok(None) };
        lease.run(&database, &mut opened, pace, Turn::Background, &|_, _| ()).await.map(Some)
    };
    match turn.await {
        Ok(Some(tally)) if tally.created + tally.updated + tally.deleted + tally.sent > 0 => {
            let (created, updated, deleted, sent) = (tally.created, tally.updated, tally.deleted, tally.sent);
            tracing::info!(tenant, source, created, updated, deleted, sent, "synced");
        }
        Ok(_) => {}
        Err::<_, sqlx::Error>(error) => tracing::error!(tenant, source, %error, "cannot sync"),
    }
    opened
}
