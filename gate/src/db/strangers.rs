//! Keeps every role but ours from our objects. A host's default privileges, such as Supabase's, open each new one to
//! roles of its own, and any role that can run our functions or read our tables can enter any tenant.

use anyhow::{Context, ensure};
use mcp_gate_base::program;
use sqlx::{AssertSqlSafe, Executor, PgConnection, query, query_as};

use super::Database;

const HOW_TO_ALLOW: &str = "CALL allow_role('its name', 'the reason')";

pub(super) async fn shut_out(owner: &mut PgConnection) -> anyhow::Result<()> {
    let find = "SELECT stranger, string_agg(format('REVOKE ALL ON %s FROM %s CASCADE', object, stranger), ';')
                FROM strangers_grants() GROUP BY 1 ORDER BY 1";
    for (stranger, revoke) in query_as::<_, (String, String)>(find).fetch_all(&mut *owner).await? {
        owner.execute(AssertSqlSafe(revoke)).await.with_context(|| format!("cannot revoke what {stranger} holds"))?;
        // PostgreSQL itself opens every new function to PUBLIC.
        if stranger != "PUBLIC" {
            tracing::warn!(
                "the role {stranger} has lost its privileges on our tables and functions. \
                 If it should see every tenant, {HOW_TO_ALLOW} and grant them again"
            );
        }
    }
    Ok(())
}

impl Database {
    pub(super) async fn verify_no_strangers(&self) -> anyhow::Result<()> {
        let find = query("SELECT stranger, min(object), count(*) - 1 FROM strangers_grants() GROUP BY 1 ORDER BY 1");
        let found = self.outside_tenants::<(String, String, i64)>(find).await;
        let found = found.with_context(|| format!("cannot check the privileges: run `{} migrate`", program::name()))?;
        let describe = |(stranger, object, others): &(String, String, i64)| match others {
            0 => format!("\n- {stranger}, on `{object}`"),
            _ => format!("\n- {stranger}, on `{object}` and {others} more"),
        };
        ensure!(
            found.is_empty(),
            "roles that are not ours have privileges on our tables or functions, and so could enter any tenant:{}\n\
             Run `{} migrate`, which revokes them. For a role that should keep them, {HOW_TO_ALLOW}",
            found.iter().map(describe).collect::<String>(),
            program::name(),
        );
        Ok(())
    }
}
