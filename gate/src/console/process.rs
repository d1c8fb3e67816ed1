//! What a command runs with, and the hooks through which an application adds to that.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use mcp_gate_base::agents::Agents;
use sqlx::{AssertSqlSafe, Executor, query};

use super::{App, Findings, Settings, commands, database};
use crate::access::{self, oauth};
use crate::catalog::{Context, Gate};
use crate::db::{Database, Scope};
use crate::policy::Server;

/// What operations get from [`crate::catalog::Call::state`].
pub type State = Arc<dyn Any + Send + Sync>;

/// An application's own settings, and what follows from them. Most applications need none.
pub trait Extension: Any {
    /// Hides what these settings leave unusable, with [`Gate::withhold`].
    fn restrict(&self, gate: Gate) -> Gate {
        gate
    }

    /// Runs before a command serves or calls anything.
    fn start<'a>(
        &'a self,
        _console: &'a Console,
        _database: &'a Database,
    ) -> LocalBoxFuture<'a, anyhow::Result<State>> {
        Box::pin(async { Ok(Arc::new(()) as State) })
    }

    /// Runs after `migrate` and `setup`.
    fn after_migrating<'a>(&'a self, _console: &'a Console) -> LocalBoxFuture<'a, anyhow::Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Fills the demo tenant, beyond what [`App::demo`] does. It must be safe to repeat.
    fn seed<'a>(&'a self, _database: &'a Database, _tenant: i64) -> LocalBoxFuture<'a, anyhow::Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Adds to `doctor`, and changes nothing. There is no `database` if it cannot be served from.
    fn examine<'a>(
        &'a self,
        _console: &'a Console,
        _database: Option<&'a Database>,
        _findings: &'a mut Findings,
    ) -> LocalBoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// A further line for `serve --welcome`.
    fn welcome(&self) -> Option<String> {
        None
    }
}

pub struct Console {
    pub app: App,
    pub settings: Settings,
    pub extension: Box<dyn Extension>,
}

impl std::ops::Deref for Console {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}

impl Console {
    pub(super) fn run(&self, command: commands::Command) -> LocalBoxFuture<'_, anyhow::Result<()>> {
        Box::pin(command.run(self))
    }

    /// The application's own settings.
    pub fn extension<S: Extension>(&self) -> anyhow::Result<&S> {
        let settings = (&*self.extension as &dyn Any).downcast_ref();
        anyhow::Context::with_context(settings, || format!("the settings are no {}", std::any::type_name::<S>()))
    }

    /// Where the agent configs are, unless they are the built-in ones.
    pub(super) fn agents_folder(&self) -> Option<PathBuf> {
        self.agents_dir().or_else(|| self.app.agents_folder.map(PathBuf::from).filter(|folder| folder.is_dir()))
    }

    pub(super) fn agents(&self) -> anyhow::Result<Agents> {
        Ok(match self.agents_folder() {
            Some(folder) => Agents::load(Some(&folder), &[])?,
            None => Agents::built_in(self.app.agents)?,
        })
    }

    pub fn oauth(&self) -> anyhow::Result<Option<oauth::Config>> {
        self.oauth_config().map(|path| oauth::Config::read(path.as_ref(), &self.agents()?)).transpose()
    }

    pub fn gate(&self) -> anyhow::Result<Gate> {
        Ok(self.extension.restrict(Gate::new(self.app.catalog, self.agents()?, self.hidden_functions())?))
    }

    /// The configs are checked first, so that a bad one is reported even with no database.
    pub async fn server(&self) -> anyhow::Result<Server> {
        let (gate, database) = (self.gate()?, database::open(self).await?);
        let state = self.extension.start(self, &database).await?;
        let (reads, wrong_passwords) = (database.clone(), Arc::new(access::wrong_passwords()));
        let context = Context { database, gate, options: self.options.clone(), wrong_passwords, state };
        let App { jobs, workers, version, .. } = self.app;
        Ok(Server { context, reads, oauth: None, jobs, workers, version })
    }

    /// An audit entry remembers that the SQL has run, so that `setup` is safe to repeat.
    pub(super) async fn seed(&self, database: &Database, tenant: i64) -> anyhow::Result<()> {
        if !self.app.demo.is_empty() {
            let mut tx = database.write(Scope::team(tenant)).await?;
            let first_time = query(
                "INSERT INTO audit_logs (action, note) SELECT 'import', $1
                 WHERE NOT EXISTS (SELECT FROM audit_logs WHERE action = 'import' AND note = $1)",
            );
            if tx.execute(first_time.bind("The demo data")).await? > 0 {
                let filled = tx.connection()?.execute(AssertSqlSafe(self.app.demo)).await;
                anyhow::Context::context(filled, "cannot run the SQL that fills the demo tenant")?;
            }
            tx.commit().await?;
        }
        self.extension.seed(database, tenant).await
    }
}
