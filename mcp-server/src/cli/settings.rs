//! Settings that every command shares. Each is a flag, an environment variable or a line in `.env`.

use std::path::PathBuf;

use tickets_agent_config::Agents;
use tickets_common::given;
use tracing::level_filters::LevelFilter;

use crate::access::{Gate, oauth};
use crate::dispatch::Server;
use crate::options::Options;

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// Your own PostgreSQL, as the restricted role [default: the embedded database]
    #[arg(long, global = true, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// The schema's owner, for migrate and tenant create; serve never needs it
    #[arg(long, global = true, env = "DATABASE_OWNER_URL", hide_env_values = true, value_name = "URL")]
    database_owner_url: Option<String>,
    /// Where the embedded database lives
    #[arg(long, global = true, env = "TICKETS_DATA_DIR", value_name = "DIR")]
    data_dir: Option<String>,
    /// The folder of NAME.yml agent configs [default: agent-config/ if present, else the built-in copies]
    #[arg(long, global = true, env = "TICKETS_AGENTS_DIR", value_name = "DIR")]
    agents_dir: Option<String>,
    /// A YAML file that names an OAuth issuer and maps its tokens to users [default: API keys only]
    #[arg(long, global = true, env = "TICKETS_OAUTH_CONFIG", value_name = "FILE")]
    oauth_config: Option<String>,
    /// Operations that nobody can see or run, separated by commas
    #[arg(long, global = true, env = "TICKETS_HIDDEN_FUNCTIONS", value_delimiter = ',', value_name = "NAMES")]
    hidden_functions: Vec<String>,
    /// error, warn, info or debug [default: info when serving, else warn]
    #[arg(long, global = true, env = "TICKETS_LOG", value_name = "LEVEL")]
    pub log: Option<LevelFilter>,
    /// text or json
    #[arg(long, global = true, env = "TICKETS_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: tickets_common::LogFormat,
    #[command(flatten)]
    pub options: Options,
    #[command(flatten)]
    pub semantic: crate::semantic::Settings,
}

impl Settings {
    pub fn database_url(&self) -> Option<&str> {
        given(&self.database_url)
    }

    pub fn database_owner_url(&self) -> Option<&str> {
        given(&self.database_owner_url)
    }

    pub fn data_dir(&self) -> anyhow::Result<PathBuf> {
        given(&self.data_dir).map_or_else(tickets_db::embedded::default_data_dir, |dir| Ok(dir.into()))
    }

    pub fn agents_dir(&self) -> Option<PathBuf> {
        given(&self.agents_dir).map(PathBuf::from)
    }

    pub fn hidden_functions(&self) -> Vec<String> {
        self.hidden_functions.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
    }

    pub fn oauth(&self) -> anyhow::Result<Option<oauth::Config>> {
        let Some(path) = given(&self.oauth_config) else { return Ok(None) };
        oauth::Config::read(path.as_ref(), &Agents::load(self.agents_dir().as_deref())?).map(Some)
    }

    pub fn gate(&self) -> anyhow::Result<Gate> {
        let gate = Gate::new(Agents::load(self.agents_dir().as_deref())?, self.hidden_functions())?;
        Ok(if self.semantic.is_on() { gate } else { gate.without_semantic_search() })
    }

    /// The configs are checked first, so that a bad one is reported even with no database.
    pub async fn server(&self) -> anyhow::Result<Server> {
        let gate = self.gate()?;
        let embedder = self.semantic.embedder()?;
        let database = super::database::open(self).await?;
        super::database::prepare_semantic_search(self, &database).await?;
        Ok(Server {
            gate,
            options: self.options.clone(),
            embedder,
            oauth: None,
            reads: database.clone(),
            database,
            wrong_passwords: crate::limits::wrong_passwords(),
        })
    }
}
