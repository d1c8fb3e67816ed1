//! A prompt as the API takes it.

use serde_json::{Map, Value, json};

use super::reasoning;
use crate::conversation::{Message, marked_untrusted};
use crate::model::{Prompt, RequestedCall};
use crate::toolbox::Definition;

const MAX_NAME_CHARS: usize = 64;

pub fn body(model: &str, prompt: Prompt<'_>) -> Value {
    let system = json!({ "role": "system", "content": prompt.system });
    let mut body = json!({ "model": model, "stream": true, "stream_options": { "include_usage": true } });
    body["messages"] = std::iter::once(system).chain(prompt.messages.iter().map(message)).collect();
    // An empty list is refused.
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    body
}

fn tool((name, Definition { description, input_schema }): (&String, &Definition)) -> Value {
    json!({ "type": "function", "function": { "name": name, "description": description, "parameters": input_schema } })
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({ "role": "user", "content": text }),
        Message::Tool { call_id, result } => {
            json!({ "role": "tool", "tool_call_id": call_id, "content": marked_untrusted(result) })
        }
        Message::Assistant { text, calls } => {
            let mut message = json!({ "role": "assistant", "content": text });
            if let Some(first) = calls.first() {
                message["tool_calls"] = calls.iter().map(call).collect();
                reasoning::give_back(&first.echo, &mut message);
            }
            message
        }
    }
}

/// Endpoints refuse a history that holds an impossible name, or arguments that are not an object, even
/// their own model's. The call's result says what was wrong.
fn call(RequestedCall { id, name, arguments, echo }: &RequestedCall) -> Value {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let name = if name.is_empty() { "_" } else { &name[..name.len().min(MAX_NAME_CHARS)] };
    let arguments = if serde_json::from_str::<Map<_, _>>(arguments).is_ok() { arguments } else { "{}" };
    let mut call = json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } });
    if let Some(extra) = &echo.extra_content {
        call["extra_content"] = extra.clone();
    }
    call
}
