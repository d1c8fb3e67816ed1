//! `check`: validates every agent config, and says what each agent could do if its model were hijacked.

use super::operator::{one_line, tenants};
use super::{Console, database, print};
use crate::catalog::freedom::Freedom;
use crate::catalog::{Gate, design, reach};
use crate::db::{Database, Scope};
use crate::policy::rules::names;

#[derive(clap::Args)]
pub struct Check {
    /// Also warn of the names in rules and scopes that this tenant lacks [default: every tenant, if DATABASE_URL is set]
    #[arg(long, value_name = "SLUG")]
    tenant: Option<String>,
}

impl Check {
    /// Building the gate is the validation. It needs no database.
    pub async fn run(self, console: &Console) -> anyhow::Result<()> {
        let gate = console.gate()?;
        reach::describe(&gate).iter().try_for_each(print)?;
        console.oauth()?.map(print).transpose()?;
        if self.tenant.is_some() {
            self.warn_of_names(console, &gate).await?;
        } else if console.database_url().is_some()
            && let Err(error) = self.warn_of_names(console, &gate).await
        {
            print(format_args!("The names in rules and scopes were not looked up: {error:#}"))?;
        }
        require_good_design(console)?;
        print("Every operation passes the design check.")
    }

    async fn warn_of_names(&self, console: &Console, gate: &Gate) -> anyhow::Result<()> {
        if naming(gate).is_empty() && self.tenant.is_none() {
            return Ok(());
        }
        missing_names(gate, &database::open(console).await?, self.tenant.as_deref()).await?.iter().try_for_each(print)
    }
}

pub fn require_good_design(console: &Console) -> anyhow::Result<()> {
    let faults = design::faults(console.app.catalog);
    anyhow::ensure!(faults.is_empty(), "the design check failed:\n{}", faults.join("\n"));
    Ok(())
}

/// A warning for each name in a rule or a scope that the tenant lacks, or that any tenant does.
pub async fn missing_names(gate: &Gate, database: &Database, tenant: Option<&str>) -> anyhow::Result<Vec<String>> {
    let mut warnings = Vec::new();
    for tenant in tenants(database, tenant).await? {
        for (agent, freedom) in naming(gate) {
            for missing in names::missing(freedom, &mut database.read(Scope::team(tenant.id))).await? {
                warnings.push(one_line(&format!("Warning for {agent} in {}: {missing}.", tenant.slug)));
            }
        }
    }
    Ok(warnings)
}

/// The agents whose rules or scope name records.
fn naming(gate: &Gate) -> Vec<(&str, &Freedom)> {
    let freedoms = gate.agents().iter().filter_map(|(agent, _)| Some((agent, gate.freedom(agent)?)));
    freedoms.filter(|(_, freedom)| !freedom.names.is_empty()).collect()
}
