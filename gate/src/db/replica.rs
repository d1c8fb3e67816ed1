//! Reading from a streaming replica, for as long as it is known to be close behind the primary.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, ensure};
use futures_util::FutureExt;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{SqlStr, query};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::db::Database;
use crate::db::connection::is_disconnect;

/// A read sees every write that was committed this long before it.
const MAX_LAG: Duration = Duration::from_secs(2);
const START_WAIT: Duration = Duration::from_secs(10);
const CHECK_EVERY: Duration = Duration::from_millis(250);
/// With no read for this long, the checks stop until the next, which the primary answers.
const IDLE: Duration = Duration::from_secs(10);
const REPLAY_POLL: Duration = Duration::from_millis(50);

pub(super) struct Replica {
    standby: Database,
    /// When the last proof that it had caught up runs out.
    trusted_until: Mutex<Instant>,
    wanted: Notify,
}

impl Replica {
    pub(super) fn new(primary: &Database, url: &str) -> anyhow::Result<Self> {
        let standby = Database::unchecked(&primary.schema, "DATABASE_READ_URL", url, None)?;
        Ok(Self { standby, trusted_until: Mutex::new(Instant::now()), wanted: Notify::new() })
    }

    /// Refuses a replica that answers and is the wrong one. One that is down is checked when it comes up.
    pub(super) async fn watch(primary: Database, url: &str) -> anyhow::Result<Arc<Self>> {
        let replica = Arc::new(Self::new(&primary, url)?);
        if let Ok(Err(error)) = timeout(START_WAIT, replica.verify(&primary)).await
            && !error.downcast_ref().is_some_and(is_down)
        {
            return Err(error.context("cannot use DATABASE_READ_URL"));
        }
        tokio::spawn(replica.clone().follow(primary));
        Ok(replica)
    }

    /// The statement's outcome, or `None` if the primary must run it. A replica that hangs stops
    /// being trusted, which ends the wait.
    pub(super) async fn read(&self, sql: &SqlStr, arguments: &PgArguments) -> Option<sqlx::Result<Vec<PgRow>>> {
        self.wanted.notify_one();
        let result = tokio::select! {
            biased;
            () = self.until_distrusted() => return None,
            result = self.standby.run_alone(sql, arguments) => result,
        };
        match result {
            Err(error) if is_down(&error) || conflicts_with_replay(&error) => None,
            result => Some(result),
        }
    }

    fn trusted_until(&self) -> MutexGuard<'_, Instant> {
        self.trusted_until.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    async fn until_distrusted(&self) {
        loop {
            let until = *self.trusted_until();
            if until <= Instant::now() {
                return;
            }
            sleep_until(until).await;
        }
    }

    async fn follow(self: Arc<Self>, primary: Database) {
        let (mut in_use, mut wanted_at) = (None, Instant::now());
        loop {
            let rests = wanted_at.elapsed() > IDLE;
            if rests {
                self.wanted.notified().await;
            }
            if rests || self.wanted.notified().now_or_never().is_some() {
                wanted_at = Instant::now();
            }
            let asked_at = Instant::now();
            let check = async {
                // After a gap, another server may be answering at its address.
                if rests || in_use != Some(true) {
                    self.verify(&primary).await?;
                }
                self.catch_up(&primary).await
            };
            let checked = timeout(MAX_LAG, check).await.context("it lags, or does not answer").flatten();
            *self.trusted_until() = if checked.is_ok() { asked_at + MAX_LAG } else { asked_at };
            if in_use.replace(checked.is_ok()) != in_use {
                match checked {
                    Ok(()) => tracing::info!("reading from the replica"),
                    Err(error) => tracing::warn!("reading from the primary, not the replica: {error:#}"),
                }
            }
            sleep(CHECK_EVERY).await;
        }
    }

    /// Tenants are numbers, so a copy of some other installation would answer with another company's rows.
    pub(super) async fn verify(&self, primary: &Database) -> anyhow::Result<()> {
        self.standby.verify_role("DATABASE_READ_URL").await?;
        let identity = || {
            query("SELECT system_identifier, current_database()::text, pg_is_in_recovery() FROM pg_control_system()")
        };
        let found = self.standby.outside_tenants::<(i64, String, bool)>(identity()).await?.pop();
        let original = primary.outside_tenants::<(i64, String, bool)>(identity()).await?.pop();
        ensure!(
            found == original.map(|(cluster, database, _)| (cluster, database, true)),
            "it is not a streaming replica of the database in DATABASE_URL. Point it at one, or unset it"
        );
        Ok(())
    }

    /// Waits until the replica has replayed all that the primary has committed by now.
    async fn catch_up(&self, primary: &Database) -> anyhow::Result<()> {
        let position = primary.outside_tenants::<(String,)>(query("SELECT pg_current_wal_flush_lsn()::text")).await?;
        let (position,) = position.first().context("the primary gave no position")?;
        let replayed =
            || query("SELECT WHERE pg_is_in_recovery() AND pg_last_wal_replay_lsn() >= $1::pg_lsn").bind(position);
        while self.standby.outside_tenants::<()>(replayed()).await?.is_empty() {
            sleep(REPLAY_POLL).await;
        }
        Ok(())
    }
}

fn is_down(error: &sqlx::Error) -> bool {
    // rustls reports a certificate that it refuses as invalid data.
    let bad_certificate = matches!(error, sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData);
    let is_full = error.as_database_error().is_some_and(|error| error.code().as_deref() == Some("53300"));
    (is_disconnect(error) && !bad_certificate) || is_full || matches!(error, sqlx::Error::PoolTimedOut)
}

/// A standby cancels a query that needs rows which replay is about to remove.
fn conflicts_with_replay(error: &sqlx::Error) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code.starts_with("40"))
}
