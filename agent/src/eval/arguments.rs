//! Compares arguments as the server reads them, going by the tool's schema.

use anyhow::{Context, ensure};
use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use serde_json::{Map, Value, json};
use tickets_agent_config::quoted_list;

use super::dataset::ArgumentsMatch;
use crate::answer::ToolUse;

type Arguments = Map<String, Value>;

/// Refuses expected arguments that the server would refuse for their names or choices.
pub fn check(schema: &Value, expected: &Arguments) -> anyhow::Result<()> {
    let names = || schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    for (name, value) in expected {
        let rules = schema["properties"].get(name);
        let rules = rules.with_context(|| format!("{name:?} is not among its arguments, {}", quoted_list(names())))?;
        let is_valid = |choices: &Vec<Value>| choices.iter().any(|choice| read(rules, choice) == read(rules, value));
        let is_valid = is_absent(value) || rules["enum"].as_array().is_none_or(is_valid);
        ensure!(is_valid, "{name} cannot be {value}. Choose from {}", rules["enum"]);
    }
    Ok(())
}

pub fn agree(schema: &Value, expected: &Arguments, mode: ArgumentsMatch, used: &ToolUse) -> bool {
    let is_same = |name: &String| {
        let rules = &schema["properties"][name];
        let as_applied = |given: &Arguments| {
            read(rules, given.get(name).filter(|value| !is_absent(value)).unwrap_or(&rules["default"]))
        };
        let wanted = as_applied(expected);
        wanted == as_applied(&used.arguments) || record_found_by(name, used).is_some_and(|id| *id == wanted)
    };
    expected.keys().all(is_same) && (mode == ArgumentsMatch::Subset || used.arguments.keys().all(is_same))
}

/// `1004` may be TKT-1004 or an imported ticket's old id. Only the result tells which.
fn record_found_by<'a>(argument: &str, used: &'a ToolUse) -> Option<&'a Value> {
    used.arguments.get(argument).filter(|value| !is_absent(value))?;
    used.result.as_ref().ok()?.get(argument.strip_suffix("_id")?)?.get("id")
}

fn is_absent(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// One spelling for all those that mean the same. What the schema does not explain stays as it is.
fn read(rules: &Value, value: &Value) -> Value {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let loose = text.trim().to_lowercase();
    let understood = match rules["type"].as_str() {
        _ if value.is_null() => None,
        // A number out of bounds is clamped, or else the call has failed.
        Some("integer" | "number") => loose.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| {
            let bound = |key: &str| rules[key].as_f64().unwrap_or(f64::NAN);
            json!(number.max(bound("minimum")).min(bound("maximum")))
        }),
        Some("boolean") if ["true", "yes", "1"].contains(&loose.as_str()) => Some(json!(true)),
        Some("boolean") if ["false", "no", "0"].contains(&loose.as_str()) => Some(json!(false)),
        Some("string") if rules["enum"].is_array() => Some(json!(loose.replace([' ', '-'], "_"))),
        Some("string") if rules["format"] == "date-time" => moment(&loose).map(|time| json!(time)),
        Some("string") if rules["format"] == "date" => moment(&loose).map(|time| json!(time.date_naive())),
        Some("string") if value.is_number() => Some(json!(text)),
        Some("array") => {
            let items: Vec<Value> = serde_json::from_str(&text).unwrap_or_else(|_| vec![value.clone()]);
            Some(items.iter().map(|item| read(&rules["items"], item)).collect())
        }
        Some("object") => serde_json::from_str::<Arguments>(&text).ok().map(|fields| {
            // In a free-form object, null is a value: it removes a custom field.
            let given = fields.iter().filter(|(name, field)| rules["properties"][name].is_null() || !is_absent(field));
            given.map(|(name, field)| (name.clone(), read(&rules["properties"][name], field))).collect()
        }),
        _ => None,
    };
    understood.unwrap_or_else(|| value.clone())
}

/// A date alone is midnight, and a time without a zone is UTC.
fn moment(text: &str) -> Option<DateTime<Utc>> {
    let text = text.to_uppercase().replacen(' ', "T", 1);
    let without_zone = (text.parse::<NaiveDateTime>().ok())
        .or_else(|| NaiveDateTime::parse_from_str(text.trim_end_matches('Z'), "%Y-%m-%dT%H:%M").ok())
        .or_else(|| text.parse::<NaiveDate>().ok().map(Into::into));
    without_zone.map(|time| time.and_utc()).or_else(|| text.parse().ok())
}
