//! Refuses JSON-RPC batches, by name. One would run many calls on a single turn of the limits.

use serde_json::{Value, json};

/// The answer to `message`, if it is a batch.
pub fn refusal(message: &[u8]) -> Option<Value> {
    let why = "This server takes no JSON-RPC batches, although protocol 2025-03-26 has them. Nothing in this one was \
               run. Send each message by itself.";
    let error = || json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32600, "message": why } });
    let is_batch = message.trim_ascii_start().starts_with(b"[") && serde_json::from_slice::<Value>(message).is_ok();
    is_batch.then(error)
}
