//! Where an MCP message over HTTP goes once it has been admitted.

use std::sync::Arc;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::batches;
use super::direct::PlainCall;
use super::handler::Handler;
use super::limits::{MAX_MESSAGE_BYTES, Refusal};
use crate::policy::Server;

pub struct Endpoint {
    handler: Handler,
    rmcp: StreamableHttpService<Handler, NeverSessionManager>,
}

impl Endpoint {
    pub fn new(server: Arc<Server>) -> Self {
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
            // `origin::check` does this for every route, and before a key is looked at.
            .disable_allowed_hosts();
        let handler = Handler { server, grant: None };
        let for_rmcp = handler.clone();
        Self { handler, rmcp: StreamableHttpService::new(move || Ok(for_rmcp.clone()), Arc::default(), config) }
    }
}

pub async fn answer(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    // Admission has read the body into one piece, which is not copied here.
    let Ok(message) = to_bytes(body, MAX_MESSAGE_BYTES).await else { return Refusal::BrokenBody.into_response() };
    if let Some(call) = PlainCall::of(&head, &message) {
        return call.answer(&endpoint.handler, &head).await;
    }
    match batches::refusal(&message) {
        Some(refusal) => (StatusCode::BAD_REQUEST, Json(refusal)).into_response(),
        None => Box::pin(endpoint.rmcp.handle(Request::from_parts(head, Body::from(message)))).await.into_response(),
    }
}
