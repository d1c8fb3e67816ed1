//! Company sign-in. The server is an OAuth 2.1 resource server: it checks access tokens, and issues none.

mod config;
mod email;
mod issuer;
mod key_cache;
mod rules;
mod signatures;
mod token;

use std::sync::Arc;

use rules::{Mapped, Person};
use sqlx::query;

use super::keys::hash;
use super::recent::RecentCallers;
use super::{Caller, Grant, Role, people};
use crate::db::{Database, Scope};
use crate::values::types::UserId;

pub use config::Config;

pub struct OAuth {
    pub config: Config,
    keys: Arc<key_cache::KeyCache>,
    recent: RecentCallers,
}

/// Why a token gets nothing. No reason quotes the token, so each is safe in a header and in the log.
#[derive(Debug)]
pub enum Refusal {
    /// A new token may help.
    Invalid(&'static str),
    /// A rule would match with these scopes, separated by spaces.
    NeedsScopes(String),
    /// The token is genuine, but stands for nobody here.
    Unmapped(&'static str),
    Unavailable,
}

impl From<sqlx::Error> for Refusal {
    fn from(error: sqlx::Error) -> Self {
        tracing::error!(%error, "cannot look up a token's user");
        Self::Unavailable
    }
}

/// Asks the issuer for its signing keys.
pub async fn count_keys(config: &Config) -> anyhow::Result<usize> {
    signatures::install();
    Ok(issuer::Issuer::new(&config.issuer)?.public_keys().await?.len())
}

/// Our own keys hold no dot.
pub fn is_token(secret: &str) -> bool {
    secret.contains('.')
}

impl OAuth {
    /// Does not wait for the issuer, so that API keys work while it is down.
    pub fn start(config: Config) -> anyhow::Result<Self> {
        signatures::install();
        let keys = key_cache::KeyCache::start(issuer::Issuer::new(&config.issuer)?, config.key_lifetime);
        Ok(Self { config, keys, recent: RecentCallers::default() })
    }

    /// Who `token` stands for at `path`, which is `/mcp` or a service's.
    pub async fn caller(&self, database: &Database, path: &str, token: &str) -> Result<Arc<Caller>, Refusal> {
        self.recent.get_or_find(hash(&format!("{path} {token}")), self.find(database, path, token)).await
    }

    async fn find(&self, database: &Database, path: &str, token: &str) -> Result<Caller, Refusal> {
        let claims = token::verify(token, &self.keys, &self.config.issuer, &self.config.audiences(path)).await?;
        let Mapped { tenant, person, role, agent } = self.config.rules.map(&claims)?;
        // One answer for a missing tenant and a missing user, so that it reveals no tenant's name.
        let nobody = || Refusal::Unmapped("The token names no active user of its tenant.");
        let tenant = people::tenants(database).await?.into_iter().find(|known| known.slug == tenant);
        let tenant = tenant.ok_or_else(nobody)?.id;
        let mut tx = database.read(Scope::team(tenant));
        let user: Option<(UserId, Role)> = match person {
            Person::Email(email) => people::find_user(&mut tx, &email).await?,
            Person::Id(id) => {
                let find =
                    "SELECT id, role FROM users WHERE id = $1 AND service IS NULL AND active AND deleted_at IS NULL";
                tx.row(query(find).bind(id)).await?
            }
        };
        let (user, own_role) = user.ok_or_else(nobody)?;
        let role = role.shared_with(own_role);
        let role = role.ok_or(Refusal::Unmapped("The rule's role and the user's own have nothing in common."))?;
        let tools = Grant::Agent(agent.to_owned());
        Ok(Caller { tenant, user, role, tools, key: None, oauth_client: Some(claims.client()) })
    }
}
