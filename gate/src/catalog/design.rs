//! The design check: what makes a tool easy for a model to choose and hard to misuse.
//!
//! The command `check` runs it. What needs a database, that examples work and that errors say
//! what to do next, is in the tests that loop over the catalog.

use serde_json::Value;

use super::Catalog;
use crate::catalog::{Definition, Effect, Entry, Spec};
use crate::values::arguments;

/// A hand-written tool's name starts with one of these.
const VERBS: &[&str] = &[
    "add",
    "apply",
    "assign",
    "cancel",
    "check",
    "close",
    "compare",
    "count",
    "create",
    "delete",
    "escalate",
    "export",
    "find",
    "get",
    "issue",
    "list",
    "mark",
    "merge",
    "refund",
    "remove",
    "reopen",
    "request",
    "resolve",
    "run",
    "search",
    "send",
    "set",
    "summarize",
    "update",
];
/// Arguments that hold one of a few words.
const CHOICES: &[&str] = &["event_type", "group_by", "kind", "order", "priority", "role", "sort", "status", "type"];
/// Some clients allow 60 characters for the server's and the tool's name together.
const MAX_NAME: usize = 40;

/// Every fault in `catalog`, each with the name of its operation or entity, and the way to mend it.
pub fn faults(catalog: &Catalog) -> Vec<String> {
    let of_entities = catalog.entities().iter().flat_map(|entity| super::entity_design::faults(catalog, entity));
    let of_offers = super::offer_design::faults(catalog);
    operation_faults(catalog, catalog.operations()).into_iter().chain(of_entities).chain(of_offers).collect()
}

/// The faults of `operations`, whose ids must be those of `catalog`.
pub fn operation_faults(catalog: &Catalog, operations: &[Entry]) -> Vec<String> {
    let singular = |name: &str| name.split('_').map(|word| word.trim_end_matches('s')).collect::<String>();
    let mut all = Vec::new();
    for (index, entry) in operations.iter().enumerate() {
        let (spec, definition) = (&entry.spec, entry.definition());
        let mut found = Vec::new();
        if let Some(twin) = operations[..index].iter().find(|other| singular(other.spec.name) == singular(spec.name)) {
            found.push(format!("its name is too like {}. Name what differs", twin.spec.name));
        }
        check_name(spec, &mut found);
        check_whole(spec, definition, &mut found);
        for (name, rules) in definition.rules["properties"].as_object().into_iter().flatten() {
            if rules["description"].is_null() {
                found.push(format!("`{name}` has no description. Give it a doc comment"));
            }
            // Keys that are the tenant's own cannot be flattened.
            if rules["type"] == "object" && rules["maxProperties"].is_null() && !is_catalog_name(spec) {
                found.push(format!("`{name}` is nested. Models fill flat arguments better: use #[serde(flatten)]"));
            }
            check_argument(catalog, name, rules, &mut found);
        }
        all.extend(found.into_iter().map(|fault| format!("{}: {fault}.", spec.name)));
    }
    all
}

fn is_catalog_name(spec: &Spec) -> bool {
    spec.name.strip_prefix(spec.category).is_some_and(|verb| verb.starts_with('_'))
}

fn check_name(spec: &Spec, found: &mut Vec<String>) {
    if spec.name.len() > MAX_NAME || !spec.name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
        found.push(format!("write its name in snake_case, in at most {MAX_NAME} characters"));
    }
    if !is_catalog_name(spec) && !spec.name.split_once('_').is_some_and(|(verb, _)| VERBS.contains(&verb)) {
        found.push(format!("name it verb first ({}), or {}_VERB", VERBS.join(", "), spec.category));
    }
}

fn check_whole(spec: &Spec, definition: &Definition, found: &mut Vec<String>) {
    if !definition.description.to_lowercase().split_whitespace().any(|word| word == "use") {
        found.push("its description must say when to use it (\"Use it ...\")".into());
    }
    let example = serde_json::from_str(spec.example).map_err(|error| error.to_string());
    if let Err(error) =
        example.and_then(|example| arguments::clean(&definition.rules, example).map_err(|e| e.to_string()))
    {
        found.push(format!("its example does not fit its arguments ({error})"));
    }
    let results = &definition.output_schema["properties"];
    let is_open_list = |field: &Value| field["type"] == "array" && field["maxItems"].is_null();
    let lists =
        spec.effect == Effect::Read && results.as_object().into_iter().flatten().any(|(_, field)| is_open_list(field));
    if lists && (definition.rules["properties"]["cursor"].is_null() || results["has_more"].is_null()) {
        found.push(
            "it returns a list without paging. Flatten Paging into its arguments and Page into its output".into(),
        );
    }
}

fn check_argument(catalog: &Catalog, name: &str, rules: &Value, found: &mut Vec<String>) {
    let has = |keyword: &str| rules.get(keyword).is_some();
    let mut fault = |problem: &str| found.push(format!("`{name}` {problem}"));
    if ["$ref", "anyOf", "oneOf", "allOf"].into_iter().any(has) || !rules["type"].is_string() {
        return fault("has no single type, which some clients reject. Use a plain type, or `choice!` for an enum");
    }
    match rules["type"].as_str().unwrap_or_default() {
        "string" if !has("enum") && !has("maxLength") => fault("has no length limit. Use Text<MAX>"),
        "integer" | "number" if !has("minimum") || !has("maximum") => {
            fault("has no bounds. Use Whole<MIN, MAX> or Limit")
        }
        "array" if !has("maxItems") => fault("has no limit on its items. Use List<T, MAX>"),
        "object" if !has("properties") && !has("maxProperties") => fault("has no limit on its keys. Use FreeForm"),
        _ => {}
    }
    // Choices that each tenant makes up cannot be in the schema. Such a field says #[schemars(extend("x-open" = true))].
    let is_tenants_own = rules["x-open"] == true;
    if rules["type"] == "string" && CHOICES.contains(&name) && !has("enum") && !is_tenants_own {
        fault("takes one of a few words, but the schema does not list them. Use `choice!`");
    }
    let names = |entity: &str| {
        name.strip_suffix("_id").is_some_and(|stem| stem == entity || stem.ends_with(&format!("_{entity}")))
    };
    match catalog.entities().iter().find(|entity| names(entity.spec.name)) {
        Some(entity) if rules["format"] != format!("id:{}", entity.prefix) => {
            fault(&format!("must take ids such as {}-12, as every other tool does. Use Id<..>", entity.prefix));
        }
        _ if name == "id" => fault("does not say what it names. Call it {entity}_id"),
        _ => {}
    }
    if rules["type"] == "array" {
        check_argument(catalog, &format!("{name}[]"), &rules["items"], found);
    }
    for (inner, rules) in rules["properties"].as_object().into_iter().flatten() {
        check_argument(catalog, inner, rules, found);
    }
}
