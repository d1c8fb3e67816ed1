//! Reaching the database and a tenant in it.

use anyhow::{Context, bail};
use tickets_db::{Database, Owner, embedded};

use super::Settings;
use crate::access::people;
use crate::seed;

pub const DEMO_TENANT: &str = "demo";

/// Written into the embedded database's folder once its first set-up has finished.
const SET_UP_MARK: &str = "set-up";

/// The database as the restricted role. The embedded one is started, migrated and seeded as needed.
pub async fn open(settings: &Settings) -> anyhow::Result<Database> {
    if let Some(url) = settings.database_url() {
        return Database::connect(url).await;
    }
    if settings.database_owner_url().is_some() {
        bail!("DATABASE_OWNER_URL is set without DATABASE_URL. Set both for your own PostgreSQL, or neither");
    }
    let folder = settings.data_dir()?;
    let urls = embedded::start(&folder).await?;
    let mark = folder.join(SET_UP_MARK);
    if mark.exists()
        && let Ok(database) = Database::connect(&urls.runtime).await
    {
        return Ok(database);
    }
    let database = set_up(Owner::connect(&urls.owner).await?, &urls.runtime).await?;
    std::fs::write(&mark, "").with_context(|| format!("cannot write {}", mark.display()))?;
    Ok(database)
}

/// A connection as the owner, and the runtime URL that goes with it.
pub async fn owner(settings: &Settings) -> anyhow::Result<(Owner, Option<String>)> {
    if let Some(url) = settings.database_owner_url().or(settings.database_url()) {
        return Ok((Owner::connect(url).await?, settings.database_url().map(str::to_owned)));
    }
    open(settings).await?;
    let urls = embedded::start(&settings.data_dir()?).await?;
    Ok((Owner::connect(&urls.owner).await?, Some(urls.runtime)))
}

/// Safe to repeat, and to run from several processes at once: `migrate` holds a lock until `owner` is dropped.
pub async fn set_up(mut owner: Owner, runtime_url: &str) -> anyhow::Result<Database> {
    owner.migrate(Some(runtime_url)).await?;
    owner.create_tenant(DEMO_TENANT).await?;
    let database = Database::connect(runtime_url).await?;
    seed::demo(&database, tenant_id(&database, Some(DEMO_TENANT)).await?).await?;
    Ok(database)
}

/// If semantic search is on, the embedded database gets its table on first use, and any other must have it.
pub async fn prepare_semantic_search(settings: &Settings, database: &Database) -> anyhow::Result<()> {
    if !settings.semantic.is_on() || database.has_semantic_search().await? {
        return Ok(());
    }
    if settings.database_url().is_some() {
        bail!(
            "the database is not set up for semantic search, which needs the pgvector extension: \
             run `tickets-mcp migrate` with TICKETS_EMBEDDING_URL set"
        );
    }
    add_semantic_search(settings).await
}

pub async fn add_semantic_search(settings: &Settings) -> anyhow::Result<()> {
    if settings.semantic.is_on() {
        let (mut owner, runtime_url) = owner(settings).await?;
        owner.add_semantic_search(runtime_url.as_deref()).await?;
    }
    Ok(())
}

/// The tenant of this slug. With none given, `demo`, but only while no other could be meant.
pub async fn tenant_id(database: &Database, slug: Option<&str>) -> anyhow::Result<i64> {
    let tenants = people::tenants(database).await?;
    let slugs = tenants.iter().map(|tenant| tenant.slug.as_str()).collect::<Vec<_>>().join(", ");
    match (slug, &tenants[..]) {
        (Some(slug), _) => match tenants.iter().find(|tenant| tenant.slug.eq_ignore_ascii_case(slug.trim())) {
            Some(tenant) => Ok(tenant.id),
            None => {
                bail!("there is no tenant {slug:?} (there are: {slugs}). `tickets-mcp tenant create SLUG` makes one")
            }
        },
        (None, [only]) if only.slug == DEMO_TENANT => Ok(only.id),
        (None, []) => bail!("there is no tenant yet. Run `tickets-mcp seed` or `tickets-mcp tenant create SLUG`"),
        (None, _) => bail!("say which tenant with --tenant. There are: {slugs}"),
    }
}
