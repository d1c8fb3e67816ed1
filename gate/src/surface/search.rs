//! Three tools: find an operation, read its schema, run it.

use mcp_gate_base::tool_facts::{DEFAULT_HITS, MOST_HITS};
use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::meta::{self, MetaTool};
use super::{Step, View};
use crate::catalog::{Effect, Granted};
use crate::values::error::Result;
use crate::values::window::{CONTENT_BYTES, json_size};

pub const NAMES: [&str; 3] = ["search_tools", "get_tool_schema", "execute_tool"];

/// A search hit's schema of this size is cheaper whole than asked for again.
const SMALL_SCHEMA_BYTES: usize = 1_000;
/// Where a batch's schema holds the arguments of its items.
const BATCH_ITEM: &str = "/properties/items/items";

fn finder(view: View<'_>, operations: &[Granted<'_>]) -> MetaTool {
    let kinds = ["create", "read", "update", "delete", "auth", "execute"];
    let properties = json!({
        "query": { "type": "string", "maxLength": 500, "description": "What you want to do, in plain words." },
        "limit": { "type": "integer", "format": "clamped", "minimum": 1, "maximum": MOST_HITS, "default": DEFAULT_HITS },
        "include_schema": { "type": "boolean", "default": true },
        "category": { "type": "string", "enum": meta::categories(operations) },
        "operation": { "type": "string", "enum": kinds },
    });
    let about = format!(
        "Find this {}'s tools, best match first. Use it before execute_tool. It does not search {}.",
        mcp_gate_base::program::tenant_noun(),
        view.records()
    );
    MetaTool::new(NAMES[0], about, properties, &["query"])
}

fn describer() -> MetaTool {
    let properties = json!({
        "tool_name": meta::operation_name("A name from search_tools."),
        "query": { "type": "string", "maxLength": 500, "description": "Show only the required arguments and those about these words." },
    });
    let about = "Get one tool's arguments and an example. Use it when search_tools left out an argument that you need.";
    MetaTool::new(NAMES[1], about, properties, &["tool_name"])
}

fn runner() -> MetaTool {
    let properties = json!({
        "tool_name": meta::operation_name("A name from search_tools."),
        "params": { "type": "object", "description": "That tool's arguments." },
    });
    MetaTool::new(
        NAMES[2],
        "Run a tool. Use it once search_tools has given you the name and arguments.",
        properties,
        &["tool_name"],
    )
}

pub fn tools(view: View<'_>) -> Vec<Tool> {
    match Vec::from_iter(view.operations()).as_slice() {
        [] => Vec::new(),
        operations => vec![finder(view, operations).listed(&[]), describer().listed(&[]), runner().listed(operations)],
    }
}

pub fn spell(operation: &str, arguments: Value) -> (String, Value) {
    (NAMES[2].into(), json!({ "tool_name": operation, "params": arguments }))
}

pub fn translate(view: View<'_>, tool: &str, arguments: Map<String, Value>) -> Result<Step> {
    if view.operations().next().is_none() {
        return Ok(Step::Unknown);
    }
    match tool {
        "search_tools" => search(view, arguments).map(Step::Answer),
        "get_tool_schema" => {
            let asked = describer().clean(arguments)?;
            let granted = view.find(asked["tool_name"].as_str().unwrap_or_default().trim())?;
            let mut described = with_schema(view, hit(granted), granted, asked["query"].as_str());
            described["example"] = meta::example(granted);
            Ok(Step::Answer(described))
        }
        _ => runner().inner_call(arguments, "tool_name", "params").map(|(name, arguments)| Step::run(&name, arguments)),
    }
}

fn search(view: View<'_>, arguments: Map<String, Value>) -> Result<Value> {
    let operations = Vec::from_iter(view.operations());
    let asked = finder(view, &operations).clean(arguments)?;
    let query = asked["query"].as_str().unwrap_or_default();
    let limit = asked["limit"].as_i64().map_or(DEFAULT_HITS, |limit| limit.max(1) as u64).min(MOST_HITS);
    let is_wanted = |filter: &str, value: &str| asked[filter].is_null() || asked[filter] == value;
    let candidates: Vec<_> = (operations.iter().map(|granted| granted.entry()))
        .filter(|entry| is_wanted("category", entry.spec.category) && is_wanted("operation", kind(entry.spec.effect)))
        .collect();

    let (mut hits, mut room) = (Vec::new(), CONTENT_BYTES);
    for entry in view.catalog().rank(query, &candidates).into_iter().take(limit as usize) {
        let granted = view.find(entry.spec.name)?;
        let mut found = hit(granted);
        if asked["include_schema"] != false {
            let is_small = json_size(&*entry.definition().input_schema) <= SMALL_SCHEMA_BYTES;
            found = with_schema(view, found, granted, Some(query).filter(|_| !is_small));
        }
        let Some(left) = room.checked_sub(json_size(&found) + 1) else { break };
        room = left;
        hits.push(found);
    }
    let mut answer = json!({ "count": hits.len(), "limit": limit, "tools": hits });
    let doubt = match answer["tools"][0]["name"].as_str() {
        None => Some("No tool of yours matches."),
        Some(best) if view.catalog().index().fits(query, best) => None,
        Some(_) => Some(
            "No tool of yours fits well: these only share some words with the request, and you may have none for it.",
        ),
    };
    if let Some(doubt) = doubt {
        let way_out = format!("Name the kind of record and the action, as in \"list {}\".", view.records());
        answer["hint"] = format!("{doubt} {way_out}").into();
    }
    Ok(answer)
}

fn kind(effect: Effect) -> &'static str {
    match effect {
        Effect::Create => "create",
        Effect::Read => "read",
        Effect::Update => "update",
        Effect::Delete => "delete",
        Effect::Auth | Effect::Verify => "auth",
        Effect::Execute => "execute",
    }
}

fn hit(granted: Granted<'_>) -> Value {
    let spec = granted.entry().spec;
    json!({ "name": spec.name, "description": granted.description(), "category": spec.category, "operation": kind(spec.effect) })
}

/// Adds the input schema. With a query, it keeps the required and the relevant arguments, and names the others.
fn with_schema(view: View<'_>, mut hit: Value, granted: Granted<'_>, query: Option<&str>) -> Value {
    let mut schema = Value::Object((*granted.entry().definition().input_schema).clone());
    let is_batch = schema.pointer(BATCH_ITEM).is_some();
    let fields = schema.pointer_mut(if is_batch { BATCH_ITEM } else { "" });
    let mut omitted = Vec::new();
    if let (Some(query), Some(fields)) = (query, fields) {
        let required = fields["required"].as_array().cloned().unwrap_or_default();
        if let Some(properties) = fields["properties"].as_object_mut() {
            let relevant = view.catalog().index().relevant_fields(query, properties);
            omitted.extend(
                properties.keys().filter(|name| !relevant.contains(name) && !required.contains(&json!(name))).cloned(),
            );
            properties.retain(|name, _| !omitted.contains(name));
        }
    }
    hit["input_schema"] = schema;
    if !omitted.is_empty() {
        hit["trimmed"] = true.into();
        hit["omitted_arguments"] = omitted.join(", ").into();
    }
    hit
}
