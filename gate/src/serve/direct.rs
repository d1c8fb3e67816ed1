//! Answers a plain `tools/call` over HTTP without rmcp, which starts a whole service for each request and copies a
//! result three times. The call itself takes the same path. Anything unusual or wrong is left for rmcp to judge.

use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use rmcp::model::{
    CallToolRequestMethod, CallToolRequestParams, JsonRpcError, JsonRpcVersion2_0, ProtocolVersion, RequestId,
    RequestMetaObject,
};
use serde::Deserialize;

use super::handler::{Handler, hang_up};

const JSON: &str = "application/json";
const NEWEST: ProtocolVersion = ProtocolVersion::V_2026_07_28;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: CallToolRequestParams,
}

pub struct PlainCall {
    id: RequestId,
    params: CallToolRequestParams,
    meta: RequestMetaObject,
    is_newest: bool,
}

impl PlainCall {
    pub fn of(head: &Parts, body: &[u8]) -> Option<Self> {
        let header = |name: &str| {
            let mut values = head.headers.get_all(name).iter();
            values.next().filter(|_| values.next().is_none())?.to_str().ok()
        };
        let accepts = |kind| header("accept").is_some_and(|all| all.split(',').any(|each| each.trim() == kind));
        let protocol = header("mcp-protocol-version")?;
        let is_newest = protocol == NEWEST.as_str();
        let has_plain_head = head.method == Method::POST
            && header("content-type") == Some(JSON)
            && accepts(JSON)
            && accepts("text/event-stream")
            && !head.headers.contains_key("mcp-session-id")
            && (is_newest || ProtocolVersion::KNOWN_VERSIONS.iter().any(|it| it.as_str() == protocol && *it < NEWEST));
        if !has_plain_head {
            return None;
        }
        let Message { id, mut params, .. } = serde_json::from_slice(body).ok()?;
        let meta = params.meta.take().unwrap_or_default();
        let head_and_body_agree = match is_newest {
            true => {
                meta.protocol_version() == Some(NEWEST)
                    && meta.missing_required_keys(&NEWEST).is_empty()
                    && header("mcp-method") == Some("tools/call")
                    && header("mcp-name") == Some(&params.name)
            }
            false => meta.protocol_version().is_none(),
        };
        head_and_body_agree.then_some(Self { id, params, meta, is_newest })
    }

    pub async fn answer(self, handler: &Handler, head: &Parts) -> Response {
        let reply = match handler.call(self.params, &self.meta, Some(head), hang_up(head)).await {
            Ok(Ok(output)) => result(&self.id, self.is_newest, output.as_str(), false),
            Ok(Err(text)) => result(&self.id, self.is_newest, &text, true),
            Err(error) => serde_json::to_vec(&JsonRpcError::new(Some(self.id), error)),
        };
        reply.map(|json| ([(CONTENT_TYPE, JSON)], json)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
    }
}

/// Unless it is an error's, `text` is JSON, and goes in a second time as it is.
fn result(id: &RequestId, is_newest: bool, text: &str, is_error: bool) -> serde_json::Result<Vec<u8>> {
    let mut json = Vec::with_capacity(text.len() * 9 / 4 + 200);
    json.extend(br#"{"jsonrpc":"2.0","id":"#);
    serde_json::to_writer(&mut json, id)?;
    json.extend(br#","result":{"#);
    if is_newest {
        json.extend(br#""resultType":"complete","#);
    }
    json.extend(br#""content":[{"type":"text","text":"#);
    serde_json::to_writer(&mut json, text)?;
    if is_error {
        json.extend(br#"}],"isError":true}}"#);
    } else {
        json.extend(br#"}],"structuredContent":"#);
        json.extend(text.as_bytes());
        json.extend(br#","isError":false}}"#);
    }
    Ok(json)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The integration tests, which compare the two ways, choose between them by this header.
    #[test]
    fn a_usual_call_is_plain_and_one_with_a_weight_in_accept_is_not() {
        let is_plain = |accept: &str| {
            let request = axum::http::Request::post("/mcp").header("Accept", accept).header(CONTENT_TYPE, JSON);
            let (head, ()) = request.header("MCP-Protocol-Version", "2025-11-25").body(()).unwrap().into_parts();
            PlainCall::of(&head, br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}"#).is_some()
        };
        assert!(is_plain("application/json, text/event-stream"));
        assert!(!is_plain("application/json;q=1, text/event-stream"));
    }
}
