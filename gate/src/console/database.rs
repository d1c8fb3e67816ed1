//! Reaching the database and a tenant in it.

use anyhow::{Context, bail};

use super::Console;
use crate::access::people;
use crate::db::{Database, Owner, embedded};
use mcp_gate_base::program;

pub const DEMO_TENANT: &str = "demo";
pub(super) const OWNER_URL_ALONE: &str =
    "DATABASE_OWNER_URL is set without DATABASE_URL. Set both for your own PostgreSQL, or neither";

/// Written into the embedded database's folder once its first set-up has finished.
const SET_UP_MARK: &str = "set-up";

/// The database as the restricted role. The embedded one is started, migrated and seeded as needed.
pub async fn open(console: &Console) -> anyhow::Result<Database> {
    let schema = &console.app.schema;
    if let Some(url) = console.database_url() {
        return Database::connect_to(schema, url).await;
    }
    if console.database_owner_url().is_some() {
        bail!(OWNER_URL_ALONE);
    }
    let folder = console.data_dir()?;
    let urls = embedded::start(&folder).await?;
    let mark = folder.join(SET_UP_MARK);
    let connect = || Database::connect_to_embedded(schema, &urls.runtime, &folder);
    if mark.exists()
        && let Ok(database) = connect().await
    {
        return Ok(database);
    }
    set_up(console, Owner::connect(&urls.owner).await?, &urls.runtime).await?;
    std::fs::write(&mark, "").with_context(|| format!("cannot write {}", mark.display()))?;
    connect().await
}

/// A connection as the owner, and the runtime URL that goes with it.
pub async fn owner(console: &Console) -> anyhow::Result<(Owner, Option<String>)> {
    if let Some(url) = console.database_owner_url().or(console.database_url()) {
        return Ok((Owner::connect(url).await?, console.database_url().map(str::to_owned)));
    }
    open(console).await?;
    let urls = embedded::start(&console.data_dir()?).await?;
    Ok((Owner::connect(&urls.owner).await?, Some(urls.runtime)))
}

/// Safe to repeat, and to run from several processes at once: `migrate` holds a lock until `owner` is dropped.
pub async fn set_up(console: &Console, mut owner: Owner, runtime_url: &str) -> anyhow::Result<()> {
    owner.migrate(&console.app.schema, Some(runtime_url)).await?;
    owner.create_tenant(DEMO_TENANT).await?;
    let database = Database::connect_to(&console.app.schema, runtime_url).await?;
    console.seed(&database, tenant_id(&database, Some(DEMO_TENANT)).await?).await
}

/// The tenant of this slug. With none given, `demo`, but only while no other could be meant.
pub async fn tenant_id(database: &Database, slug: Option<&str>) -> anyhow::Result<i64> {
    let (name, tenants) = (program::name(), people::tenants(database).await?);
    let slugs = tenants.iter().map(|tenant| tenant.slug.as_str()).collect::<Vec<_>>().join(", ");
    match (slug, &tenants[..]) {
        (Some(slug), _) => match tenants.iter().find(|tenant| tenant.slug.eq_ignore_ascii_case(slug.trim())) {
            Some(tenant) => Ok(tenant.id),
            None => {
                bail!("there is no tenant {slug:?} (there are: {slugs}). `{name} tenant create SLUG` makes one")
            }
        },
        (None, [only]) if only.slug == DEMO_TENANT => Ok(only.id),
        (None, []) => bail!("there is no tenant yet. Run `{name} setup` or `{name} tenant create SLUG`"),
        (None, _) => bail!("say which tenant with --tenant. There are: {slugs}"),
    }
}
