//! How operations appear as MCP tools, prompts and resources. A surface only translates; the gate and dispatch decide.

pub(crate) mod completion;
mod full;
mod intents;
mod meta;
pub(crate) mod prompts;
mod reader;
pub(crate) mod resources;
mod search;
mod service;

use crate::catalog::{Catalog, Service, SurfaceSettings};
use mcp_gate_base::agents::Surface;
use rmcp::model::Tool;
use serde_json::{Map, Value};

use crate::access::{Caller, Grant, Role};
use crate::catalog::{Gate, Granted, Spec};
use crate::policy::Server;
use crate::values::error::{Result, ToolError};
use crate::values::output::Output;

pub(crate) use reader::Reader;
pub use service::{mcp_paths, service_at, service_named};

/// With more operations than this, `auto` stops listing them one by one.
const MOST_LISTED: usize = 20;

/// Where one caller stands. Surfaces learn of operations only through it, and it only through the gate.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub gate: &'a Gate,
    pub settings: &'a SurfaceSettings,
    pub role: Role,
    pub tools: &'a Grant,
    /// Set at `/mcp/{service}`.
    pub service: Option<&'static Service>,
}

/// What a tool call comes to.
enum Step {
    /// Information about operations, which needs no database.
    Answer(Value),
    /// `by_meaning` keeps to the operations that do, or do not, search by meaning. It can only narrow what the gate allows.
    Run {
        operation: String,
        arguments: Map<String, Value>,
        by_meaning: Option<bool>,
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
            (Some(service), _) => service::tools(service, self),
            (None, Surface::Search) => search::tools(self),
            (None, Surface::Intents) => intents::tools(self),
            (None, Surface::Full | Surface::Auto) => self.operations().map(full::tool).collect(),
        }
    }

    fn catalog(self) -> &'static Catalog {
        self.gate.catalog()
    }

    /// What the application is mostly about, such as "books".
    fn records(self) -> String {
        self.catalog().main_entity().map_or("records", |entity| entity.spec.plural).replace('_', " ")
    }

    fn operations(self) -> impl Iterator<Item = Granted<'a>> {
        self.gate.visible(self.role, self.tools).filter(move |granted| self.offers(&granted.entry().spec))
    }

    fn find(self, name: &str) -> Result<Granted<'a>> {
        let granted = self.gate.find(self.role, self.tools, name);
        granted.filter(|granted| self.offers(&granted.entry().spec)).ok_or(ToolError::UnknownTool)
    }

    fn offers(self, spec: &Spec) -> bool {
        self.service
            .is_none_or(|service| self.catalog().service_of(spec.category).is_some_and(|own| own.name == service.name))
    }

    fn surface(self) -> Surface {
        let config = self.tools.agent().and_then(|agent| self.gate.agents().get(agent));
        match config.and_then(|config| config.surface).unwrap_or(self.settings.surface) {
            Surface::Auto if self.operations().count() > MOST_LISTED => Surface::Search,
            Surface::Auto => Surface::Full,
            chosen => chosen,
        }
    }

    /// The listed tool and the arguments with which this caller runs an operation: [`Self::translate`] backwards.
    fn spell(self, operation: &str, arguments: Value) -> (String, Value) {
        match (self.service, self.surface()) {
            (Some(service), _) => service::spell(service, self, operation, arguments),
            (None, Surface::Search) => search::spell(operation, arguments),
            (None, Surface::Intents) => intents::spell(self, operation, arguments),
            (None, Surface::Full | Surface::Auto) => (operation.into(), arguments),
        }
    }

    /// At `/mcp` an operation answers to its own name on every surface, so a script outlives a change of surface.
    fn translate(self, tool: &str, arguments: Map<String, Value>) -> Result<Step> {
        match self.service {
            Some(service) => service::translate(service, self, tool, arguments),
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
        Self::Run { operation: operation.to_owned(), arguments, by_meaning: None }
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
            mcp_gate_base::telemetry::rename_current_span(|| format!("tools/call {tool}"));
            Output::of(&answer)
        }
        Step::Run { operation, arguments, by_meaning } => {
            let offered = |spec: &Spec| by_meaning.is_none_or(|wanted| view.gate.has_intent(spec.name, wanted));
            server.call(caller, &operation, arguments, |spec| offered(spec) && view.offers(spec)).await
        }
        Step::Refuse { operation, answer } => {
            server.call(caller, &operation, Map::new(), |_| false).await.or(Err(answer))
        }
        Step::Unknown => server.call(caller, tool, Map::new(), |_| false).await,
    }
}
