//! Refuses JSON-RPC batches, by name. One would run many calls on a single turn of the limits.

use axum::Json;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::limits::{MAX_MESSAGE_BYTES, Refusal};

/// The answer to `message`, if it is a batch.
pub fn refusal(message: &[u8]) -> Option<Value> {
    let why = "This server takes no JSON-RPC batches, although protocol 2025-03-26 has them. Nothing in this one was \
               run. Send each message by itself.";
    let error = || json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32600, "message": why } });
    let is_batch = message.trim_ascii_start().starts_with(b"[") && serde_json::from_slice::<Value>(message).is_ok();
    is_batch.then(error)
}

/// For `map_request`, after admission. That has read the body into one piece, which is not copied here.
pub async fn refuse(request: Request) -> Result<Request, Response> {
    let (head, body) = request.into_parts();
    let bytes = to_bytes(body, MAX_MESSAGE_BYTES).await.map_err(|_| Refusal::BrokenBody.into_response())?;
    match refusal(&bytes) {
        Some(refusal) => Err((StatusCode::BAD_REQUEST, Json(refusal)).into_response()),
        None => Ok(Request::from_parts(head, bytes.into())),
    }
}
