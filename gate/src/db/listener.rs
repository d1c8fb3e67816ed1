//! Hears the writes of other processes, on a connection that asks next to nothing.

use std::time::Duration;

use sqlx::Executor;
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::Database;
use super::activity::CHANNEL;
use super::connection::CONNECTION_WAIT;

const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// A connection can die without a word. It is tried this often, unless that would keep a sleeping database awake.
const PING_EVERY: Duration = Duration::from_secs(30);

impl Database {
    /// Runs for as long as the process lives, unless a pooler is in the way, through which nothing can be heard.
    pub async fn listen_for_writes(&self) {
        loop {
            match self.is_behind_pooler().await {
                Ok(true) => return,
                Ok(false) => break,
                Err(_) => sleep(RETRY_PAUSE).await,
            }
        }
        let may_sleep = self.connector().endpoint.may_sleep;
        loop {
            let Ok(listener) = self.subscribe().await else {
                // Looking for work would start the embedded database, which someone has stopped.
                if self.hears_others() && self.connector().embedded.is_none() {
                    self.activity.set_hears_others(false);
                }
                sleep(RETRY_PAUSE).await;
                continue;
            };
            self.activity.set_hears_others(true);
            self.hear_until_lost(listener, may_sleep).await;
            // Connecting would wake it, so that waits until this process needs it anyway.
            self.activity.take_use();
            sleep(RETRY_PAUSE).await;
            while may_sleep && !self.activity.take_use() {
                sleep(RETRY_PAUSE).await;
            }
        }
    }

    async fn subscribe(&self) -> anyhow::Result<PgListener> {
        let endpoint = &self.connector().endpoint;
        let subscribe = async {
            let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
            let mut listener = PgListener::connect_with(&pool.connect_lazy_with(endpoint.options.clone())).await?;
            listener.eager_reconnect(false);
            // So that no router on the way forgets a connection that says nothing for hours.
            listener.execute("SET tcp_keepalives_idle = 60").await?;
            listener.listen(CHANNEL).await?;
            Ok(listener)
        };
        timeout(CONNECTION_WAIT, subscribe).await?
    }

    async fn hear_until_lost(&self, mut listener: PgListener, may_sleep: bool) {
        let mut pings = interval(PING_EVERY);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                heard = listener.try_recv() => match heard {
                    Ok(Some(write)) => self.activity.note_write(write.payload().parse().ok()),
                    _ => return,
                },
                _ = pings.tick() => {
                    let may_ask = !may_sleep || self.activity.take_use();
                    if may_ask && !matches!(timeout(CONNECTION_WAIT, listener.execute("SELECT")).await, Ok(Ok(_))) {
                        return;
                    }
                }
            }
        }
    }
}
