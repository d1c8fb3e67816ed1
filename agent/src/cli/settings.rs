//! What every command shares.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use tickets_agent_config::Agents;
use tracing::level_filters::LevelFilter;
use url::Url;

use crate::agent::{Agent, Limits, Profile};
use crate::guardrails::Guardrails;
use crate::model::{Model, ModelSettings, OpenAi};

#[derive(clap::Args)]
pub struct Settings {
    /// The agent config to run
    #[arg(long, global = true, env = "TICKETS_AGENT", default_value = "support", value_name = "NAME")]
    pub agent: String,
    /// The folder of agent configs [default: agent-config/ if present, else the built-in ones]
    #[arg(long, global = true, env = "TICKETS_AGENTS_DIR", value_name = "DIR")]
    agents_dir: Option<PathBuf>,
    /// The server's MCP endpoint
    #[arg(
        long,
        global = true,
        env = "TICKETS_MCP_URL",
        default_value = "http://127.0.0.1:8080/mcp",
        value_name = "URL"
    )]
    mcp_url: Url,
    /// A key for that agent. Prefer the variable: other users can see a command line
    #[arg(long, global = true, env = "TICKETS_MCP_KEY", hide_env_values = true, value_name = "KEY")]
    mcp_key: Option<String>,
    /// A file that holds the key instead
    #[arg(long, global = true, env = "TICKETS_MCP_KEY_FILE", value_name = "FILE")]
    mcp_key_file: Option<PathBuf>,
    /// How long to wait for a server that is still starting
    #[arg(long, global = true, env = "TICKETS_AGENT_WAIT_SECONDS", default_value_t = 30, value_name = "N")]
    wait_seconds: u32,
    /// error, warn, info or debug
    #[arg(long, global = true, env = "TICKETS_LOG", default_value = "info", value_name = "LEVEL")]
    pub log: LevelFilter,
    /// text or json
    #[arg(long, global = true, env = "TICKETS_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: tickets_common::LogFormat,
    /// More questions for the scripted model [default: agent/script.yml if present]
    #[arg(long, global = true, env = "TICKETS_AGENT_SCRIPT", value_name = "FILE")]
    script: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    llm: ModelSettings,
}

impl Settings {
    pub async fn start(&self) -> anyhow::Result<Agent> {
        let agent = self.start_quietly().await?;
        for name in &agent.profile.config.include {
            tracing::info!("Adding tool {name} to group");
        }
        Ok(agent)
    }

    /// For a command whose answer a person is waiting to read.
    pub async fn start_quietly(&self) -> anyhow::Result<Agent> {
        Agent::start(self.profile()?, &self.key()?, self.patience()).await
    }

    pub fn profile(&self) -> anyhow::Result<Profile> {
        let (agents, name) = (Agents::load(self.agents_dir.as_deref())?, &self.agent);
        let names = || Vec::from_iter(agents.iter().map(|(name, _)| name)).join(", ");
        let config =
            agents.get(name).with_context(|| format!("there is no agent {name:?}. Choose one of: {}", names()))?;
        Ok(Profile {
            name: name.clone(),
            config: config.clone(),
            server: self.mcp_url.clone(),
            model: self.model()?,
            guardrails: Guardrails::new(config)?,
            limits: self.limits,
        })
    }

    pub fn key(&self) -> anyhow::Result<String> {
        let key = tickets_common::given(&self.mcp_key).map(str::to_owned);
        if let Some(file) = &self.mcp_key_file {
            anyhow::ensure!(key.is_none(), "TICKETS_MCP_KEY and TICKETS_MCP_KEY_FILE are both set. Keep one");
            let held = tickets_common::read_text(file, 1);
            let held = held.with_context(|| format!("cannot read TICKETS_MCP_KEY_FILE, {}", file.display()))?;
            anyhow::ensure!(
                held.split_whitespace().count() == 1,
                "{} must hold one key and nothing else",
                file.display()
            );
            return Ok(held.trim().to_owned());
        }
        key.with_context(|| {
            format!("TICKETS_MCP_KEY is not set. `tickets-mcp key create --agent {}` makes a key", self.agent)
        })
    }

    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.wait_seconds.into())
    }

    fn model(&self) -> anyhow::Result<Box<dyn Model>> {
        if let Some(endpoint) = self.llm.endpoint()? {
            return Ok(Box::new(OpenAi::new(endpoint)?));
        }
        Ok(Box::new(crate::model::Scripted(crate::model::Script::load(self.script.as_deref())?)))
    }
}
