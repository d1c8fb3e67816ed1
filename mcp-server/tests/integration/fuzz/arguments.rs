//! Arguments, cursors and times, in process.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tickets_mcp::arguments::clean;
use tickets_mcp::catalog::{self, Entry};
use tickets_mcp::error::ToolError;
use tickets_mcp::paging::{Cursor, Position};
use tickets_mcp::types::Timestamp;

use super::mutate::TIMES;
use super::*;
use crate::catalog::example;

pub fn mutated_example(entry: &Entry, mutator: &mut Mutator) -> Value {
    let mut arguments = example(entry);
    for _ in 0..=mutator.below(3) {
        let mut changed = arguments.clone();
        mutator.json(&mut changed, &entry.definition().rules);
        // The protocol layer refuses arguments that are no object, or that nest too deeply.
        if changed.is_object() && json!([[[&changed]]]).to_string().parse::<Value>().is_ok() {
            arguments = changed;
        }
    }
    arguments
}

/// Changes the position inside, since a cursor with a broken wrapping never gets far.
pub fn mutated_cursor(cursor: &Value, mutator: &mut Mutator) -> Value {
    let mut inside: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor.as_str().unwrap()).unwrap()).unwrap();
    mutator.json(&mut inside[1], &Value::Null);
    let cursor = BASE64_URL_SAFE_NO_PAD.encode(inside.to_string());
    if mutator.below(5) == 0 { mutator.text(&cursor).into() } else { cursor.into() }
}

#[test]
fn cleaned_arguments_fit_their_schema_and_stay_as_they_are() {
    let (mut run, mut validators) = (Run::new("arguments", 3000), HashMap::new());
    while let Some(mut mutator) = run.next_case() {
        let entry = mutator.pick(catalog::all());
        let (rules, arguments) = (&entry.definition().rules, mutated_example(entry, &mut mutator));
        let validator = validators.entry(entry.spec.name).or_insert_with(|| {
            let mut schema = rules.clone();
            // These are brought into range later, by their type.
            tickets_mcp::schema::visit(&mut schema, &|node| {
                if node.get("format").is_some_and(|format| format == "clamped") {
                    node.retain(|keyword, _| keyword == "type");
                }
            });
            let published = Value::Object(tickets_mcp::schema::published(schema));
            jsonschema::validator_for(&published).unwrap()
        });
        let cleaned = |arguments: &Value| clean(rules, arguments.as_object().unwrap().clone());
        run.judge(&(entry.spec.name, arguments.to_string()), || match cleaned(&arguments) {
            Ok(once) => {
                if let Err(error) = validator.validate(&once) {
                    panic!("{} does not fit {}", error.instance_path(), error.schema_path());
                }
                assert!(cleaned(&once).is_ok_and(|twice| twice == once), "cleaning it again changes it");
                true
            }
            Err(error) => {
                assert!(matches!(error, ToolError::Invalid { .. }), "{error:?}");
                assert!(error.to_string().len() < 4000, "the error repeats a long input");
                false
            }
        });
    }
    run.finish();
}

#[test]
fn times_and_cursors_round_trip() {
    let mut run = Run::new("times and cursors", 3000);
    while let Some(mut mutator) = run.next_case() {
        let seed = *mutator.pick(TIMES);
        let (text, listing) = (mutator.text(seed), mutator.text("listing"));
        run.judge(&text, || {
            let Ok(time) = text.parse::<Timestamp>() else { return false };
            assert!(time.to_string().parse() == Ok(time), "a time does not read back");
            let position: Position = (time, mutator.below(usize::MAX) as i64);
            let cursor = Cursor::new(&listing, &position).unwrap();
            assert!(
                cursor.position::<Position>(&listing).is_ok_and(|read| read == position),
                "a cursor does not read back"
            );
            assert!(cursor.position::<Position>(&[&listing]).is_err(), "a cursor continues another listing");
            let forged: Cursor = serde_json::from_value(mutated_cursor(&json!(cursor), &mut mutator)).unwrap();
            assert!(matches!(forged.position::<Position>(&listing), Ok(_) | Err(ToolError::Invalid { .. })));
            true
        });
    }
    run.finish();
}
