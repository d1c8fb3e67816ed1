//! Opening a connection, straight to PostgreSQL or through a pooler such as PgBouncer.
//!
//! A pooler in transaction mode may give each transaction another session. sqlx prepares a statement
//! in one exchange and runs it in the next, so between the two it could land on another caller's
//! statement. Behind a pooler, therefore, no statement is kept, and each runs inside BEGIN and COMMIT.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use deadpool::managed::{Manager, Metrics, RecycleResult};
use mcp_gate_base::program;
use sqlx::postgres::{PgArguments, PgConnectOptions, PgRow};
use sqlx::{ConnectOptions, Connection, Executor, FromRow, PgConnection, SqlStr};

use super::embedded;

pub(super) const CONNECTION_WAIT: Duration = Duration::from_secs(5);

/// What one of the URLs leads to.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub options: PgConnectOptions,
    /// The setting that says whether a pooler is in the way, such as `LIBRARY_DATABASE_OWNER_POOLING`.
    pub pooling_setting: String,
    /// `None` leaves it to a guess.
    is_pooled: Option<bool>,
    /// The database scales to zero, and is not to be kept awake or woken only to listen to it.
    pub may_sleep: bool,
}

impl Endpoint {
    /// `setting` names where `url` came from.
    pub fn new(setting: &str, url: &str) -> anyhow::Result<Self> {
        let options: PgConnectOptions = url.parse().with_context(|| format!("{setting} is not a postgres:// URL"))?;
        let name = options.get_application_name().unwrap_or(program::name()).to_owned();
        // PgBouncer refuses extra_float_digits, and PostgreSQL's default is exact already.
        let options = options.application_name(&name).extra_float_digits(None).disable_statement_logging();
        let pooling_setting = program::setting(&setting.replace("URL", "POOLING"));
        let choice = |setting: &str| std::env::var(setting).unwrap_or_default().trim().to_lowercase();
        let is_pooled = match choice(&pooling_setting).as_str() {
            "" | "auto" => None,
            "direct" => Some(false),
            "pooled" => Some(true),
            _ => bail!("{pooling_setting} is auto, direct or pooled"),
        };
        let sleep_setting = program::setting("DATABASE_SLEEPS");
        let may_sleep = match choice(&sleep_setting).as_str() {
            "" | "false" => false,
            "true" => true,
            _ => bail!("{sleep_setting} is true or false"),
        };
        Ok(Self { options, pooling_setting, is_pooled, may_sleep })
    }

    /// The guess is whether this session was opened by someone else. If we had opened it, our start-up message would be
    /// the source of its name and its encoding. A pooler applies them with SET, or gives its own. Other settings
    /// tell nothing: Neon's proxy, which pools nothing, drops them.
    pub async fn is_behind_pooler(&self, connection: &mut PgConnection) -> sqlx::Result<bool> {
        if let Some(is_pooled) = self.is_pooled {
            return Ok(is_pooled);
        }
        let ask = "SELECT bool_and(source = 'client'), current_setting('application_name') FROM pg_settings
                   WHERE name IN ('application_name', 'client_encoding')";
        let (are_from_start_up, name): (bool, String) = FromRow::from_row(&connection.fetch_one(ask).await?)?;
        // PostgreSQL cuts a long name short, and rewrites what is not ASCII.
        let is_ours =
            self.options.get_application_name().is_some_and(|ours| ours.starts_with(&name) || !ours.is_ascii());
        Ok(!(are_from_start_up && is_ours))
    }

    /// A connection outside the pool, for a question or two.
    pub async fn visit(&self) -> sqlx::Result<PgConnection> {
        let connected = tokio::time::timeout(CONNECTION_WAIT, self.options.connect()).await;
        connected.map_err(|_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()))?
    }
}

pub(super) fn is_disconnect(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(_) => true,
        // 57P01 to 57P05: the server shut down, crashed or ended the session. 08: a pooler lost it.
        sqlx::Error::Database(error) => {
            error.code().is_some_and(|code| code.starts_with("57P") || code.starts_with("08"))
        }
        _ => false,
    }
}

pub(super) struct Pooled {
    pub(super) connection: PgConnection,
    /// No statement is running and no transaction is open.
    pub(super) idle: bool,
    pub(super) behind_pooler: bool,
}

impl Pooled {
    /// Runs one statement as a transaction of its own.
    pub(super) async fn run_alone(&mut self, sql: SqlStr, arguments: PgArguments) -> sqlx::Result<Vec<PgRow>> {
        if self.behind_pooler {
            self.connection.execute("BEGIN").await?;
        }
        let rows = sqlx::query_with(sql, arguments).fetch_all(&mut self.connection).await?;
        if self.behind_pooler {
            self.connection.execute("COMMIT").await?;
        }
        Ok(rows)
    }
}

pub(super) struct Connector {
    pub endpoint: Endpoint,
    /// The embedded database's folder, if that is where the endpoint leads.
    pub embedded: Option<PathBuf>,
}

impl Connector {
    /// Starts the embedded database again if it has been stopped, as the next command would.
    async fn connect(&self) -> sqlx::Result<PgConnection> {
        match (self.endpoint.options.connect().await, &self.embedded) {
            (Err(error), Some(folder)) if is_disconnect(&error) => {
                let restarted = embedded::restart(folder).await;
                restarted.map_err(|cause| std::io::Error::other(format!("{cause:#}")))?;
                self.endpoint.options.connect().await
            }
            (connected, _) => connected,
        }
    }
}

impl Manager for Connector {
    type Type = Pooled;
    type Error = sqlx::Error;

    async fn create(&self) -> sqlx::Result<Pooled> {
        // Boxed, or every query's future would hold room for a whole handshake.
        Box::pin(async {
            let mut connection = self.connect().await?;
            let behind_pooler = self.endpoint.is_behind_pooler(&mut connection).await?;
            if behind_pooler {
                connection.close().await?;
                connection = self.endpoint.options.clone().statement_cache_capacity(0).connect().await?;
            }
            Ok(Pooled { connection, idle: true, behind_pooler })
        })
        .await
    }

    async fn recycle(&self, _: &mut Pooled, _: &Metrics) -> RecycleResult<sqlx::Error> {
        Ok(())
    }
}
