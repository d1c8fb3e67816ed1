//! The runtime role's connections.
//!
//! sqlx's own pool pings each connection as it comes back, which doubles the round trips of a read.
//! Here a connection is reused if its last user left it idle, and closed otherwise.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use deadpool::Runtime;
use deadpool::managed::{Object, Pool, PoolError};
use mcp_gate_base::program;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Execute, Executor, FromRow, Postgres, SqlStr};

use crate::db::activity::Activity;
use crate::db::connection::{CONNECTION_WAIT, Connector, Endpoint, is_disconnect};
use crate::db::replica::Replica;
use crate::db::shared::Queues;
use crate::db::statement::Statement;
use crate::db::{Schema, Tx, runtime_role};

const MAX_CONNECTIONS: usize = 16;

/// Whose rows a transaction may see. Row security enforces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    pub tenant: i64,
    /// Set when a customer is asking: only their own records, and only the public parts.
    pub customer: Option<i64>,
}

impl Scope {
    /// Everything in one tenant, as its own team sees it.
    pub fn team(tenant: i64) -> Self {
        Self { tenant, customer: None }
    }

    pub fn as_team(self) -> Self {
        Self::team(self.tenant)
    }
}

/// The database, as a role that row security applies to.
#[derive(Clone)]
pub struct Database {
    pool: Pool<Connector>,
    replica: Option<Arc<Replica>>,
    pub(super) queues: Arc<Queues>,
    pub(super) schema: Schema,
    pub(super) activity: Arc<Activity>,
    pub(super) announces_writes: bool,
}

impl Database {
    /// Connects, and refuses a role that could get around row security, a schema of another version, or one with a gap.
    pub async fn connect_to(schema: &Schema, url: &str) -> anyhow::Result<Self> {
        Self::unchecked(schema, "DATABASE_URL", url, None)?.checked().await
    }

    /// The same for the embedded database in `data_dir`, which it starts again whenever it needs it.
    pub async fn connect_to_embedded(schema: &Schema, url: &str, data_dir: &Path) -> anyhow::Result<Self> {
        Self::unchecked(schema, "DATABASE_URL", url, Some(data_dir))?.checked().await
    }

    async fn checked(self) -> anyhow::Result<Self> {
        self.lease().await.with_context(|| {
            let program = program::name();
            format!("cannot connect with DATABASE_URL (if its role does not exist yet, `{program} migrate` creates it)")
        })?;
        self.verify_role("DATABASE_URL").await?;
        self.verify_schema().await?;
        Ok(self)
    }

    /// The same database, whose [`Self::read`] goes to the streaming replica at `url` while that keeps up.
    pub async fn with_replica(&self, url: &str) -> anyhow::Result<Self> {
        Ok(Self { replica: Some(Replica::watch(self.clone(), url).await?), queues: Arc::default(), ..self.clone() })
    }

    /// Fails unless `url` is a replica that [`Self::with_replica`] would use now.
    pub async fn try_replica(&self, url: &str) -> anyhow::Result<()> {
        Replica::new(self, url)?.verify(self).await
    }

    pub(super) fn unchecked(
        schema: &Schema,
        setting: &str,
        url: &str,
        embedded: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let pool =
            Pool::builder(Connector { endpoint: Endpoint::new(setting, url)?, embedded: embedded.map(Into::into) })
                .max_size(MAX_CONNECTIONS)
                .wait_timeout(Some(CONNECTION_WAIT))
                .create_timeout(Some(CONNECTION_WAIT))
                .runtime(Runtime::Tokio1)
                .build()?;
        Ok(Self {
            pool,
            replica: None,
            queues: Arc::default(),
            schema: *schema,
            activity: Arc::default(),
            announces_writes: true,
        })
    }

    pub(super) async fn verify_role(&self, setting: &str) -> anyhow::Result<()> {
        let mut lease = self.begin("BEGIN").await?;
        runtime_role::verify(&mut lease.connection, setting).await?;
        lease.connection.execute("ROLLBACK").await?;
        lease.idle = true;
        Ok(())
    }

    /// Starts a read. PostgreSQL refuses any write made through it.
    pub fn read(&self, scope: Scope) -> Tx {
        Tx::reading(self.clone(), scope)
    }

    /// Starts a write, which is rolled back unless [`Tx::commit`] is called.
    pub async fn write(&self, scope: Scope) -> sqlx::Result<Tx> {
        Tx::begin(self.clone(), scope, "BEGIN").await
    }

    /// Starts a read whose statements all see the same moment. End it with [`Tx::rollback`].
    pub async fn snapshot(&self, scope: Scope) -> sqlx::Result<Tx> {
        Tx::begin(self.clone(), scope, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY").await
    }

    /// Runs a query outside any tenant, where every table looks empty. It is for the few
    /// SECURITY DEFINER functions that find out which tenant is meant.
    pub async fn outside_tenants<'q, T>(&self, query: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        let (sql, arguments) = crate::db::tx::into_parts(query)?;
        let statement = Statement::start(sql.as_str());
        statement.end(self.run_alone(&sql, &arguments).await)?.iter().map(T::from_row).collect()
    }

    /// Runs one statement of a read.
    pub(super) async fn run_read(&self, sql: &SqlStr, arguments: &PgArguments) -> sqlx::Result<Vec<PgRow>> {
        if let Some(replica) = &self.replica
            && let Some(result) = Box::pin(replica.read(sql, arguments)).await
        {
            return result;
        }
        self.run_alone(sql, arguments).await
    }

    /// Runs a statement that is safe to repeat, moving on from connections that died in the pool.
    pub(super) async fn run_alone(&self, sql: &SqlStr, arguments: &PgArguments) -> sqlx::Result<Vec<PgRow>> {
        loop {
            let mut lease = self.lease().await?;
            lease.idle = false;
            let result = lease.run_alone(sql.clone(), arguments.clone()).await;
            lease.idle = result.is_ok();
            if !result.as_ref().is_err_and(|error| lease.died_in_pool(error)) {
                return result;
            }
        }
    }

    /// Opens a transaction, moving on likewise. The connection comes back marked busy.
    pub(super) async fn begin(&self, begin: &'static str) -> sqlx::Result<Lease> {
        loop {
            let mut lease = self.lease().await?;
            lease.idle = false;
            match lease.connection.execute(begin).await {
                Err(error) if lease.died_in_pool(&error) => {}
                result => return result.map(|_| lease),
            }
        }
    }

    pub fn pool_use(&self) -> PoolUse {
        let status = self.pool.status();
        PoolUse { most: status.max_size, busy: status.size - status.available, waiting: status.waiting }
    }

    pub async fn is_behind_pooler(&self) -> sqlx::Result<bool> {
        Ok(self.lease().await?.behind_pooler)
    }

    pub(super) fn connector(&self) -> &Connector {
        self.pool.manager()
    }

    async fn lease(&self) -> sqlx::Result<Lease> {
        self.activity.note_use();
        match self.pool.get().await {
            Ok(object) => Ok(Lease(Some(object))),
            Err(PoolError::Backend(error)) => Err(error),
            Err(_) => Err(sqlx::Error::PoolTimedOut),
        }
    }
}

/// How many of the pool's connections are in use.
pub struct PoolUse {
    pub most: usize,
    pub busy: usize,
    /// Queries that wait for a connection.
    pub waiting: usize,
}

/// A connection on loan. Dropped while busy, it is closed, so a cancelled call leaves nothing behind.
pub(super) struct Lease(Option<Object<Connector>>);

impl Lease {
    fn died_in_pool(&self, error: &sqlx::Error) -> bool {
        Object::metrics(self).recycle_count > 0 && is_disconnect(error)
    }
}

impl std::ops::Deref for Lease {
    type Target = Object<Connector>;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref().expect("a lease is emptied only when dropped")
    }
}

impl std::ops::DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0.as_mut().expect("a lease is emptied only when dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(busy) = self.0.take_if(|pooled| !pooled.idle) {
            drop(Object::take(busy));
        }
    }
}
