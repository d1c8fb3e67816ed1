//! Cuts what the server says about operations down to the agent's config. A key may reach more than that.

use serde_json::Value;

use super::Definitions;

/// Removes ungranted operations from a look-up's answer, and puts the checked descriptions in.
pub fn look_up(answer: &mut Value, granted: &Definitions) {
    let is_granted = |name: &Value| name.as_str().is_some_and(|name| granted.contains_key(name));
    let Some(fields) = answer.as_object_mut() else { return };
    let lists_entity = fields.get("entity").and_then(Value::as_str).map(|entity| format!("{entity}_list"));
    if lists_entity.is_some_and(|list| !granted.contains_key(&list)) {
        fields.retain(|key, _| key != "fields" && key != "filters");
    }
    for (key, value) in fields.iter_mut() {
        match (key.as_str(), value) {
            ("tools", Value::Array(hits)) => {
                hits.retain(|hit| is_granted(&hit["name"]));
                hits.iter_mut().for_each(|hit| describe(hit, granted));
            }
            ("categories" | "entities", Value::Object(menu)) => menu.retain(|_, names| {
                names.as_array_mut().is_some_and(|names| {
                    names.retain(is_granted);
                    !names.is_empty()
                })
            }),
            ("actions", Value::Object(actions)) => actions.retain(|name, description| {
                granted.get(name).map(|definition| *description = definition.description.as_str().into()).is_some()
            }),
            _ => {}
        }
    }
    if let Some(hits) = answer["tools"].as_array().map(Vec::len) {
        answer["count"] = hits.into();
    }
    describe(answer, granted);
}

fn describe(operation: &mut Value, granted: &Definitions) {
    let name = ["name", "function_name", "action"].iter().find_map(|key| operation[key].as_str());
    if let Some(definition) = name.and_then(|name| granted.get(name)) {
        operation["description"] = definition.description.as_str().into();
    }
}

/// Removes ungranted operations from the choices of a service's `call` or `query`. False if none is left.
pub fn choices(tool: &str, schema: &mut Value, granted: &Definitions) -> bool {
    let (pointer, suffix) = match tool {
        "call" => ("/properties/action/enum", ""),
        "query" => ("/properties/entity/enum", "_list"),
        _ => return true,
    };
    schema.pointer_mut(pointer).and_then(Value::as_array_mut).is_some_and(|choices| {
        choices.retain(|choice| granted.contains_key(&format!("{}{suffix}", choice.as_str().unwrap_or_default())));
        !choices.is_empty()
    })
}
