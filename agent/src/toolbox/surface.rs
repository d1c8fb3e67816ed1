//! How the server shows operations as tools, read from its `tools/list`.

use rmcp::model::Tool;
use serde_json::{Map, Value, json};
use tickets_common::tool_facts::SEMANTIC_OPERATIONS;

#[derive(Clone, Debug)]
pub enum Surface {
    Full,
    Search,
    Intents,
    /// `/mcp/{service}`. With `per_action`, each operation is a tool, in place of `call`.
    Service {
        prefix: String,
        per_action: bool,
    },
}

/// A call to a tool as the server lists it.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: String,
    pub arguments: Map<String, Value>,
}

/// What a call comes to, once any meta-tool is seen through.
#[derive(Debug, PartialEq)]
pub enum Purpose {
    /// Runs an operation.
    Run(Call),
    /// Asks about one operation, or about them all.
    LookUp(Option<String>),
}

impl Call {
    pub fn new(name: impl Into<String>, arguments: Value) -> Self {
        Self { name: name.into(), arguments: object(&arguments) }
    }
}

impl Surface {
    pub fn of(tools: &[Tool]) -> Self {
        let lists = |name: &str| tools.iter().any(|tool| tool.name == name);
        match tools.iter().find_map(|tool| tool.name.strip_suffix("describe")) {
            Some(prefix) => Self::Service { prefix: prefix.to_owned(), per_action: !lists(&format!("{prefix}call")) },
            None if lists("execute_tool") => Self::Search,
            None if tools.iter().any(|tool| tool.name.ends_with("_search_function")) => Self::Intents,
            None => Self::Full,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Search => "search",
            Self::Intents => "intents",
            Self::Service { .. } => "service",
        }
    }

    /// The call that runs an operation.
    pub fn running(&self, Call { name, arguments }: Call) -> Call {
        match self {
            Self::Full => Call { name, arguments },
            Self::Search => Call::new("execute_tool", json!({ "tool_name": name, "params": arguments })),
            Self::Intents => {
                let tool = format!("run_{}_search_function", intent(&name));
                Call::new(tool, json!({ "function_name": name, "parameters": arguments }))
            }
            Self::Service { prefix, per_action: true } => Call { name: format!("{prefix}{name}"), arguments },
            Self::Service { prefix, .. } => {
                Call::new(format!("{prefix}call"), json!({ "action": name, "parameters": arguments }))
            }
        }
    }

    /// The call that describes an operation. On `full`, the list has done so already.
    pub fn describing(&self, operation: &str) -> Option<Call> {
        Some(match self {
            Self::Full => return None,
            Self::Search => Call::new("get_tool_schema", json!({ "tool_name": operation })),
            Self::Intents => {
                let tool = format!("get_{}_search_function_syntax", intent(operation));
                Call::new(tool, json!({ "function_name": operation }))
            }
            Self::Service { prefix, .. } => Call::new(format!("{prefix}describe"), json!({ "action": operation })),
        })
    }

    /// `None` for a tool that stands for one operation, which [`Self::operation_of`] names.
    pub fn purpose(&self, call: &Call) -> Option<Purpose> {
        let given = |key: &str| call.arguments.get(key).unwrap_or(&Value::Null);
        let text = |key: &str| given(key).as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
        let run = |name, inner| Purpose::Run(Call::new(text(name).unwrap_or_default(), given(inner).clone()));
        Some(match (self, self.operation_of(&call.name)) {
            (Self::Search, "search_tools") => Purpose::LookUp(None),
            (Self::Search, "get_tool_schema") => Purpose::LookUp(text("tool_name")),
            (Self::Search, "execute_tool") => run("tool_name", "params"),
            (Self::Intents, tool) if tool.ends_with("_search_function_syntax") => {
                Purpose::LookUp(text("function_name"))
            }
            (Self::Intents, tool) if tool.ends_with("_search_function") => run("function_name", "parameters"),
            (Self::Service { .. }, "describe") => Purpose::LookUp(text("action")),
            (Self::Service { .. }, "call") => run("action", "parameters"),
            (Self::Service { .. }, "query") => {
                let list = format!("{}_list", text("entity").unwrap_or_default());
                Purpose::Run(Call::new(list, given("filters").clone()))
            }
            _ => return None,
        })
    }

    /// A listed tool's name without a service's prefix.
    pub fn operation_of<'a>(&self, tool: &'a str) -> &'a str {
        match self {
            Self::Service { prefix, .. } => tool.strip_prefix(prefix.as_str()).unwrap_or(tool),
            _ => tool,
        }
    }
}

pub fn intent(operation: &str) -> &'static str {
    if SEMANTIC_OPERATIONS.contains(&operation) { "semantic" } else { "structural" }
}

/// The server also takes an object written as a string of JSON.
fn object(value: &Value) -> Map<String, Value> {
    match value {
        Value::Object(fields) => fields.clone(),
        Value::String(text) => serde_json::from_str(text).unwrap_or_default(),
        _ => Map::new(),
    }
}
