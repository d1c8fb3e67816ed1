//! The gate's series of migrations, and what it gives an application's own.

mod adoption;
mod auditing;
mod grants;
mod start_check;
mod strangers;

use mcp_gate::db::{Database, Owner, Schema};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, Executor, SqlSafeStr};

use crate::support::*;

/// An application that is not the helpdesk, with these migrations.
fn application(scripts: &[&'static str]) -> Schema {
    let numbered = scripts.iter().zip(1..).map(|(sql, version)| {
        Migration::new(version, "library".into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    Schema::new(Box::leak(Box::new(Migrator::with_migrations(numbered.collect()))))
}

async fn migrate(place: &Helpdesk, schema: &Schema) -> anyhow::Result<()> {
    Owner::connect(&place.owner_url).await?.migrate(schema, Some(&place.runtime_url)).await
}

async fn start(place: &Helpdesk, schema: &Schema) -> anyhow::Result<Database> {
    Database::connect_to(schema, &place.runtime_url).await
}

async fn as_owner(place: &Helpdesk, sql: &str) {
    place.as_owner().await.execute(AssertSqlSafe(sql)).await.unwrap();
}

/// A database as 0.1.0 left it, but for its grants.
async fn released() -> Helpdesk {
    let helpdesk = Helpdesk::unmigrated();
    as_owner(&helpdesk, include_str!("../../fixtures/releases/0.1.0.sql")).await;
    helpdesk
}
