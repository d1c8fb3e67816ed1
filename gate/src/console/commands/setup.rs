//! The commands that set the database up, and stop it.

use anyhow::{Context, bail, ensure};
use mcp_gate_base::program;

use super::database::{open, owner, set_up};
use super::{Console, print};
use crate::access::people;
use crate::db::embedded;

pub async fn migrate(console: &Console) -> anyhow::Result<()> {
    let (mut owner, runtime_url) = owner(console).await?;
    owner.migrate(&console.app.schema, runtime_url.as_deref()).await?;
    drop(owner);
    console.extension.after_migrating(console).await?;
    print("The schema is up to date.")
}

pub async fn setup(console: &Console) -> anyhow::Result<()> {
    let (owner, runtime_url) = owner(console).await?;
    set_up(console, owner, &runtime_url.context("set DATABASE_URL too: it names the role to serve with")?).await?;
    console.extension.after_migrating(console).await?;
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
    pub async fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {
            Self::Create { slug } => match owner(console).await?.0.create_tenant(&slug).await? {
                Some(_) => print(format_args!("Created the tenant {slug}.")),
                None => bail!("the tenant {slug} exists already"),
            },
            Self::List => {
                people::tenants(&open(console).await?).await?.iter().try_for_each(|tenant| print(&tenant.slug))
            }
        }
    }
}

#[derive(clap::Subcommand)]
pub enum DbCommand {
    /// Stop the embedded database; the next command starts it again, as does a running server that needs it
    Stop,
    /// Copy the embedded database to a new folder, which is safe while servers run
    Backup { folder: std::path::PathBuf },
}

impl DbCommand {
    pub async fn run(self, console: &Console) -> anyhow::Result<()> {
        let data_dir = console.data_dir()?;
        match self {
            Self::Stop if embedded::stop(&data_dir).await? => print(
                "Stopped the embedded database. A command or a running server starts it again when it needs it, \
                 so copy it with `db backup FOLDER`.",
            ),
            Self::Stop => print("The embedded database was not running."),
            Self::Backup { folder } => {
                ensure!(
                    console.database_url().is_none(),
                    "DATABASE_URL is set, and this copies only the embedded database. Back yours up with pg_dump"
                );
                embedded::back_up(&data_dir, &folder).await?;
                let (folder, setting) = (folder.display(), program::setting("DATA_DIR"));
                print(format_args!("Copied the embedded database to {folder}. To use the copy, set {setting} to it."))
            }
        }
    }
}
