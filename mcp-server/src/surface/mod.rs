//! How operations appear as MCP tools. A surface only translates; the gate and dispatch decide.

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value};

use crate::access::{Caller, Gate, Granted, Role, Tools};
use crate::dispatch::Server;
use crate::error::Result;
use crate::operation::Effect;

pub fn list(gate: &Gate, role: Role, tools: &Tools) -> Vec<Tool> {
    gate.visible(role, tools).map(as_tool).collect()
}

pub async fn call(server: &Server, caller: &Caller, tool: &str, arguments: Map<String, Value>) -> Result<Value> {
    server.call(caller, tool, arguments).await
}

fn as_tool(granted: Granted<'_>) -> Tool {
    let (spec, definition) = (granted.entry().spec, granted.entry().definition());
    let mut tool = Tool::new(spec.name, granted.description().to_owned(), definition.input_schema.clone());
    tool.output_schema = Some(definition.output_schema.clone());
    let reads = spec.effect == Effect::Read;
    let only_adds = matches!(spec.effect, Effect::Read | Effect::Verify | Effect::Create);
    let sends_out = !reads && ["webhook", "integration"].contains(&spec.category) || spec.effect == Effect::Auth;
    let repeats_safely = matches!(spec.effect, Effect::Read | Effect::Delete);
    let annotations = ToolAnnotations::new().read_only(reads).destructive(!only_adds);
    tool.annotations = Some(annotations.idempotent(repeats_safely).open_world(sends_out));
    tool
}
