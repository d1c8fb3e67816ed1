//! Callers who were authenticated a moment ago. Only valid secrets are remembered, so guesses cannot fill it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Caller;

/// How long a secret is trusted without asking the database, and so how long a revoked one lives on.
const TRUSTED_FOR: Duration = Duration::from_secs(1);

type ByHash = HashMap<[u8; 32], (Instant, Arc<Caller>)>;

#[derive(Default)]
pub struct RecentCallers(Mutex<ByHash>);

impl RecentCallers {
    pub async fn get_or_find<E>(
        &self,
        hash: [u8; 32],
        find: impl Future<Output = Result<Caller, E>>,
    ) -> Result<Arc<Caller>, E> {
        let asked_at = Instant::now();
        if let Some((_, caller)) = self.lock().get(&hash).filter(|(since, _)| since.elapsed() < TRUSTED_FOR) {
            return Ok(caller.clone());
        }
        let caller = Arc::new(find.await?);
        let mut recent = self.lock();
        // Each sign-in brings a new secret, so stale ones go before the map grows.
        if recent.len() == recent.capacity() {
            recent.retain(|_, (since, _)| since.elapsed() < TRUSTED_FOR);
        }
        recent.insert(hash, (asked_at, caller.clone()));
        Ok(caller)
    }

    fn lock(&self) -> MutexGuard<'_, ByHash> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
