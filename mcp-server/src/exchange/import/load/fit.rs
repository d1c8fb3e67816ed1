//! Holds a record's details, work logs and links to the rules of their tables, so that none can fail a batch.

use std::collections::HashMap;
use std::sync::LazyLock;

use mcp_gate::values::error::quoted;
use mcp_gate::values::{arguments, schema};
use serde_json::{Map, Value, json};

use crate::entities::ticket::Ticket;
use crate::exchange::import::fields::NAME_CHARS;
use crate::exchange::import::record::{DETAILS, PROJECT, SPRINT, TicketRecord, Time};
use crate::types::{Text, Timestamp, Whole};

const LONGEST_ID: usize = 200;
/// Each 24 hours of a work log is a row, so there has to be an end.
const LONGEST_WORK_SECONDS: u32 = 100 * 24 * 3600;

/// What `ticket_create` accepts, and the like for the details that the server otherwise manages.
static RULES: LazyLock<Value> = LazyLock::new(|| {
    let ticket = schema::input::<Ticket>();
    let rules = |name: &str| match name {
        "workflow_status" => schema::input::<Text<200>>(),
        "reopen_count" => schema::input::<Whole<0, 1_000_000>>(),
        _ if name.ends_with("_at") => schema::input::<Timestamp>(),
        _ => ticket["properties"][name].clone(),
    };
    let properties: Map<String, Value> = DETAILS.iter().map(|name| (name.to_string(), rules(name))).collect();
    json!({ "properties": properties })
});

/// Moves what does not fit to a custom field, and returns a warning about each kind moved.
pub fn to_schema(record: &mut TicketRecord) -> Vec<String> {
    let mut unfit = details(record);
    unfit.extend(work_logs(record));
    unfit.extend(links(record));
    let keep = |(name, value): (String, Value)| {
        let (name, text) = (format!("Original {}", name.replace('\0', "")), value.to_string());
        let warning = format!("kept a value that does not fit its field in the custom field {}", quoted(&name));
        // jsonb cannot hold a NUL, but it can hold the JSON text of one.
        record.custom_fields.insert(name, if text.contains("\\u0000") { text.into() } else { value });
        warning
    };
    unfit.into_iter().map(keep).collect()
}

fn details(record: &mut TicketRecord) -> Vec<(String, Value)> {
    let mut unfit = Vec::new();
    for (name, given) in std::mem::take(&mut record.details) {
        if is_project_or_sprint(&name, &given) {
            record.details.insert(name, given);
            continue;
        }
        let cleaned = arguments::clean(&RULES, Map::from_iter([(name.clone(), given.clone())]));
        // Cleaning would cut a time to whole seconds.
        let is_exact = name.ends_with("_at") && given.as_str().is_some_and(|text| text.parse::<Time>().is_ok());
        let value =
            cleaned.map(|cleaned| if is_exact { given.clone() } else { cleaned[&name].clone() }).unwrap_or_else(|_| {
                unfit.push((name.clone(), given));
                Value::Null
            });
        if DETAILS.contains(&name.as_str()) {
            record.custom_fields.entry(format!("Original {name}")).or_insert(Value::Null);
            record.details.insert(name, value);
        }
    }
    unfit
}

fn is_project_or_sprint(name: &str, value: &Value) -> bool {
    let is_name = |value: &Value| value.as_str().is_some_and(|name| is_short_text(name, NAME_CHARS));
    match name {
        PROJECT => value.is_null() || is_name(&value["name"]) && (value["key"].is_null() || is_name(&value["key"])),
        SPRINT => value.is_null() || is_name(value),
        _ => false,
    }
}

fn is_short_text(text: &str, limit: usize) -> bool {
    (1..=limit).contains(&text.chars().count()) && !text.contains('\0')
}

fn work_logs(record: &mut TicketRecord) -> Option<(String, Value)> {
    let mut repeats = HashMap::new();
    for log in &mut record.work_logs {
        log.note = log.note.replace('\0', "\u{fffd}");
        if log.key.is_none() {
            let repeat: &mut u32 = repeats.entry(log.at).or_default();
            log.key = Some(format!("at:{}-{repeat}", log.at.map_or(0, |at| at.timestamp())));
            *repeat += 1;
        }
    }
    let unfit = record.work_logs.extract_if(.., |log| !(1..=LONGEST_WORK_SECONDS).contains(&log.seconds));
    let unfit: Vec<Value> = unfit
        .map(|log| {
            let author = log.author.map(|author| author.name);
            json!({ "author": author, "at": log.at, "seconds": log.seconds, "note": log.note })
        })
        .collect();
    (!unfit.is_empty()).then(|| ("work logs".to_owned(), unfit.into()))
}

fn links(record: &mut TicketRecord) -> Option<(String, Value)> {
    let own_id = record.external_id.as_ref();
    let is_id = |id: &str| is_short_text(id, LONGEST_ID);
    let unfit = record.links.extract_if(.., |link| own_id.is_none_or(|id| *id == link.target) || !is_id(&link.target));
    let unfit: Vec<String> = unfit.map(|link| format!("{} {}", link.kind, link.target)).collect();
    (!unfit.is_empty()).then(|| ("links".to_owned(), unfit.into()))
}
