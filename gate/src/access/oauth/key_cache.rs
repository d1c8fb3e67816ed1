//! The issuer's keys as last read. They expire, so a key that the issuer removes stops working here too.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::Header;
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use super::Refusal;
use super::issuer::{Issuer, PublicKey};

/// Anyone can send a token with a new key id, so the issuer is asked no more often than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct KeyCache {
    issuer: Issuer,
    lifetime: Duration,
    known: watch::Sender<Known>,
    /// When the last fetch ended. It is locked during one.
    last_fetch: Arc<Mutex<Option<Instant>>>,
}

#[derive(Default)]
struct Known {
    keys: Vec<Arc<PublicKey>>,
    read_at: Option<Instant>,
    last_fetch_failed: bool,
}

impl KeyCache {
    /// Reads the keys in the background, so that a wrong issuer is in the log before anyone signs in.
    pub fn start(issuer: Issuer, lifetime: Duration) -> Arc<Self> {
        let cache = Arc::new(Self { issuer, lifetime, known: watch::Sender::default(), last_fetch: Arc::default() });
        cache.refresh_in_background();
        cache
    }

    /// The one key that a token with this header must be signed with.
    pub async fn key_for(self: &Arc<Self>, header: &Header) -> Result<Arc<PublicKey>, Refusal> {
        if let Some((key, age)) = self.find(header) {
            // Early, so that a short outage at the issuer goes unnoticed.
            if age > self.lifetime / 2 {
                self.refresh_in_background();
            }
            return Ok(key);
        }
        if let Some(fetch) = self.fetch_if_due(self.last_fetch.clone().lock_owned().await) {
            fetch.await.or(Err(Refusal::Unavailable))?;
        }
        match self.find(header) {
            Some((key, _)) => Ok(key),
            None if self.known.borrow().last_fetch_failed => Err(Refusal::Unavailable),
            None => Err(Refusal::Invalid("The issuer has no key of the token's id and algorithm.")),
        }
    }

    /// A token may leave out its key's id only while one key fits.
    fn find(&self, header: &Header) -> Option<(Arc<PublicKey>, Duration)> {
        let known = self.known.borrow();
        let age = known.read_at?.elapsed();
        let mut fitting = (known.keys.iter())
            .filter(|key| key.algorithms.contains(&header.alg) && (header.kid.is_none() || header.kid == key.id));
        let key = fitting.next().filter(|_| header.kid.is_some() || fitting.next().is_none())?;
        (age < self.lifetime).then(|| (key.clone(), age))
    }

    fn refresh_in_background(self: &Arc<Self>) {
        if let Ok(last_fetch) = self.last_fetch.clone().try_lock_owned() {
            self.fetch_if_due(last_fetch);
        }
    }

    /// In a task of its own, so that a client which hangs up neither cancels the fetch nor gets a new one.
    fn fetch_if_due(
        self: &Arc<Self>,
        mut last_fetch: OwnedMutexGuard<Option<Instant>>,
    ) -> Option<tokio::task::JoinHandle<()>> {
        if last_fetch.is_some_and(|ended| ended.elapsed() < LONGEST_PAUSE.min(self.lifetime / 4)) {
            return None;
        }
        let cache = self.clone();
        Some(tokio::spawn(async move {
            match cache.issuer.public_keys().await {
                Ok(keys) => {
                    let keys = keys.into_iter().map(Arc::new).collect();
                    cache.known.send_replace(Known { keys, read_at: Some(Instant::now()), last_fetch_failed: false });
                }
                Err(error) => {
                    tracing::error!(error = format!("{error:#}"), "cannot read the OAuth issuer's keys");
                    cache.known.send_modify(|known| known.last_fetch_failed = true);
                }
            }
            *last_fetch = Some(Instant::now());
        }))
    }
}
