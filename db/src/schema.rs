//! Whether the database is one that this binary can serve from.

use anyhow::{Context, ensure};
use sqlx::migrate::MigrateError;
use sqlx::{PgConnection, query};

use crate::{Database, MIGRATIONS};

const NEWER: &str = "the database's schema is newer than this binary: upgrade tickets-mcp";
const OLDER: &str = "the database's schema is older than this binary: run `tickets-mcp migrate`";

/// Applies the missing migrations, unless a later release has added its own.
pub(crate) async fn migrate(owner: &mut PgConnection) -> anyhow::Result<()> {
    match MIGRATIONS.run(owner).await {
        Err(MigrateError::VersionMissing(_)) => anyhow::bail!(NEWER),
        migrated => migrated.context("cannot migrate the database"),
    }
}

/// Refuses any set of applied migrations but this binary's own.
fn compare(applied: &[i64]) -> Result<(), &'static str> {
    if !applied.iter().all(|version| MIGRATIONS.version_exists(*version)) {
        return Err(NEWER);
    }
    if applied.len() < MIGRATIONS.iter().len() { Err(OLDER) } else { Ok(()) }
}

impl Database {
    pub(crate) async fn verify_schema(&self) -> anyhow::Result<()> {
        let applied = self.outside_tenants::<(i64,)>(query("SELECT version FROM _sqlx_migrations")).await;
        let applied = applied.context("the database is not set up for this role: run `tickets-mcp migrate`")?;
        compare(&Vec::from_iter(applied.into_iter().map(|(version,)| version))).map_err(anyhow::Error::msg)?;
        self.verify_tables().await
    }

    /// A migration that forgets a line would otherwise work: without row security a table is open to
    /// every tenant, and without the audit triggers its changes are hidden from approvers.
    async fn verify_tables(&self) -> anyhow::Result<()> {
        let tables = query(
            "SELECT relname::text, relrowsecurity AND relforcerowsecurity,
                    relname = 'audit_logs'
                        OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = t.oid AND attname = 'deleted_at')
                        OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgname = 'audit_updated')
             FROM pg_class t JOIN pg_attribute ON attrelid = t.oid AND attname = 'tenant_id'
             WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p')
               AND has_table_privilege(t.oid, 'SELECT')",
        );
        for (table, is_secured, is_audited_if_an_entity) in self.outside_tenants::<(String, bool, bool)>(tables).await?
        {
            ensure!(
                is_secured,
                "the table `{table}` has no row security: call secure_table() for it in a new migration"
            );
            ensure!(
                is_audited_if_an_entity,
                "the table `{table}` has no audit: call audit_table() for it in a new migration"
            );
        }
        Ok(())
    }

    /// Why calls cannot be served now, in words that anyone may read.
    pub async fn readiness(&self) -> Result<(), &'static str> {
        let ask = query("SELECT pg_is_in_recovery(), ARRAY(SELECT version FROM _sqlx_migrations)");
        match self.outside_tenants::<(bool, Vec<i64>)>(ask).await.as_deref() {
            Ok([(false, applied)]) => compare(applied),
            Ok(_) => Err("the database is a standby, which takes no writes"),
            Err(_) => Err("the database does not answer"),
        }
    }
}
