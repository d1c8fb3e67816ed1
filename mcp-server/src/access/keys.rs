//! Bearer keys. Only a key's hash is stored.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use sqlx::query;
pub use tickets_common::secrets::{hash, new_secret};
use tickets_db::{Database, Tx};

use super::{Caller, Role, Tools, delegation};
use crate::types::{Id, UserId, kind};

/// How long a key is trusted without asking the database, and so how long a revoked one lives on.
const TRUSTED_FOR: Duration = Duration::from_secs(1);

/// What every key's secret starts with, so that a scanner can spot a leaked one.
pub const PREFIX: &str = "tmk";

pub type KeyId = Id<kind::ApiKey>;

type Recent = HashMap<[u8; 32], (Instant, Arc<Caller>)>;

/// The key that a request carries.
pub fn bearer(request: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = request.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

/// Stores a new key that acts as `caller`, and returns its id and secret.
pub async fn create(tx: &mut Tx, caller: &Caller) -> sqlx::Result<(KeyId, String)> {
    let secret = new_secret(PREFIX);
    let insert = query(
        "INSERT INTO api_keys (secret_hash, user_id, role, agent, all_tools, no_approval)
         VALUES ($1, $2, $3, $4, $4 IS NULL, $5) RETURNING id",
    )
    .bind(hash(&secret))
    .bind(caller.user)
    .bind(caller.role)
    .bind(caller.tools.agent())
    .bind(caller.tools == Tools::All { no_approval: true });
    Ok((tx.value(insert).await?, secret))
}

/// Turns keys into callers. It remembers valid keys only, so guesses cannot fill its memory.
pub struct Authenticator {
    database: Database,
    recent: Mutex<Recent>,
    /// Shared out by hash. When trust in a busy key runs out, one request asks the database and the rest wait for it.
    lookups: [tokio::sync::Mutex<()>; 64],
}

#[derive(sqlx::FromRow)]
struct KeyRow {
    tenant_id: i64,
    key_id: KeyId,
    user_id: UserId,
    role: Role,
    user_role: Role,
    agent: Option<String>,
    no_approval: bool,
}

#[derive(sqlx::FromRow)]
struct DelegationRow {
    #[sqlx(flatten)]
    agents: KeyRow,
    person_id: UserId,
    person_role: Role,
}

impl Authenticator {
    pub fn new(database: Database) -> Self {
        Self { database, recent: Mutex::default(), lookups: std::array::from_fn(|_| Default::default()) }
    }

    /// Whether this key was valid when it was last looked up.
    pub fn remembers(&self, secret: &str) -> bool {
        self.recent().contains_key(&hash(secret))
    }

    fn recent(&self) -> MutexGuard<'_, Recent> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn trusted(&self, hash: &[u8; 32]) -> Option<Arc<Caller>> {
        self.recent().get(hash).filter(|(since, _)| since.elapsed() < TRUSTED_FOR).map(|(_, caller)| caller.clone())
    }

    pub async fn caller(&self, secret: &str) -> sqlx::Result<Option<Arc<Caller>>> {
        let hash = hash(secret);
        if let Some(caller) = self.trusted(&hash) {
            return Ok(Some(caller));
        }
        // A lookup that takes longer than this gives an answer too old to share.
        let lookup = self.lookups[usize::from(hash[0]) % self.lookups.len()].lock();
        let _lookup = tokio::time::timeout(TRUSTED_FOR, lookup).await;
        if let Some(caller) = self.trusted(&hash) {
            return Ok(Some(caller));
        }
        let asked_at = Instant::now();
        let caller = self.find(secret).await?.map(Arc::new);
        let mut recent = self.recent();
        // Each sign-in to a chat page brings a new key, so stale ones go before the map grows.
        if recent.len() == recent.capacity() {
            recent.retain(|_, (since, _)| since.elapsed() < TRUSTED_FOR);
        }
        match &caller {
            Some(caller) => recent.insert(hash, (asked_at, caller.clone())),
            None => recent.remove(&hash),
        };
        Ok(caller)
    }

    async fn find(&self, secret: &str) -> sqlx::Result<Option<Caller>> {
        if !delegation::is_delegated(secret) {
            let find = query("SELECT * FROM find_key($1)").bind(hash(secret));
            return Ok(self.database.outside_tenants(find).await?.pop().and_then(KeyRow::into_caller));
        }
        let find = query("SELECT * FROM find_delegation($1)").bind(hash(secret));
        let row: Option<DelegationRow> = self.database.outside_tenants(find).await?.pop();
        Ok(row.and_then(|row| delegation::acting_as(&row.agents.into_caller()?, row.person_id, row.person_role).ok()))
    }
}

impl KeyRow {
    /// A key stops working when its user no longer has its role.
    fn into_caller(self) -> Option<Caller> {
        self.user_role.covers(self.role).then(|| Caller {
            tenant: self.tenant_id,
            user: self.user_id,
            role: self.role,
            tools: self.agent.map_or(Tools::All { no_approval: self.no_approval }, Tools::Agent),
            key: Some(self.key_id),
            oauth_client: None,
        })
    }
}
