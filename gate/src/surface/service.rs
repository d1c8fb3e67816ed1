//! `/mcp/{service}`: one domain of the application behind `describe`, `query` and `call`.

use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::meta::{self, MetaTool};
use super::{Step, View, full};
use crate::catalog::Granted;
use crate::catalog::{Catalog, Service};
use crate::values::error::{Result, ToolError};

/// The arguments of `_list` that `query` takes beside `filters`, and what it calls them.
const LIST_ARGUMENTS: [(&str, &str); 4] =
    [("fields", "fields"), ("sort", "order"), ("limit", "limit"), ("cursor", "cursor")];

pub fn service_named(catalog: &'static Catalog, name: &str) -> Result<&'static Service, String> {
    let names = || Vec::from_iter(catalog.services().iter().map(|service| service.name)).join(", ");
    catalog
        .services()
        .iter()
        .find(|service| service.name == name)
        .ok_or_else(|| format!("the services are {}", names()))
}

pub fn service_at(catalog: &'static Catalog, path: &str) -> Option<&'static Service> {
    service_named(catalog, path.strip_prefix("/mcp/")?).ok()
}

fn prefix(service: &Service, view: View<'_>) -> String {
    if view.settings.prefix { format!("{}_", service.name) } else { String::new() }
}

pub(super) fn tools(service: &Service, view: View<'_>) -> Vec<Tool> {
    let operations = Vec::from_iter(view.operations());
    if operations.is_empty() {
        return Vec::new();
    }
    let mut tools = vec![describer(&operations).listed(&[])];
    tools.extend(querier(view).map(|query| query.listed(&[])));
    match view.settings.per_action_tool {
        true => tools.extend(operations.into_iter().map(full::tool)),
        false => tools.push(caller(&operations).listed(&operations)),
    }
    for tool in &mut tools {
        tool.name = format!("{}{}", prefix(service, view), tool.name).into();
    }
    tools
}

pub(super) fn spell(service: &Service, view: View<'_>, operation: &str, arguments: Value) -> (String, Value) {
    let prefix = prefix(service, view);
    match view.settings.per_action_tool {
        true => (format!("{prefix}{operation}"), arguments),
        false => (format!("{prefix}call"), json!({ "action": operation, "parameters": arguments })),
    }
}

pub(super) fn translate(service: &Service, view: View<'_>, tool: &str, arguments: Map<String, Value>) -> Result<Step> {
    let operations = Vec::from_iter(view.operations());
    // A tool that is left out is unknown, but the audit log still names the operation that was tried.
    let tried = |argument: &str, suffix: &str| {
        let name = arguments.get(argument).and_then(Value::as_str).unwrap_or_default().trim();
        Ok(Step::Refuse { operation: format!("{name}{suffix}"), answer: ToolError::UnknownTool })
    };
    match tool.strip_prefix(&prefix(service, view)) {
        Some("describe") if operations.is_empty() => Ok(Step::Unknown),
        Some("describe") => describe(view, &operations, arguments).map(Step::Answer),
        Some("query") => match querier(view) {
            Some(query) => as_list(view, query, arguments),
            None => tried("entity", "_list"),
        },
        Some(action) if view.settings.per_action_tool => Ok(Step::run(action, arguments)),
        Some("call") if operations.is_empty() => tried("action", ""),
        Some("call") => {
            let (action, arguments) = caller(&operations).inner_call(arguments, "action", "parameters")?;
            Ok(Step::run(&action, arguments))
        }
        _ => Ok(Step::Unknown),
    }
}

fn describer(operations: &[Granted<'_>]) -> MetaTool {
    let properties = json!({
        "entity": { "type": "string", "enum": meta::categories(operations), "description": "Show its actions, fields and filters." },
        "action": meta::operation_name("Show its parameters and an example."),
    });
    MetaTool::new(
        "describe",
        "Use this first. With no argument it lists this service's entities and actions.",
        properties,
        &[],
    )
}

fn caller(operations: &[Granted<'_>]) -> MetaTool {
    let actions: Vec<&str> = operations.iter().map(|granted| granted.entry().spec.name).collect();
    let properties = json!({
        "action": { "type": "string", "enum": actions },
        "parameters": { "type": "object", "description": "That action's parameters." },
    });
    MetaTool::new("call", "Run one action. Use it once describe has given you the parameters.", properties, &["action"])
}

fn list_of<'a>(view: View<'a>, entity: &str) -> Option<Granted<'a>> {
    view.find(&format!("{entity}_list")).ok()
}

/// `None` if this caller may list nothing here.
fn querier(view: View<'_>) -> Option<MetaTool> {
    let lists: Vec<Granted> =
        view.catalog().entities().iter().filter_map(|entity| list_of(view, entity.spec.name)).collect();
    let list_arguments = &lists.first()?.entry().definition().rules["properties"];
    let mut properties = json!({
        "entity": { "type": "string", "enum": meta::categories(&lists) },
        "filters": { "type": "object", "description": "Field to value, such as {\"status\": \"open\"}. describe has each entity's." },
    });
    for (theirs, ours) in LIST_ARGUMENTS {
        properties[ours] = list_arguments[theirs].clone();
    }
    properties["fields"]["items"] = json!({ "type": "string", "maxLength": 100 });
    let about =
        "List records of one entity, filtered and ordered. Use it to read many; it takes no SQL and changes nothing.";
    Some(MetaTool::new("query", about, properties, &["entity"]))
}

/// A query is the entity's `_list`, which checks the fields and the filters' types.
fn as_list(view: View<'_>, mut query: MetaTool, mut given: Map<String, Value>) -> Result<Step> {
    let mut arguments = meta::take_object(&mut given, "filters")?;
    arguments.extend(
        LIST_ARGUMENTS.iter().filter_map(|(theirs, ours)| Some((theirs.to_string(), given.shift_remove(*ours)?))),
    );
    let listed = std::mem::replace(&mut query.rules["properties"]["entity"], meta::operation_name(""));
    let entity = query.clean(given)?["entity"].as_str().map(crate::values::types::loose_spelling).unwrap_or_default();
    let operation = format!("{entity}_list");
    if view.find(&operation).is_ok() {
        return Ok(Step::run(&operation, arguments));
    }
    // One answer for unknown, hidden, not granted and another service's.
    let valid: Vec<&str> = listed["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let problem = format!("it is not one that you can query here. Valid: {}.", valid.join(", "));
    Ok(Step::Refuse { operation, answer: ToolError::invalid("entity", problem) })
}

fn describe(view: View<'_>, operations: &[Granted<'_>], arguments: Map<String, Value>) -> Result<Value> {
    let asked = describer(operations).clean(arguments)?;
    if let Some(action) = asked["action"].as_str().map(str::trim) {
        let of_entity = |error: ToolError| view.find(&format!("{}_{action}", asked["entity"].as_str().ok_or(error)?));
        let granted = view.find(action).or_else(of_entity)?;
        return Ok(json!({
            "action": granted.entry().spec.name,
            "description": granted.description(),
            "parameters": *granted.entry().definition().input_schema,
            "example": meta::example(granted),
        }));
    }
    let Some(entity) = asked["entity"].as_str() else {
        return Ok(json!({ "entities": meta::menu(operations.iter().copied()) }));
    };
    let own = operations.iter().filter(|granted| granted.entry().spec.category == entity);
    let actions: Map<String, Value> =
        own.map(|granted| (granted.entry().spec.name.into(), granted.description().into())).collect();
    let mut described = json!({ "entity": entity, "actions": actions });
    if let Some(list) = list_of(view, entity) {
        let mut filters = list.entry().definition().input_schema["properties"].as_object().cloned().unwrap_or_default();
        described["fields"] = filters["fields"]["items"]["enum"].clone();
        filters.retain(|name, _| !LIST_ARGUMENTS.iter().any(|(theirs, _)| theirs == name));
        described["filters"] = filters.into();
    }
    Ok(described)
}

/// Every address that speaks MCP.
pub fn mcp_paths(catalog: &Catalog) -> impl Iterator<Item = String> {
    catalog.services().iter().map(|service| format!("/mcp/{}", service.name)).chain(["/mcp".into()])
}
