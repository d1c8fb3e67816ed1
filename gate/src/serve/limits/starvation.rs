//! Whether this process is kept waiting for a core, as it is when a busy database shares its machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

pub const TICK: Duration = Duration::from_millis(10);
/// A timer that fires this late has waited for a core.
const LATE: Duration = Duration::from_millis(10);
const REMEMBERED: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Starvation {
    is_starved: AtomicBool,
    asked: Notify,
}

impl Starvation {
    /// It times its own sleep, but only while somebody keeps asking.
    pub fn watch() -> Arc<Self> {
        let starvation = Arc::new(Self::default());
        let shared = starvation.clone();
        tokio::spawn(async move {
            let mut late_at: Option<Instant> = None;
            loop {
                shared.asked.notified().await;
                let due = Instant::now() + TICK;
                sleep_until(due).await;
                if due.elapsed() > LATE {
                    late_at = Some(Instant::now());
                }
                shared.is_starved.store(late_at.is_some_and(|at| at.elapsed() < REMEMBERED), Ordering::Relaxed);
            }
        });
        starvation
    }

    pub fn is_starved(&self) -> bool {
        self.asked.notify_one();
        self.is_starved.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_thread_that_is_kept_from_running_counts_as_starved() {
        let starvation = Starvation::watch();
        assert!(!starvation.is_starved());
        tokio::task::yield_now().await;
        std::thread::sleep(TICK + 2 * LATE);
        tokio::time::sleep(TICK).await;
        assert!(starvation.is_starved());
    }
}
