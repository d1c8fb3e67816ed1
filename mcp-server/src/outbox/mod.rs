//! Sends what PostgreSQL's triggers queued for webhooks and integrations, at least once.
//!
//! A sender claims deliveries, commits, sends, and then records what happened. No transaction is
//! open during a request, and a claim is a lease, so several servers can share the work and any
//! of them can die.

mod event;
mod message;
mod queue;
mod send;
mod settings;
pub mod signature;
pub mod target;

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use mcp_gate::db::Database;

use self::queue::Destination;

pub use event::Subscriptions;
pub use queue::DeliveryStatus;
pub use send::{Outcome, public_get};
pub use settings::Settings;

pub use crate::released::outbox::deliver_due;

const DESTINATIONS_AT_ONCE: usize = 8;
/// How long one destination may go on claiming before other work has its turn.
const TURN: Duration = Duration::from_secs(2);

/// Gives each destination with due deliveries one turn, and says how soon more are due. Links to requests start with `public_url`.
pub async fn deliver(database: &Database, settings: &Settings, public_url: &str) -> Option<Duration> {
    let taken = take_turns(database, settings, public_url).await;
    taken
        .inspect_err(|error| tracing::error!(%error, "could not work through the outbox"))
        .unwrap_or(Some(Duration::ZERO))
}

async fn take_turns(database: &Database, settings: &Settings, public_url: &str) -> sqlx::Result<Option<Duration>> {
    let due = queue::due_destinations(database).await?;
    let turns = stream::iter(due).map(|destination| take_turn(database, settings, public_url, destination));
    let results: Vec<sqlx::Result<()>> = turns.buffer_unordered(DESTINATIONS_AT_ONCE).collect().await;
    results.into_iter().collect::<sqlx::Result<()>>()?;
    database.time_until("next_delivery_at()", &[]).await
}

async fn take_turn(
    database: &Database,
    settings: &Settings,
    public_url: &str,
    destination: Destination,
) -> sqlx::Result<()> {
    destination.announce_requests(database, public_url).await?;
    let started = Instant::now();
    while started.elapsed() < TURN {
        let Some((endpoint, deliveries)) = destination.claim(database, settings).await? else { break };
        let attempts = join_all(deliveries.iter().map(|delivery| send::attempt(settings, &endpoint, delivery))).await;
        destination.record(database, settings, &deliveries, &attempts).await?;
    }
    destination.forget_old(database).await
}
