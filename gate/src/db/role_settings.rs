//! What the runtime role's sessions start with. The settings are the role's, because a pooler passes none on.

use anyhow::{Context, ensure};
use mcp_gate_base::program;
use sqlx::{AssertSqlSafe, Executor, PgConnection, query, query_scalar};

use super::Database;
use super::connection::Endpoint;

const INSUFFICIENT_PRIVILEGE: &str = "42501";

const SETTINGS: &[&str] = &[
    "statement_timeout = '10s'",
    "idle_in_transaction_session_timeout = '30s'",
    "search_path = public",
    // Compiling a query costs more than these queries take to run.
    "jit = off",
    // The default is for spinning disks. It makes PostgreSQL sort rows that an index has in order, and plan every call afresh.
    "random_page_cost = 1.1",
    // Each connection asks for these two as well, but Neon's proxy and Supabase's pooler drop that.
    "TimeZone = 'UTC'",
    "DateStyle = 'ISO, MDY'",
];

/// From PostgreSQL 16 on, an owner may alter only the roles that it made. Any role may alter its own settings.
pub(super) async fn apply(owner: &mut PgConnection, role: &str, runtime: &Endpoint) -> anyhow::Result<()> {
    let write = "SELECT string_agg(format('ALTER ROLE %I IN DATABASE %I SET %s;', $1::text, current_database(), setting), E'\\n')
                 FROM unnest($2::text[]) setting";
    let alter: String = query_scalar(write).bind(role).bind(SETTINGS).fetch_one(&mut *owner).await?;
    match owner.execute(AssertSqlSafe(alter.as_str())).await {
        Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(INSUFFICIENT_PRIVILEGE) => {}
        altered => return altered.map(drop).with_context(|| format!("cannot give `{role}` its settings")),
    }
    // A pooler keeps this session for later callers, and it has started without them.
    let set_now: String = SETTINGS.iter().map(|setting| format!("SET {setting};")).collect();
    let as_itself = async { runtime.visit().await?.execute(AssertSqlSafe(alter + &set_now)).await };
    as_itself.await.map(drop).with_context(|| {
        format!(
            "the owner may not alter the role `{role}`, and DATABASE_URL does not work, so that role cannot get its \
             settings. Correct DATABASE_URL or the role's password, then run this again"
        )
    })
}

impl Database {
    /// Serving works without them, so the start does not ask.
    pub async fn verify_role_settings(&self) -> anyhow::Result<()> {
        let ask =
            query("SELECT WHERE current_setting('statement_timeout') <> '0' AND current_setting('TimeZone') = 'UTC'");
        ensure!(
            !self.outside_tenants::<()>(ask).await?.is_empty(),
            "its sessions have no time limit, or are not in UTC: run `{} migrate`, then restart any pooler",
            program::name()
        );
        Ok(())
    }
}
