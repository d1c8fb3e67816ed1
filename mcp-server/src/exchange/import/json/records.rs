//! A JSON file's records, parsed one at a time and taken out of their wrappers.

use std::collections::VecDeque;
use std::io::{self, Read};

use serde_json::{Map, Value};

use super::Object;
use super::scan::{IDS, LISTS, Piece, Scanner};
use super::values::{at, id};
use crate::exchange::import::report::BadRow;

/// Keys that wrap one record, or a few that the scanner left whole.
const WRAPPERS: &[&str] =
    &["ticket", "user", "organization", "group", "ticket_field", "audit", "comments", "conversations"];

pub struct Record {
    pub line: u64,
    /// The key it was found under.
    pub list: Option<String>,
    pub object: Object,
    pub bytes: usize,
    pub had_nul: bool,
}

pub fn records(text: impl Read) -> impl Iterator<Item = io::Result<Result<Record, BadRow>>> {
    let mut scanner = Scanner::new(text);
    let mut ready = VecDeque::new();
    std::iter::from_fn(move || {
        while ready.is_empty() {
            match scanner.next_piece().transpose()?.map(parse) {
                Ok(Ok(record)) => unwrap(record, &mut ready),
                other => return Some(other),
            }
        }
        ready.pop_front().map(|record| Ok(Ok(record)))
    })
}

fn parse(Piece { line, list, text }: Piece) -> Result<Record, BadRow> {
    let bad = |cause| BadRow { line, column: None, cause };
    let text = String::from_utf8(text.map_err(bad)?).map_err(|_| {
        bad("the record is not UTF-8 text; name the file's encoding, as in --encoding windows-1252".to_owned())
    })?;
    let mut object: Object = serde_json::from_str(&text)
        .map_err(|error| bad(format!("the record is not valid JSON: {error}, counting from its start")))?;
    let had_nul = text.contains("\\u0000") && replace_nul(&mut object);
    Ok(Record { line, list, object, bytes: text.len(), had_nul })
}

/// PostgreSQL cannot store NUL. Says whether there was one.
fn replace_nul(object: &mut Object) -> bool {
    fn in_text(text: &mut String) -> bool {
        let found = text.contains('\0');
        *text = text.replace('\0', "\u{fffd}");
        found
    }
    fn in_value(value: &mut Value) -> bool {
        match value {
            Value::String(text) => in_text(text),
            Value::Array(items) => items.iter_mut().map(in_value).filter(|found| *found).count() > 0,
            Value::Object(object) => replace_nul(object),
            _ => false,
        }
    }
    let mut found = false;
    for (mut key, mut value) in std::mem::take(object) {
        found |= in_text(&mut key) | in_value(&mut value);
        object.insert(key, value);
    }
    found
}

fn unwrap(record: Record, ready: &mut VecDeque<Record>) {
    let wraps = |key: &str, value: &Value| {
        (value.is_array() && LISTS.contains(&key))
            || ((value.is_array() || value.is_object()) && WRAPPERS.contains(&key))
    };
    let object = &record.object;
    let is_record = IDS.iter().chain(&["subject", "title", "body", "url"]).any(|key| object.contains_key(*key));
    if is_record || !object.iter().any(|(key, value)| wraps(key, value)) {
        return ready.push_back(record);
    }

    // A page of Jira's issues may name their custom fields.
    for (id, name) in object.get("names").and_then(Value::as_object).into_iter().flatten() {
        let object = Map::from_iter([("id".to_owned(), id.as_str().into()), ("name".to_owned(), name.clone())]);
        ready.push_back(Record { list: Some("ticket_fields".to_owned()), object, ..record });
    }
    // Zendesk's comments do not name their ticket, but their page may.
    let in_link = |key| id(&at(object, key)?.as_str()?.split_once("/tickets/")?.1.split_once("/comments")?.0.into());
    let ticket_id = ["ticket_id", "ticket.id"].into_iter().find_map(|key| id(at(object, key)?));
    let ticket_id = ticket_id.or_else(|| ["next_page", "previous_page", "links.next"].into_iter().find_map(in_link));
    for (key, value) in record.object.into_iter().filter(|(key, value)| wraps(key, value)) {
        let items = if let Value::Array(items) = value { items } else { vec![value] };
        for item in items {
            // Anything else becomes a record that no format recognises, and so is reported.
            let mut object = if let Value::Object(object) = item { object } else { Map::new() };
            if let ("comments" | "conversations", Some(ticket_id)) = (key.as_str(), &ticket_id) {
                object.entry("ticket_id").or_insert(ticket_id.as_str().into());
            }
            ready.push_back(Record { list: Some(key.clone()), object, ..record });
        }
    }
}
