//! Where a worker takes, keeps and ends a run. No tool leads here. Every request has passed the key check.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CACHE_CONTROL;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use axum::{Extension, Json};
use mcp_gate_base::runs::{Claim, Ending, Offer, Report};

use super::quiet;
use crate::access::{Caller, keys};
use crate::policy::Server;
use crate::policy::runs::{claim, lease};
use crate::values::error::ToolError;

const MAX_BODY_BYTES: usize = 16 << 10;

type Refusal = (StatusCode, String);

pub fn routes() -> MethodRouter<Arc<Server>> {
    post(take).put(renew).delete(end).layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

async fn take(
    State(server): State<Arc<Server>>,
    Extension(agent): Extension<Arc<Caller>>,
    request: HeaderMap,
    Json(wanted): Json<Claim>,
) -> Result<Response, Refusal> {
    if !keys::is_own(&request) {
        return Err((StatusCode::FORBIDDEN, "Only the agent's own key can start a run.".into()));
    }
    let asked_at = Instant::now();
    let offer = claim::next(&server, &agent, &wanted).await.map_err(refusal)?;
    let mark = match offer {
        Offer::Idle(_) => {
            quiet::mark(&server.database, agent.tenant, asked_at).await.map_err(|it| refusal(it.into()))?
        }
        Offer::Run(_) => None,
    };
    Ok(([(CACHE_CONTROL, "no-store")], mark, Json(offer)).into_response())
}

async fn renew(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Arc<Caller>>,
    request: HeaderMap,
) -> Result<StatusCode, Refusal> {
    let renewed = lease::renew(&server.database, caller.tenant, key_of(&request)?).await.map_err(refusal)?;
    renewed.then_some(StatusCode::NO_CONTENT).ok_or_else(lost)
}

async fn end(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Arc<Caller>>,
    request: HeaderMap,
    Json(report): Json<Report>,
) -> Result<Json<Ending>, Refusal> {
    let ending = lease::end(&server.database, caller.tenant, key_of(&request)?, &report).await.map_err(refusal)?;
    ending.map(Json).ok_or_else(lost)
}

fn key_of(request: &HeaderMap) -> Result<[u8; 32], Refusal> {
    keys::of_run(request).ok_or_else(|| (StatusCode::FORBIDDEN, "Send the key that came with the run.".into()))
}

fn lost() -> Refusal {
    (StatusCode::GONE, "This run has lost its lease.".into())
}

fn refusal(error: ToolError) -> Refusal {
    let status = match error {
        ToolError::Refused(_) => StatusCode::FORBIDDEN,
        ToolError::Invalid { .. } | ToolError::NotFound { .. } => StatusCode::UNPROCESSABLE_ENTITY,
        _ => {
            tracing::error!(?error, "cannot serve a worker");
            StatusCode::SERVICE_UNAVAILABLE
        }
    };
    (status, error.to_string())
}
