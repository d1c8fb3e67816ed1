//! Queries on behalf of one caller.

use std::sync::Arc;

use serde_json::Value;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Arguments, AssertSqlSafe, Decode, Execute, FromRow, PgConnection, Postgres, Row, SqlSafeStr, SqlStr, Type};

use crate::db::pool::Lease;
use crate::db::shared::Queues;
use crate::db::statement::Statement;
use crate::db::{Database, Scope};

/// An agent's `scope` in one tenant: for each of its filters, the ids or values that it admits.
pub type Within = Option<Arc<Value>>;

/// What a tool gets instead of a pool: every query through it runs under one [`Scope`].
pub struct Tx {
    database: Database,
    scope: Scope,
    within: Within,
    /// The open transaction of a write or a snapshot. A read borrows a connection for each statement instead.
    transaction: Option<Lease>,
    notes: Vec<String>,
}

impl Tx {
    pub(super) fn reading(database: Database, scope: Scope) -> Self {
        Self { database, scope, within: None, transaction: None, notes: Vec::new() }
    }

    pub(super) async fn begin(database: Database, scope: Scope, begin: &'static str) -> sqlx::Result<Self> {
        let statement = Statement::start(begin);
        let lease = statement.end(database.begin(begin).await)?;
        let mut tx = Self { database, scope, within: None, transaction: Some(lease), notes: Vec::new() };
        tx.enter().await?;
        Ok(tx)
    }

    pub fn scope(&self) -> Scope {
        self.scope
    }

    /// Continues as another caller, such as the server itself keeping its books after a customer's write.
    pub async fn switch_scope(&mut self, scope: Scope) -> sqlx::Result<()> {
        if std::mem::replace(&mut self.scope, scope) != scope && self.transaction.is_some() {
            self.enter().await?;
        }
        Ok(())
    }

    pub fn within(&self) -> Option<&Value> {
        self.within.as_deref()
    }

    /// Continues within an agent's scope, or outside any, and gives the one that held before.
    pub async fn narrow(&mut self, within: Within) -> sqlx::Result<Within> {
        if within != self.within && self.transaction.is_some() {
            self.execute(sqlx::query("SELECT narrow_to($1)").bind(within.as_deref())).await?;
        }
        Ok(std::mem::replace(&mut self.within, within))
    }

    /// Tells the caller, in the result's `argument_note`, how a look-up read an argument that had several meanings.
    pub fn note(&mut self, sentence: String) {
        if !self.notes.contains(&sentence) {
            self.notes.push(sentence);
        }
    }

    /// The first few notes as one text. It forgets them all.
    pub(crate) fn take_notes(&mut self) -> Option<String> {
        const MOST_SHOWN: usize = 3;
        let mut notes = std::mem::take(&mut self.notes);
        if notes.len() > MOST_SHOWN {
            let others = notes.split_off(MOST_SHOWN).len();
            notes.push(format!("The like holds for {others} more."));
        }
        (!notes.is_empty()).then(|| notes.join(" "))
    }

    /// For when a rollback is about to end the scope, and no statement can run before it.
    pub(crate) fn forget_within(&mut self) {
        self.within = None;
    }

    async fn enter(&mut self) -> sqlx::Result<()> {
        let enter = sqlx::query("SELECT enter($1, $2, false)").bind(self.scope.tenant).bind(self.scope.customer);
        self.execute(enter).await.map(drop)
    }

    /// Every row of a query.
    pub async fn rows<'q, T>(&mut self, query: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        self.fetch(into_parts(query)?).await?.iter().map(T::from_row).collect()
    }

    pub(super) async fn raw_rows<'q>(&mut self, query: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<Vec<PgRow>> {
        self.fetch(into_parts(query)?).await
    }

    /// Where this can share a statement with others who see the very same rows: only as a whole team's plain read.
    pub(super) fn queues(&self) -> Option<&Queues> {
        let sees_all = self.scope.customer.is_none() && self.within.is_none();
        (sees_all && self.transaction.is_none()).then_some(&self.database.queues)
    }

    /// The first row of a query, if it has one.
    pub async fn row<'q, T>(&mut self, query: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<Option<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        self.fetch(into_parts(query)?).await?.first().map(T::from_row).transpose()
    }

    /// The first column of every row.
    pub async fn values<'q, T>(&mut self, query: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<Vec<T>>
    where
        T: for<'r> Decode<'r, Postgres> + Type<Postgres>,
    {
        self.fetch(into_parts(query)?).await?.iter().map(|row| row.try_get(0)).collect()
    }

    /// The first column of the first row, which must exist.
    pub async fn value<'q, T>(&mut self, query: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<T>
    where
        T: for<'r> Decode<'r, Postgres> + Type<Postgres>,
    {
        self.fetch(into_parts(query)?).await?.first().ok_or(sqlx::Error::RowNotFound)?.try_get(0)
    }

    /// Runs a statement of a write, and says how many rows it changed.
    pub async fn execute<'q>(&mut self, query: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<u64> {
        let (sql, arguments) = into_parts(query)?;
        let (connection, statement) = (self.connection()?, Statement::start(sql.as_str()));
        Ok(statement.end(sqlx::query_with(sql, arguments).execute(connection).await)?.rows_affected())
    }

    /// The open transaction's connection, for COPY or to stream rows.
    pub fn connection(&mut self) -> sqlx::Result<&mut PgConnection> {
        match &mut self.transaction {
            Some(lease) => Ok(&mut lease.connection),
            None => Err(sqlx::Error::InvalidArgument("a read cannot change data".into())),
        }
    }

    pub async fn commit(self) -> sqlx::Result<()> {
        if self.transaction.is_none() {
            return Ok(());
        }
        self.database.clone().commit_and_announce(self.scope.tenant, |commit| self.end(commit.into_sql_str())).await
    }

    /// Commits, and then runs `sql` in the same scope as a transaction of its own. Both go in one message, so the
    /// second follows even if this process is killed. An error does not say which of the two failed.
    pub async fn commit_then(self, sql: &'static str) -> sqlx::Result<()> {
        let (tenant, customer) = (self.scope.tenant, self.scope.customer.map_or("NULL".into(), |id| id.to_string()));
        let both = |commit| AssertSqlSafe(format!("{commit}; SELECT enter({tenant}, {customer}, false); {sql}"));
        self.database.clone().commit_and_announce(tenant, |commit| self.end(both(commit).into_sql_str())).await
    }

    /// Dropping a write rolls it back too, but costs its connection.
    pub async fn rollback(self) -> sqlx::Result<()> {
        self.end("ROLLBACK".into_sql_str()).await
    }

    async fn end(self, sql: SqlStr) -> sqlx::Result<()> {
        if let Some(mut lease) = self.transaction {
            let statement = Statement::start(sql.as_str());
            statement.end(sqlx::Executor::execute(&mut lease.connection, sql).await)?;
            lease.idle = true;
        }
        Ok(())
    }

    async fn fetch(&mut self, (sql, arguments): (SqlStr, PgArguments)) -> sqlx::Result<Vec<PgRow>> {
        let statement = Statement::start(sql.as_str());
        if let Some(lease) = &mut self.transaction {
            return statement.end(sqlx::query_with(sql, arguments).fetch_all(&mut lease.connection).await);
        }
        let (sql, arguments) = scoped_read(&sql, arguments, self.scope, self.within())?;
        statement.end(self.database.run_read(&sql, &arguments).await)
    }
}

/// Makes one statement that enters a scope, turns read-only and then runs `sql`: one round trip,
/// where BEGIN, SET, the query and COMMIT take four.
///
/// LATERAL orders the two halves, since the query cannot start before `entered` is known, and
/// OFFSET 0 stops the planner from merging them. Were the order ever wrong, no row would match.
fn scoped_read(
    sql: &SqlStr,
    mut arguments: PgArguments,
    scope: Scope,
    within: Option<&Value>,
) -> sqlx::Result<(SqlStr, PgArguments)> {
    arguments.add(scope.tenant).map_err(sqlx::Error::Encode)?;
    arguments.add(scope.customer).map_err(sqlx::Error::Encode)?;
    let (tenant, customer, sql) = (arguments.len() - 1, arguments.len(), sql.as_str());
    let enter = match within {
        None => format!("enter(${tenant}, ${customer}, true)"),
        Some(within) => {
            arguments.add(within).map_err(sqlx::Error::Encode)?;
            format!("read_within(${tenant}, ${customer}, ${})", arguments.len())
        }
    };
    let scoped = format!(
        "SELECT scoped.* FROM {enter} entered, LATERAL (SELECT * FROM (\n{sql}\n) query WHERE entered OFFSET 0) scoped"
    );
    Ok((AssertSqlSafe(Arc::new(scoped)).into_sql_str(), arguments))
}

pub(super) fn into_parts<'q>(mut query: impl Execute<'q, Postgres>) -> sqlx::Result<(SqlStr, PgArguments)> {
    let arguments = query.take_arguments().map_err(sqlx::Error::Encode)?.unwrap_or_default();
    Ok((query.sql(), arguments))
}
