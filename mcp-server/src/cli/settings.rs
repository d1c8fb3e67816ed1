//! The helpdesk's own settings, and what follows from them.

use std::sync::Arc;

use anyhow::ensure;
use futures_util::future::LocalBoxFuture;
use mcp_gate::catalog::Gate;
use mcp_gate::console::{self, Console, Extension, Findings, database};
use mcp_gate::db::Database;

use super::doctor;
use crate::exchange::seed;
use crate::freshness::{Lag, Pace};
use crate::state::State;
use crate::{outbox, semantic};

#[derive(clap::Args)]
#[group(id = "helpdesk")]
pub struct Settings {
    #[command(flatten)]
    outbox: outbox::Settings,
    #[command(flatten)]
    semantic: semantic::Settings,
    #[command(flatten)]
    pub pace: Pace,
}

impl Extension for Settings {
    fn restrict(&self, gate: Gate) -> Gate {
        if self.semantic.is_on() { gate } else { gate.withhold(semantic::OPERATIONS, "TICKETS_EMBEDDING_URL") }
    }

    /// If semantic search is on, the embedded database gets its table on first use, and any other must have it.
    fn start<'a>(
        &'a self,
        console: &'a Console,
        database: &'a Database,
    ) -> LocalBoxFuture<'a, anyhow::Result<console::State>> {
        Box::pin(async {
            let embedder = self.semantic.embedder()?;
            if embedder.is_some() && !tickets_db::has_semantic_search(database).await? {
                ensure!(console.database_url().is_none(), doctor::NO_SEMANTIC_SCHEMA);
                self.after_migrating(console).await?;
            }
            Ok(Arc::new(State { embedder, outbox: self.outbox.clone(), pace: self.pace, lag: Lag::default() })
                as console::State)
        })
    }

    fn after_migrating<'a>(&'a self, console: &'a Console) -> LocalBoxFuture<'a, anyhow::Result<()>> {
        Box::pin(async {
            if self.semantic.is_on() {
                let (mut owner, runtime_url) = database::owner(console).await?;
                tickets_db::add_semantic_search(&mut owner, runtime_url.as_deref()).await?;
            }
            Ok(())
        })
    }

    fn seed<'a>(&'a self, database: &'a Database, tenant: i64) -> LocalBoxFuture<'a, anyhow::Result<()>> {
        Box::pin(async move { seed::demo(database, tenant).await.map(drop) })
    }

    fn examine<'a>(
        &'a self,
        console: &'a Console,
        database: Option<&'a Database>,
        findings: &'a mut Findings,
    ) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            doctor::sources(console, database, findings).await;
            doctor::semantic_search(console, &self.semantic, database, findings).await;
        })
    }

    fn welcome(&self) -> Option<String> {
        let names = semantic::OPERATIONS.join(" and ");
        self.semantic
            .is_on()
            .then(|| format!("Semantic search is on. To give it to an agent, add {names} to its `include`."))
    }
}
