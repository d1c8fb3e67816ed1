//! What only the schema's owner may do.

use anyhow::{Context, bail};
use mcp_gate_base::program;
use sqlx::{ConnectOptions, Executor, PgConnection};

use crate::db::connection::Endpoint;
use crate::db::{Schema, migrate, role_name, runtime_role, strangers};

/// The oldest PostgreSQL that has everything the migrations use.
const OLDEST_POSTGRES: u32 = 150_000;

/// A connection as the schema's owner. Nothing that serves requests holds one.
pub struct Owner {
    connection: PgConnection,
    /// As the URL has it.
    user: String,
}

impl Owner {
    pub async fn connect(url: &str) -> anyhow::Result<Self> {
        let endpoint = Endpoint::new("DATABASE_OWNER_URL", url)?;
        let mut connection = endpoint.options.connect().await.context("cannot connect as the schema's owner")?;
        if endpoint.is_behind_pooler(&mut connection).await? {
            bail!(
                "DATABASE_OWNER_URL goes through a pooler such as PgBouncer, where the lock that keeps migrations \
                 apart does not hold. Point it at PostgreSQL itself; DATABASE_URL can stay on the pooler. \
                 If each connection keeps a session of its own, as in a pooler's session mode, set {}=direct",
                endpoint.pooling_setting
            );
        }
        if connection.server_version_num().is_some_and(|version| version < OLDEST_POSTGRES) {
            bail!("{} needs PostgreSQL 15 or later", program::name());
        }
        let settings = "SET search_path = public; SET client_min_messages = warning; SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY'";
        connection.execute(settings).await?;
        Ok(Self { connection, user: endpoint.options.get_username().to_owned() })
    }

    /// Waits until no other process is setting this database up. Held until `self` is dropped.
    pub async fn lock(&mut self) -> sqlx::Result<()> {
        let lock = sqlx::query("SELECT pg_advisory_lock(hashtext($1 || ' setup'))").bind(program::name());
        lock.execute(&mut self.connection).await.map(drop)
    }

    /// Brings the schema up to date, then creates the role of `runtime_url`, grants it its privileges, and takes away
    /// those of strangers.
    pub async fn migrate(&mut self, schema: &Schema, runtime_url: Option<&str>) -> anyhow::Result<()> {
        self.lock().await?;
        let set_up = self.set_up(schema, runtime_url).await;
        // Also after a failure, since the migrations before it stay.
        set_up.and(strangers::shut_out(&mut self.connection).await)
    }

    async fn set_up(&mut self, schema: &Schema, runtime_url: Option<&str>) -> anyhow::Result<()> {
        migrate::run(&mut self.connection, schema).await?;
        let Some(runtime_url) = runtime_url else {
            tracing::warn!("DATABASE_URL is not set, so no role was set up to serve with");
            return Ok(());
        };
        let runtime = Endpoint::new("DATABASE_URL", runtime_url)?;
        let role = role_name::of(&runtime, &mut self.connection, &self.user).await?;
        if !runtime_role::provision(&mut self.connection, &role, &runtime).await? {
            tracing::warn!("{}", runtime_role::too_powerful(&role));
        }
        Ok(())
    }

    /// Adds an optional part to a migrated schema. The next [`Self::migrate`] grants what `script` has made.
    pub async fn extend_schema(&mut self, script: &'static str) -> sqlx::Result<()> {
        self.lock().await?;
        migrate::extend(&mut self.connection, script).await
    }

    pub fn connection(&mut self) -> &mut PgConnection {
        &mut self.connection
    }

    /// Creates an empty tenant. Returns its id, or `None` if the slug is taken.
    pub async fn create_tenant(&mut self, slug: &str) -> anyhow::Result<Option<i64>> {
        let created = sqlx::query_scalar("INSERT INTO tenants (slug) VALUES ($1) ON CONFLICT DO NOTHING RETURNING id")
            .bind(slug)
            .fetch_optional(&mut self.connection)
            .await;
        match created {
            Err(sqlx::Error::Database(error)) if error.is_check_violation() => {
                bail!("{slug:?} is not a slug: use up to 63 lower-case letters, digits, `-` and `_`")
            }
            created => {
                created.with_context(|| format!("cannot create the tenant (has `{} migrate` run?)", program::name()))
            }
        }
    }
}
