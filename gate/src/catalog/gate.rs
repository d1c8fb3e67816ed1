//! The one place that decides which operations a caller may list, find, describe and run.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::bail;
use mcp_gate_base::agents::{AgentConfig, Agents, nearest};
use mcp_gate_base::program::setting;

use super::freedom::Freedom;
use super::{Catalog, Entry, PromptEntry};
use crate::access::{Grant, Role};

#[derive(Clone)]
pub struct Gate {
    catalog: &'static Catalog,
    agents: Agents,
    freedoms: Arc<BTreeMap<String, Freedom>>,
    hidden: Vec<String>,
}

/// Proof that the gate let a caller reach an operation. Only the gate makes one.
#[derive(Clone, Copy)]
pub struct Granted<'a> {
    entry: &'static Entry,
    catalog: &'static Catalog,
    config: Option<&'a AgentConfig>,
    freedom: Option<&'a Freedom>,
}

impl Gate {
    /// Fails if a config or `hidden` names an operation, a field or a value that does not exist.
    pub fn new(catalog: &'static Catalog, agents: Agents, hidden: Vec<String>) -> anyhow::Result<Self> {
        let operations: Vec<&str> = catalog.operations().iter().map(|entry| entry.spec.name).collect();
        let hiding = setting("HIDDEN_FUNCTIONS");
        if let Some(unknown) = hidden.iter().find(|name| !operations.contains(&name.as_str())) {
            let guess = nearest(unknown, operations).unwrap_or_default();
            bail!("{hiding} names {unknown:?}, which is not an operation. Did you mean {guess:?}?");
        }
        let mut freedoms = BTreeMap::new();
        for (agent, config) in agents.iter() {
            config.check_names(&operations)?;
            freedoms.insert(agent.to_owned(), Freedom::of(catalog, config)?);
            for name in hidden.iter().filter(|name| config.includes(name)) {
                tracing::warn!("{} includes {name}, which {hiding} withholds", config.file);
            }
        }
        Ok(Self { catalog, agents, freedoms: Arc::new(freedoms), hidden })
    }

    /// Hides operations that cannot work until the setting `needed` is given.
    pub fn withhold(mut self, operations: &[&str], needed: &str) -> Self {
        for &name in operations {
            for (_, config) in self.agents.iter().filter(|(_, config)| config.includes(name)) {
                tracing::warn!("{} includes {name}, which is withheld until {needed} is set", config.file);
            }
            self.hidden.push(name.into());
        }
        self
    }

    /// Whether the `intents` surface has `operation` among its searches by meaning, or among the others.
    pub(crate) fn has_intent(&self, operation: &str, by_meaning: bool) -> bool {
        let catalog = self.catalog();
        let is_helped = || {
            catalog.helped_by_meaning.contains(&operation)
                && !self.hidden.iter().any(|name| catalog.searches_by_meaning(name))
        };
        catalog.searches_by_meaning(operation) == by_meaning || is_helped()
    }

    pub fn catalog(&self) -> &'static Catalog {
        self.catalog
    }

    /// The operations that nobody can see or run.
    pub fn hidden(&self) -> &[String] {
        &self.hidden
    }

    pub fn agents(&self) -> &Agents {
        &self.agents
    }

    pub fn freedom(&self, agent: &str) -> Option<&Freedom> {
        self.freedoms.get(agent)
    }

    /// Every operation that this role with these tools may reach.
    pub fn visible<'a>(&'a self, role: Role, tools: &'a Grant) -> impl Iterator<Item = Granted<'a>> {
        self.catalog.operations().iter().filter_map(move |entry| self.admit(role, tools, entry))
    }

    /// The operation of this name, if it is among [`Self::visible`].
    pub fn find(&self, role: Role, tools: &Grant, name: &str) -> Option<Granted<'_>> {
        self.admit(role, tools, self.catalog.operation(name)?)
    }

    /// The prompts for this role whose every needed operation is among [`Self::visible`].
    pub fn prompts<'a>(&'a self, role: Role, tools: &'a Grant) -> impl Iterator<Item = &'static PromptEntry> + use<'a> {
        self.catalog.prompts().iter().filter(move |PromptEntry { spec, .. }| {
            spec.roles.contains(&role) && spec.needs.iter().all(|name| self.find(role, tools, name).is_some())
        })
    }

    fn admit(&self, role: Role, tools: &Grant, entry: &'static Entry) -> Option<Granted<'_>> {
        let name = entry.spec.name;
        let config = match tools {
            Grant::Agent(agent) => Some(self.agents.get(agent).filter(|config| config.includes(name))?),
            Grant::All { .. } => None,
        };
        let allowed = entry.spec.roles.contains(&role) && !self.hidden.iter().any(|hidden| hidden == name);
        let freedom = tools.agent().and_then(|agent| self.freedom(agent));
        allowed.then_some(Granted { entry, catalog: self.catalog, config, freedom })
    }
}

impl<'a> Granted<'a> {
    pub fn entry(self) -> &'static Entry {
        self.entry
    }

    /// The entity that the operation is about, if its category is one.
    pub fn entity(self) -> Option<&'static super::entity::Registered> {
        self.catalog.entity(self.entry.spec.category)
    }

    /// `None` for a grant of all tools.
    pub fn config(self) -> Option<&'a AgentConfig> {
        self.config
    }

    /// `None` for a grant of all tools.
    pub fn freedom(self) -> Option<&'a Freedom> {
        self.freedom
    }

    /// Whether the agent's config lets this write through with no person. A way out for data overrides that.
    pub fn auto_approves(self) -> bool {
        self.config.is_some_and(|config| config.auto_approve.iter().any(|name| name == self.entry.spec.name))
    }

    /// The operation's description, or the agent config's own for it.
    pub fn description(self) -> &'a str {
        match self.config.and_then(|config| config.tool_overrides.get(self.entry.spec.name)) {
            Some(custom) => &custom.description,
            None => &self.entry.definition().description,
        }
    }
}
