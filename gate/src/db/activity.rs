//! Knowing when something was written, so that nothing has to ask the database while nothing is.
//!
//! A commit tells this process at once, and the others with NOTIFY. That makes commits take turns, so a busy process
//! sends few, and each stands for the commits of the moments after it too.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sqlx::query;
use tokio::sync::watch;

use super::Database;

pub(super) const CHANNEL: &str = "gate_writes";
/// After a failed statement COMMIT quietly rolls back. The SELECT fails instead.
const COMMIT: &str = "SELECT; COMMIT";
const NOTIFY_AND_COMMIT: &str = "SELECT pg_notify('gate_writes', current_setting('gate.tenant', true)); COMMIT";
const BETWEEN_ANNOUNCEMENTS: Duration = Duration::from_millis(250);
/// How long after an announcement the commits that it stands for may come.
const COVERED: Duration = Duration::from_secs(1);
/// Longer than that, and than a revoked key is trusted.
const SETTLED: Duration = Duration::from_secs(3);
/// In case an announcement was missed.
const LONGEST_REST: Duration = Duration::from_secs(3600);
const LONGEST_REST_WHILE_DEAF: Duration = Duration::from_secs(15);

pub(super) struct Activity {
    /// In any tenant.
    written_at: watch::Sender<Instant>,
    was_used: AtomicBool,
    hears_others: AtomicBool,
    tenants: Mutex<Tenants>,
}

struct Tenants {
    /// When any of them may have been written to.
    all_written_at: Instant,
    each: HashMap<i64, Tenant>,
}

#[derive(Default)]
struct Tenant {
    written_at: Option<Instant>,
    announced_at: Option<Instant>,
    /// Stands for the quiet since the last write, until this time at the latest.
    mark: Option<(u128, Instant)>,
}

impl Default for Activity {
    fn default() -> Self {
        Self {
            written_at: watch::Sender::new(Instant::now()),
            was_used: AtomicBool::new(false),
            hears_others: AtomicBool::new(false),
            tenants: Mutex::new(Tenants { all_written_at: Instant::now(), each: HashMap::new() }),
        }
    }
}

impl Activity {
    pub fn note_use(&self) {
        self.was_used.store(true, Ordering::Relaxed);
    }

    /// Whether this process has queried since it last asked.
    pub fn take_use(&self) -> bool {
        self.was_used.swap(false, Ordering::Relaxed)
    }

    /// `None` stands for every tenant.
    pub fn note_write(&self, tenant: Option<i64>) {
        let (now, mut tenants) = (Instant::now(), self.tenants());
        match tenant {
            Some(tenant) => {
                let tenant = tenants.each.entry(tenant).or_default();
                (tenant.written_at, tenant.mark) = (Some(now), None);
            }
            None => *tenants = Tenants { all_written_at: now, each: HashMap::new() },
        }
        self.written_at.send_replace(now);
    }

    /// Either way, a write may have been missed.
    pub fn set_hears_others(&self, hears: bool) {
        self.hears_others.store(hears, Ordering::Relaxed);
        self.note_write(None);
    }

    fn tenants(&self) -> MutexGuard<'_, Tenants> {
        self.tenants.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A commit that fails or is cancelled may still have been made.
struct NoteWriteOnDrop<'a>(&'a Activity, i64);

impl Drop for NoteWriteOnDrop<'_> {
    fn drop(&mut self) {
        self.0.note_write(Some(self.1));
    }
}

impl Database {
    /// The same database. Unless it `announces`, its commits wake no job, worker or open page: for bookkeeping.
    pub fn announcing_writes(&self, announces: bool) -> Self {
        let mut database = self.clone();
        database.announces_writes = announces;
        database
    }

    /// `end` runs the statement that ends the transaction.
    pub(super) async fn commit_and_announce<F>(
        &self,
        tenant: i64,
        end: impl FnOnce(&'static str) -> F,
    ) -> sqlx::Result<()>
    where
        F: Future<Output = sqlx::Result<()>>,
    {
        if !self.announces_writes {
            return end(COMMIT).await;
        }
        let (began, _noted) = (Instant::now(), NoteWriteOnDrop(&self.activity, tenant));
        let last = self.activity.tenants().each.get(&tenant).and_then(|tenant| tenant.announced_at);
        let Some(last) = last.filter(|last| last.elapsed() < BETWEEN_ANNOUNCEMENTS) else {
            end(NOTIFY_AND_COMMIT).await?;
            self.activity.tenants().each.entry(tenant).or_default().announced_at = Some(began);
            return Ok(());
        };
        end(COMMIT).await?;
        if last.elapsed() >= COVERED {
            let notify = query("SELECT FROM pg_notify($1, $2)").bind(CHANNEL).bind(tenant.to_string());
            if let Err(error) = Box::pin(self.outside_tenants::<()>(notify)).await {
                tracing::warn!(%error, "cannot tell other servers of a write");
            }
        }
        Ok(())
    }

    /// Whether the writes of other processes end a [`Self::rest`]. Through a pooler they do not.
    pub fn hears_others(&self) -> bool {
        self.activity.hears_others.load(Ordering::Relaxed)
    }

    /// Waits until work is due, or until something is written that a look which began at `looked_at` may have missed.
    pub async fn rest(&self, looked_at: Instant, due_in: Option<Duration>, at_least: Duration) {
        let longest = if self.hears_others() { LONGEST_REST } else { LONGEST_REST_WHILE_DEAF };
        let mut written_at = self.activity.written_at.subscribe();
        let written = async { drop(written_at.wait_for(|at| *at + COVERED > looked_at).await) };
        let written_or_due = tokio::time::timeout(due_in.unwrap_or(longest).min(longest), written);
        let _ = tokio::join!(tokio::time::sleep(at_least), written_or_due);
    }

    /// How long until the time that this SQL gives, outside any tenant. `None` for NULL.
    pub async fn time_until(&self, time: &str, intervals: &[Duration]) -> sqlx::Result<Option<Duration>> {
        let ask = query(sqlx::AssertSqlSafe(format!(
            "SELECT extract(epoch FROM {time})::float8 - extract(epoch FROM now())::float8"
        )));
        let ask = intervals.iter().fold(ask, |ask, interval| ask.bind(*interval));
        let seconds = self.outside_tenants::<(Option<f64>,)>(ask).await?.pop().and_then(|(seconds,)| seconds);
        Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.clamp(0.0, LONGEST_REST.as_secs_f64()))))
    }

    /// Whether nothing has been written in a tenant since well before `moment`.
    pub(crate) fn is_quiet_since(&self, tenant: i64, moment: Instant) -> bool {
        self.hears_others() && self.activity.tenants().is_quiet_since(tenant, moment)
    }

    /// A secret that [`Self::mark_holds`] accepts until the tenant's next write, and for `lifetime` at most.
    pub(crate) fn mark_quiet(&self, tenant: i64, since: Instant, lifetime: Option<Duration>) -> Option<u128> {
        let (now, mut tenants) = (Instant::now(), self.activity.tenants());
        if !tenants.is_quiet_since(tenant, since) {
            return None;
        }
        let mark = &mut tenants.each.entry(tenant).or_default().mark;
        mark.take_if(|(_, until)| *until <= now);
        let until = now + lifetime.unwrap_or(LONGEST_REST).min(LONGEST_REST);
        Some(mark.get_or_insert_with(|| (rand::random(), until)).0)
    }

    pub(crate) fn mark_holds(&self, tenant: i64, secret: u128) -> bool {
        let mark = self.activity.tenants().each.get(&tenant).and_then(|tenant| tenant.mark);
        self.hears_others() && mark.is_some_and(|(known, until)| known == secret && Instant::now() < until)
    }
}

impl Tenants {
    fn is_quiet_since(&self, tenant: i64, moment: Instant) -> bool {
        let own = self.each.get(&tenant).and_then(|tenant| tenant.written_at);
        own.unwrap_or(self.all_written_at) + SETTLED < moment
    }
}
