//! How operations appear as MCP tools. A surface only translates; the gate and dispatch decide.

mod full;
mod intents;
mod meta;
mod search;
mod service;
mod settings;

use rmcp::model::Tool;
use serde_json::{Map, Value};
pub use service::{SERVICES, Service, mcp_paths};
pub use settings::SurfaceSettings;
use tickets_agent_config::Surface;

use crate::access::{Caller, Gate, Granted, Role, Tools};
use crate::dispatch::Server;
use crate::error::{Result, ToolError};
use crate::operation::Spec;
use crate::output::Output;

/// With more operations than this, `auto` stops listing them one by one.
const MOST_LISTED: usize = 20;

/// Where one caller stands. Surfaces learn of operations only through it, and it only through the gate.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub gate: &'a Gate,
    pub settings: &'a SurfaceSettings,
    pub role: Role,
    pub tools: &'a Tools,
    /// Set at `/mcp/{service}`.
    pub service: Option<&'static Service>,
}

/// What a tool call comes to.
enum Step {
    /// Information about operations, which needs no database.
    Answer(Value),
    /// `offered` can narrow what the gate allows, as a service does to its own domain. It cannot widen it.
    Run {
        operation: String,
        arguments: Map<String, Value>,
        offered: fn(&Spec) -> bool,
    },
    /// Logged and audited as a call to an operation that is not granted, but answered in the surface's own words.
    Refuse {
        operation: String,
        answer: ToolError,
    },
    Unknown,
}

impl<'a> View<'a> {
    pub fn of(server: &'a Server, caller: &'a Caller, service: Option<&'static Service>) -> Self {
        Self { gate: &server.gate, settings: &server.options.surface, role: caller.role, tools: &caller.tools, service }
    }

    /// The answer to `tools/list`.
    pub fn list(self) -> Vec<Tool> {
        match (self.service, self.surface()) {
            (Some(service), _) => service.tools(self),
            (None, Surface::Search) => search::tools(self),
            (None, Surface::Intents) => intents::tools(self),
            (None, Surface::Full | Surface::Auto) => self.operations().map(full::tool).collect(),
        }
    }

    fn operations(self) -> impl Iterator<Item = Granted<'a>> {
        self.gate.visible(self.role, self.tools).filter(move |granted| self.offers(&granted.entry().spec))
    }

    fn find(self, name: &str) -> Result<Granted<'a>> {
        let granted = self.gate.find(self.role, self.tools, name);
        granted.filter(|granted| self.offers(&granted.entry().spec)).ok_or(ToolError::UnknownTool)
    }

    fn offers(self, spec: &Spec) -> bool {
        self.service.is_none_or(|service| service.covers(spec.category))
    }

    fn surface(self) -> Surface {
        let config = self.tools.agent().and_then(|agent| self.gate.agents().get(agent));
        match config.and_then(|config| config.surface).unwrap_or(self.settings.surface) {
            Surface::Auto if self.operations().count() > MOST_LISTED => Surface::Search,
            Surface::Auto => Surface::Full,
            chosen => chosen,
        }
    }

    /// At `/mcp` an operation answers to its own name on every surface, so a script outlives a change of surface.
    fn translate(self, tool: &str, arguments: Map<String, Value>) -> Result<Step> {
        match self.service {
            Some(service) => service.translate(self, tool, arguments),
            None if search::NAMES.contains(&tool) && self.surface() == Surface::Search => {
                search::translate(self, tool, arguments)
            }
            None if intents::is_ours(tool) && self.surface() == Surface::Intents => {
                intents::translate(self, tool, arguments)
            }
            None => Ok(Step::run(tool, arguments)),
        }
    }
}

impl Step {
    fn run(operation: &str, arguments: Map<String, Value>) -> Self {
        Self::Run { operation: operation.to_owned(), arguments, offered: |_| true }
    }
}

/// The answer to `tools/call`.
pub async fn call(
    server: &Server,
    caller: &Caller,
    service: Option<&'static Service>,
    tool: &str,
    arguments: Map<String, Value>,
) -> Result<Output> {
    let view = View::of(server, caller, service);
    match view.translate(tool, arguments)? {
        Step::Answer(answer) => {
            // Only a meta-tool answers by itself, so this name is not the caller's own text.
            tickets_common::telemetry::rename_current_span(|| format!("tools/call {tool}"));
            Output::of(&answer)
        }
        Step::Run { operation, arguments, offered } => {
            server.call(caller, &operation, arguments, |spec| offered(spec) && view.offers(spec)).await
        }
        Step::Refuse { operation, answer } => {
            server.call(caller, &operation, Map::new(), |_| false).await.or(Err(answer))
        }
        Step::Unknown => server.call(caller, tool, Map::new(), |_| false).await,
    }
}
