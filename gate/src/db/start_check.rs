//! Whether the database is one that this binary can serve from.

use anyhow::{Context, ensure};
use mcp_gate_base::program;
use sqlx::query;

use super::Database;
use super::schema::{Applied, GATE, Mismatch, Series};

/// What a relation lacks, as `gaps.sql` names it.
#[derive(sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
enum Gap {
    RunsAsOwner,
    CannotBeSecured,
    NoTenant,
    Unsecured,
    OpenPolicy,
    Truncatable,
    Unaudited,
}

impl Gap {
    fn explain(&self, relation: &str) -> String {
        let problem = match self {
            Self::RunsAsOwner => format!(
                "is a view that runs as its owner, who sees every tenant: ALTER VIEW {relation} SET (security_invoker)"
            ),
            Self::CannotBeSecured => format!(
                "is a materialized view or a foreign table, which cannot have row security: \
                 CALL limit_access('{relation}', '{{}}') if it is yours"
            ),
            Self::NoTenant => "has no tenant_id: add one, and call secure_table() and audit_table() for it".into(),
            Self::Unsecured => format!("has no row security: CALL secure_table('{relation}')"),
            Self::OpenPolicy => {
                "has a policy that lets any tenant in: make it compare tenant_id with current_tenant()".into()
            }
            Self::Truncatable => "can be emptied for all tenants at once: revoke TRUNCATE on it".into(),
            Self::Unaudited => format!(
                "has no audit, so no preview or approval would see its changes: call audit_table() for it, \
                 or CALL skip_audit('{relation}', 'the reason')"
            ),
        };
        format!("\n- `{relation}` {problem}")
    }
}

impl Database {
    pub(super) async fn verify_schema(&self) -> anyhow::Result<()> {
        for series in [self.schema.application, GATE] {
            let compared = self.compare(series).await.with_context(|| {
                format!("the database is not set up for this role: run `{} migrate`", program::name())
            })?;
            compared?;
        }
        self.verify_relations().await?;
        self.verify_no_strangers().await
    }

    /// Refuses any set of applied migrations but this binary's own.
    async fn compare(&self, series: Series) -> sqlx::Result<Result<(), Mismatch>> {
        let applied: Vec<Applied> = self.outside_tenants(query(series.list_applied())).await?;
        Ok(series.missing(&applied).and_then(|missing| if missing.is_empty() { Ok(()) } else { Err(Mismatch::Older) }))
    }

    /// A migration that forgets a line would otherwise work: without row security a table is open to
    /// every tenant, and without the audit triggers its changes are hidden from approvers.
    async fn verify_relations(&self) -> anyhow::Result<()> {
        let gaps: Vec<(String, Gap)> = self.outside_tenants(query(include_str!("gaps.sql"))).await?;
        ensure!(
            gaps.is_empty(),
            "DATABASE_URL's role can reach relations that are not secured and audited:{}\n\
             Mend each in a new migration, and run `{} migrate`. For one that is not yours, revoke what this role \
             or PUBLIC was granted. If one is safe as it is, CALL exempt_relation('its name', 'the reason')",
            gaps.iter().map(|(relation, gap)| gap.explain(relation)).collect::<String>(),
            program::name(),
        );
        Ok(())
    }

    /// Why calls cannot be served now, in words that anyone may read.
    pub async fn readiness(&self) -> Result<(), &'static str> {
        const SILENT: &str = "the database does not answer";
        let standby = self.outside_tenants::<()>(query("SELECT WHERE pg_is_in_recovery()")).await;
        if !standby.map_err(|_| SILENT)?.is_empty() {
            return Err("the database is a standby, which takes no writes");
        }
        for series in [self.schema.application, GATE] {
            self.compare(series).await.map_err(|_| SILENT)?.map_err(|mismatch| mismatch.summary())?;
        }
        Ok(())
    }
}
