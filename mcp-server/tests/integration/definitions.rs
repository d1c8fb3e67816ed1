//! What `tools/list` says, checked for every tool.

use std::fs;
use std::path::Path;

use crate::support::*;

pub fn every_tool() -> Vec<Value> {
    let mut command = bare_command(Path::new("/"));
    let listed = Finished::of(command.args(["tools", "--all-tools", "--role", "admin", "--surface", "full"])).stdout();
    serde_json::from_value(serde_json::from_str::<Value>(&listed).unwrap()["tools"].take()).unwrap()
}

/// JSON with one line for each argument and each field of the result.
fn laid_out(value: &Value, levels: usize, indent: &str) -> String {
    let Some(fields) = value.as_object().filter(|fields| levels > 0 && fields.values().any(Value::is_object)) else {
        return value.to_string();
    };
    let inner = format!("{indent}  ");
    let line =
        |(name, value): (&String, &Value)| format!("{inner}{}: {}", json!(name), laid_out(value, levels - 1, &inner));
    format!("{{\n{}\n{indent}}}", fields.iter().map(line).collect::<Vec<_>>().join(",\n"))
}

/// A change to what a tool accepts, returns or claims must show in review.
#[test]
fn each_tool_matches_its_snapshot() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots");
    let tools = every_tool();
    for tool in &tools {
        let (file, now) =
            (folder.join(format!("{}.json", tool["name"].as_str().unwrap())), laid_out(tool, 3, "") + "\n");
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&file, &now).unwrap();
        }
        let before = fs::read_to_string(&file).unwrap_or_default();
        assert!(before == now, "{} differs. If that is meant, run with UPDATE_SNAPSHOTS=1", file.display());
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), tools.len(), "a snapshot has no tool");
}

fn assert_portable(schema: &Value, path: &str) {
    assert!(schema["type"].is_string(), "{path} needs exactly one type");
    for keyword in ["$ref", "$defs", "anyOf", "oneOf", "allOf", "additionalProperties"] {
        assert!(schema.get(keyword).is_none(), "{path} uses {keyword}");
    }
    if let Some(format) = schema["format"].as_str() {
        assert!(["date-time", "date", "email", "uri"].contains(&format), "{path} has the format {format}");
    }
    if schema["type"] == "array" {
        assert_portable(&schema["items"], &format!("{path}[]"));
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        assert_portable(property, &format!("{path}.{name}"));
    }
}

#[test]
fn input_schemas_are_plain_enough_for_every_client() {
    let listed = |flags: &str| {
        let mut command = bare_command(Path::new("/"));
        let printed = Finished::of(command.args(["tools", "--all-tools"]).args(flags.split(' '))).stdout();
        serde_json::from_str::<Value>(&printed).unwrap()["tools"].as_array().unwrap().clone()
    };
    let meta_tools = ["--surface search", "--surface intents", "--service tickets"].map(listed).concat();
    for tool in every_tool().into_iter().chain(meta_tools) {
        let name = tool["name"].as_str().unwrap();
        assert!(tool["inputSchema"]["properties"].is_object(), "{name} has no properties");
        assert_portable(&tool["inputSchema"], name);
        assert!("tickets-mcp".len() + name.len() <= 60);
    }
}
