//! Answers an ordinary `tools/call` without rmcp's per-request set-up, which costs as much as the query.
//!
//! It runs after the key check and goes through the same surface and gate. It takes only a request
//! that is plainly valid; anything else goes on to rmcp untouched. A test compares the two.

use std::sync::Arc;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use rmcp::model::NumberOrString;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tickets_common::telemetry::TRACEPARENT;

use crate::access::Caller;
use crate::dispatch::{Server, traced};
use crate::error::ToolError;
use crate::limits::admission::note_failure;
use crate::surface::{self, Service};

const MAX_BODY_BYTES: usize = 64 << 10;
const STATELESS_PROTOCOL: &str = "2026-07-28";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolCall<'a> {
    jsonrpc: &'a str,
    id: NumberOrString,
    method: &'a str,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params<'a> {
    name: &'a str,
    #[serde(default)]
    arguments: Map<String, Value>,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

pub async fn answer(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let is_small = request.body().size_hint().upper().is_some_and(|bytes| bytes <= MAX_BODY_BYTES as u64);
    if request.method() != Method::POST || !is_small {
        return next.run(request).await;
    }
    let (parts, body) = request.into_parts();
    let Ok(bytes) = to_bytes(body, MAX_BODY_BYTES).await else { return StatusCode::BAD_REQUEST.into_response() };
    let call = serde_json::from_slice::<ToolCall>(&bytes).ok().filter(|call| call.is_plain(&parts.headers));
    let (Some(call), Some(caller)) = (call, parts.extensions.get::<Arc<Caller>>()) else {
        return next.run(Request::from_parts(parts, Body::from(bytes))).await;
    };

    let is_stateless = only(&parts.headers, "mcp-protocol-version") == Some(STATELESS_PROTOCOL);
    let kind = if is_stateless { r#""resultType":"complete","# } else { "" };
    let as_text = |text: &str| format!(r#"{kind}"content":[{{"type":"text","text":{}}}]"#, to_json(&text));
    let service = Service::at_path(parts.uri.path());
    let traceparent = call.params.meta[TRACEPARENT].as_str().or_else(|| only(&parts.headers, TRACEPARENT));
    let running = surface::call(&server, caller, service, call.params.name, call.params.arguments);
    let outcome = match traced(caller, traceparent, running).await {
        Ok(output) => {
            let output = output.as_str();
            format!(r#""result":{{{},"structuredContent":{output},"isError":false}}"#, as_text(output))
        }
        Err(error @ ToolError::UnknownTool) => {
            format!(r#""error":{}"#, json!({ "code": -32602, "message": error.to_string() }))
        }
        Err(error) => {
            note_failure(&parts.extensions, &error);
            format!(r#""result":{{{},"isError":true}}"#, as_text(&error.to_string()))
        }
    };
    ([(CONTENT_TYPE, "application/json")], format!(r#"{{"jsonrpc":"2.0","id":{},{outcome}}}"#, to_json(&call.id)))
        .into_response()
}

impl ToolCall<'_> {
    fn is_plain(&self, headers: &HeaderMap) -> bool {
        let meta = |key: &str| self.params.meta.get(key);
        let names_itself = |header: &str, value: &str| only(headers, header) == Some(value);
        let named_protocol = meta("io.modelcontextprotocol/protocolVersion");
        let follows_its_protocol = match only(headers, "mcp-protocol-version") {
            Some(STATELESS_PROTOCOL) => {
                named_protocol.is_some_and(|protocol| protocol == STATELESS_PROTOCOL)
                    && meta("io.modelcontextprotocol/clientCapabilities").is_some_and(Value::is_object)
                    && names_itself("mcp-method", self.method)
                    && names_itself("mcp-name", self.params.name)
            }
            Some("2025-06-18" | "2025-11-25") => {
                named_protocol.is_none()
                    && (!headers.contains_key("mcp-method") || names_itself("mcp-method", self.method))
                    && !headers.contains_key("mcp-name")
            }
            _ => false,
        };
        follows_its_protocol
            && (self.jsonrpc, self.method) == ("2.0", "tools/call")
            && (self.params.meta.is_null() || self.params.meta.is_object())
            && only(headers, "content-type") == Some("application/json")
            && only(headers, "accept") == Some("application/json, text/event-stream")
    }
}

/// A header's value, if it was sent exactly once.
fn only<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
