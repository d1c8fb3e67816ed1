//! `NAME.lock` pins what the model reads about each granted operation, so that a change shows in review.

use std::path::PathBuf;

use anyhow::{Context, bail};
use tickets_agent_config::AgentConfig;

use crate::toolbox::Definitions;

const MOST_MIB: u64 = 16;

pub struct Lock {
    agent: String,
    pinned: Definitions,
}

impl Lock {
    pub fn read(agent: &str, config: &AgentConfig) -> anyhow::Result<Self> {
        let way_out = || format!("Run `tickets-agent lock --agent {agent}`, read what it writes, and commit it");
        let text = match path(config) {
            Some(path) => tickets_common::read_text(&path, MOST_MIB)
                .with_context(|| format!("cannot read {path:?}. {}", way_out()))?,
            None => tickets_agent_config::built_in_lock(agent).unwrap_or_default().to_owned(),
        };
        let pinned = serde_json::from_str(&text);
        let pinned = pinned.with_context(|| format!("{agent}.lock is damaged. {}", way_out()))?;
        Ok(Self { agent: agent.to_owned(), pinned })
    }

    pub fn write(config: &AgentConfig, live: &Definitions) -> anyhow::Result<PathBuf> {
        let path = path(config).context("a built-in config has no folder for a lock. Set TICKETS_AGENTS_DIR")?;
        std::fs::write(&path, as_text(live)).with_context(|| format!("cannot write {path:?}"))?;
        Ok(path)
    }

    /// Refuses a definition that is not the pinned one. A pin that is no longer used does no harm.
    pub fn check(&self, live: &Definitions) -> anyhow::Result<()> {
        let changed = |name: &String| live.get(name).is_some_and(|now| self.pinned.get(name) != Some(now));
        let only_changed = |all: &Definitions| {
            as_text(&all.iter().filter(|(name, _)| changed(name)).map(|(k, v)| (k.clone(), v.clone())).collect())
        };
        let names = Vec::from_iter(live.keys().filter(|name| changed(name)).map(String::as_str));
        if names.is_empty() {
            return Ok(());
        }
        let (agent, before, after) = (&self.agent, only_changed(&self.pinned), only_changed(live));
        let difference = similar::TextDiff::from_lines(&before, &after);
        bail!(
            "{agent}.lock does not match the definition of {}:\n{}If you expected this, run `tickets-agent lock --agent {agent}`.",
            names.join(", "),
            difference.unified_diff().header(&format!("{agent}.lock"), "now")
        )
    }
}

fn path(config: &AgentConfig) -> Option<PathBuf> {
    Some(config.path.as_ref()?.with_extension("lock"))
}

pub fn as_text(definitions: &Definitions) -> String {
    format!("{:#}\n", serde_json::json!(definitions))
}
