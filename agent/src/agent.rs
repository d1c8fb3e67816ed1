//! Starting an agent. Anything doubtful stops the start.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use tickets_agent_config::{AgentConfig, nearest, quoted_list};
use url::Url;

use crate::guardrails::Guardrails;
use crate::lock::{Changed, Lock};
use crate::mcp::Connection;
use crate::model::Model;
use crate::toolbox::Toolbox;

/// Everything about an agent that does not depend on whose key it holds.
pub struct Profile {
    pub name: String,
    pub config: AgentConfig,
    pub server: Url,
    pub model: Box<dyn Model>,
    pub guardrails: Guardrails,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Limits {
    /// The most times the model is asked for one answer
    #[arg(long, global = true, env = "TICKETS_AGENT_MAX_STEPS", default_value_t = 12, value_name = "N")]
    pub max_steps: usize,
    /// The most time that one answer may take
    #[arg(long, global = true, env = "TICKETS_AGENT_MAX_SECONDS", default_value_t = 180, value_name = "N")]
    pub max_seconds: u32,
    /// How much of a conversation the model is shown
    #[arg(long, global = true, env = "TICKETS_AGENT_MAX_HISTORY_BYTES", default_value_t = 200_000, value_name = "N")]
    pub max_history_bytes: usize,
}

pub struct Agent {
    pub profile: Arc<Profile>,
    pub toolbox: Toolbox,
    /// What the server defined differently at the start. The model is shown the pins instead.
    pub newer: Option<Changed>,
    lock: Arc<Lock>,
}

impl Profile {
    /// Connects, and requires every granted operation of the live server.
    pub async fn connect(&self, key: &str, patience: Duration) -> anyhow::Result<Toolbox> {
        let connection = Connection::open(&self.server, key, patience).await?;
        let listed = connection.tools().await?;
        let toolbox = Toolbox::open(connection, &self.config).await?;
        let include = self.config.include.iter().map(String::as_str);
        let missing = Vec::from_iter(include.filter(|name| !toolbox.operations.contains_key(*name)));
        let guess = missing.first().and_then(|name| nearest(name, listed.iter().map(|tool| tool.name.as_ref())));
        ensure!(
            missing.is_empty(),
            "{}: Unknown included functions: {}. {} does not offer them to this key{}. \
             Check the spelling, the key's agent and role, and that the server has restarted since the config changed",
            self.config.file,
            quoted_list(missing.into_iter()),
            self.server,
            guess.map_or(String::new(), |guess| format!("; its nearest tool is '{guess}'")),
        );
        Ok(toolbox)
    }
}

impl Agent {
    pub async fn start(profile: Profile, key: &str, patience: Duration) -> anyhow::Result<Self> {
        let mut toolbox = profile.connect(key, patience).await?;
        let lock = Lock::read(&profile.name, &profile.config)?;
        let newer = lock.apply(&mut toolbox)?;
        if let Some(Changed { names, .. }) = &newer {
            let (names, agent) = (names.join(", "), &profile.name);
            tracing::warn!(
                "The server has a newer definition of {names}. The model is shown what {agent}.lock pins. \
                 `tickets-agent check --agent {agent}` shows the difference, and `tickets-agent lock --agent {agent}` takes it up"
            );
        }
        Ok(Self { profile: Arc::new(profile), toolbox, newer, lock: Arc::new(lock) })
    }

    /// The same agent with a signed-in person's key, which may reach fewer operations.
    pub async fn with_key(&self, key: &str) -> anyhow::Result<Self> {
        let connection = Connection::open(&self.profile.server, key, Duration::ZERO).await?;
        let mut toolbox = Toolbox::open(connection, &self.profile.config).await?;
        let newer = self.lock.apply(&mut toolbox)?;
        Ok(Self { profile: self.profile.clone(), toolbox, newer, lock: self.lock.clone() })
    }
}
