//! Settings that every command shares. Each is a flag, an environment variable or a line in `.env`.

use std::path::PathBuf;

use mcp_gate_base::given;
use mcp_gate_base::program::variable;
use tracing::level_filters::LevelFilter;

use crate::catalog::Options;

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
    #[arg(long, global = true, env = variable("DATA_DIR"), value_name = "DIR")]
    data_dir: Option<String>,
    /// The folder of NAME.yml agent configs [default: the application's usual folder in the working directory, if present, else the built-in copies]
    #[arg(long, global = true, env = variable("AGENTS_DIR"), value_name = "DIR")]
    agents_dir: Option<String>,
    /// A YAML file that names an OAuth issuer and maps its tokens to users [default: API keys only]
    #[arg(long, global = true, env = variable("OAUTH_CONFIG"), value_name = "FILE")]
    oauth_config: Option<String>,
    /// Operations that nobody can see or run, separated by commas
    #[arg(long, global = true, env = variable("HIDDEN_FUNCTIONS"), value_delimiter = ',', value_name = "NAMES")]
    hidden_functions: Vec<String>,
    /// error, warn, info or debug [default: info when serving, else warn]
    #[arg(long, global = true, env = variable("LOG"), value_name = "LEVEL")]
    pub log: Option<LevelFilter>,
    /// text or json
    #[arg(long, global = true, env = variable("LOG_FORMAT"), default_value = "text", value_name = "FORMAT")]
    pub log_format: mcp_gate_base::LogFormat,
    #[command(flatten)]
    pub options: Options,
    /// Those that were given, and the application's own too.
    #[arg(skip)]
    pub(super) given: Vec<super::variables::Variable>,
}

impl Settings {
    pub fn database_url(&self) -> Option<&str> {
        given(&self.database_url)
    }

    pub fn database_owner_url(&self) -> Option<&str> {
        given(&self.database_owner_url)
    }

    pub fn data_dir(&self) -> anyhow::Result<PathBuf> {
        given(&self.data_dir).map_or_else(crate::db::embedded::default_data_dir, |dir| Ok(dir.into()))
    }

    pub fn agents_dir(&self) -> Option<PathBuf> {
        given(&self.agents_dir).map(PathBuf::from)
    }

    pub fn oauth_config(&self) -> Option<&str> {
        given(&self.oauth_config)
    }

    pub fn hidden_functions(&self) -> Vec<String> {
        self.hidden_functions.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
    }
}
