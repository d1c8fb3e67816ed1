//! The runtime role's connections.
//!
//! sqlx's own pool pings each connection as it comes back, which doubles the round trips of a read.
//! Here a connection is reused if its last user left it idle, and closed otherwise.

use std::time::Duration;

use anyhow::Context;
use deadpool::Runtime;
use deadpool::managed::{Manager, Metrics, Object, Pool, PoolError, RecycleResult};
use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::{ConnectOptions, Execute, FromRow, PgConnection, Postgres};

use crate::statement::Statement;
use crate::{Tx, runtime_role};

const MAX_CONNECTIONS: usize = 16;
const CONNECTION_WAIT: Duration = Duration::from_secs(5);

/// Whose rows a transaction may see. Row security enforces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    pub tenant: i64,
    /// Set when a customer is asking: only their own tickets, and only the public parts.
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
pub struct Database(Pool<Connector>);

impl Database {
    /// Connects, and refuses a role that could get around row security or a schema of another version.
    pub async fn connect(url: &str) -> anyhow::Result<Self> {
        let options: PgConnectOptions = url.parse().context("DATABASE_URL is not a postgres:// URL")?;
        let pool = Pool::builder(Connector(options.disable_statement_logging()))
            .max_size(MAX_CONNECTIONS)
            .wait_timeout(Some(CONNECTION_WAIT))
            .create_timeout(Some(CONNECTION_WAIT))
            .runtime(Runtime::Tokio1)
            .build()?;
        let database = Self(pool);
        let mut lease = database.lease().await.context(
            "cannot connect with DATABASE_URL (if its role does not exist yet, `tickets-mcp migrate` creates it)",
        )?;
        runtime_role::verify(&mut lease.connection).await?;
        Ok(database)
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
        let (sql, arguments) = crate::tx::into_parts(query)?;
        let statement = Statement::start(sql.as_str());
        let (mut lease, rows) = statement.end(self.first_statement(sql, arguments).await)?;
        lease.idle = true;
        rows.iter().map(T::from_row).collect()
    }

    /// Runs a statement that is safe to repeat, moving on from connections that died in the pool.
    /// The connection comes back marked busy.
    pub(crate) async fn first_statement(
        &self,
        sql: sqlx::SqlStr,
        arguments: sqlx::postgres::PgArguments,
    ) -> sqlx::Result<(Lease, Vec<PgRow>)> {
        loop {
            let mut lease = self.lease().await?;
            let reused = Object::metrics(&lease).recycle_count > 0;
            lease.idle = false;
            match sqlx::query_with(sql.clone(), arguments.clone()).fetch_all(&mut lease.connection).await {
                Ok(rows) => return Ok((lease, rows)),
                Err(error) if reused && is_disconnect(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }

    async fn lease(&self) -> sqlx::Result<Lease> {
        match self.0.get().await {
            Ok(object) => Ok(Lease(Some(object))),
            Err(PoolError::Backend(error)) => Err(error),
            Err(_) => Err(sqlx::Error::PoolTimedOut),
        }
    }
}

fn is_disconnect(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(_) => true,
        // 57P01 to 57P05: the server shut down, crashed or ended the session.
        sqlx::Error::Database(error) => error.code().is_some_and(|code| code.starts_with("57P")),
        _ => false,
    }
}

pub(crate) struct Pooled {
    pub(crate) connection: PgConnection,
    /// No statement is running and no transaction is open.
    pub(crate) idle: bool,
}

/// A connection on loan. Dropped while busy, it is closed, so a cancelled call leaves nothing behind.
pub(crate) struct Lease(Option<Object<Connector>>);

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

pub(crate) struct Connector(PgConnectOptions);

impl Manager for Connector {
    type Type = Pooled;
    type Error = sqlx::Error;

    async fn create(&self) -> sqlx::Result<Pooled> {
        Ok(Pooled { connection: self.0.connect().await?, idle: true })
    }

    async fn recycle(&self, _: &mut Pooled, _: &Metrics) -> RecycleResult<sqlx::Error> {
        Ok(())
    }
}
