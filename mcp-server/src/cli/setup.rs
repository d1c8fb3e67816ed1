//! The commands that set the database up, and stop it.

use anyhow::{Context, bail};
use tickets_db::embedded;

use super::database::{DEMO_TENANT, add_semantic_search, open, owner, set_up, tenant_id};
use super::{Settings, print};
use crate::access::people;
use crate::seed;

pub async fn migrate(settings: &Settings) -> anyhow::Result<()> {
    let (mut owner, runtime_url) = owner(settings).await?;
    owner.migrate(runtime_url.as_deref()).await?;
    if settings.semantic.is_on() {
        owner.add_semantic_search(runtime_url.as_deref()).await?;
    }
    print("The schema is up to date.")
}

pub async fn setup(settings: &Settings) -> anyhow::Result<()> {
    let (owner, runtime_url) = owner(settings).await?;
    set_up(owner, &runtime_url.context("set DATABASE_URL too: it names the role to serve with")?).await?;
    add_semantic_search(settings).await?;
    print("The schema is up to date, and the demo tenant is there.")
}

#[derive(clap::Subcommand)]
pub enum TenantCommand {
    /// Create an empty tenant
    Create { slug: String },
    /// Print every tenant's slug
    List,
}

impl TenantCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        match self {
            Self::Create { slug } => match owner(settings).await?.0.create_tenant(&slug).await? {
                Some(_) => print(format_args!("Created the tenant {slug}.")),
                None => bail!("the tenant {slug} exists already"),
            },
            Self::List => {
                people::tenants(&open(settings).await?).await?.iter().try_for_each(|tenant| print(&tenant.slug))
            }
        }
    }
}

#[derive(clap::Args)]
pub struct Seed {
    /// Created if it is missing
    #[arg(long, default_value = DEMO_TENANT, value_name = "SLUG")]
    tenant: String,
    /// Generate this many tickets instead of the demo ones
    #[arg(long, value_name = "N")]
    tickets: Option<u64>,
}

impl Seed {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let database = open(settings).await?;
        if !people::tenants(&database).await?.iter().any(|tenant| tenant.slug == self.tenant) {
            owner(settings).await?.0.create_tenant(&self.tenant).await?;
        }
        let tenant = tenant_id(&database, Some(&self.tenant)).await?;
        let created = match self.tickets {
            Some(tickets) => seed::generated(&database, tenant, tickets).await?,
            None => seed::demo(&database, tenant).await?,
        };
        print(format_args!("Added {created} tickets to {}.", self.tenant))
    }
}

#[derive(clap::Subcommand)]
pub enum DbCommand {
    /// Stop the embedded database; the next command starts it again
    Stop,
}

impl DbCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let was_running = embedded::stop(&settings.data_dir()?).await?;
        print(if was_running { "Stopped the embedded database." } else { "The embedded database was not running." })
    }
}
