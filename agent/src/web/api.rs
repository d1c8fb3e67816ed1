//! What the page's script calls. A conversation travels as one JSON update a line.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use serde::Deserialize;

use super::Site;
use super::chat::Chat;
use super::problem::Problem;
use super::sessions::Session;
use crate::run::MAX_QUESTION_BYTES;

/// A handler that takes this is reached only from our own page, in a session whose key still works.
pub struct SignedIn(Arc<Session>);

impl FromRequestParts<Arc<Site>> for SignedIn {
    type Rejection = Problem;

    async fn from_request_parts(Parts { headers, .. }: &mut Parts, site: &Arc<Site>) -> Result<Self, Problem> {
        let signed_out = || Problem::new(StatusCode::UNAUTHORIZED, "You are signed out. Load the page again.");
        let session = site.session(headers).await?.ok_or_else(signed_out)?;
        let token = headers.get("x-csrf-token").and_then(|token| token.to_str().ok());
        session.check_form(headers, token.unwrap_or_default())?;
        Ok(Self(session))
    }
}

#[derive(Deserialize)]
pub struct Ask {
    question: String,
}

pub async fn ask(
    State(site): State<Arc<Site>>,
    SignedIn(session): SignedIn,
    Json(Ask { question }): Json<Ask>,
) -> Result<Response, Problem> {
    if question.trim().is_empty() || question.len() > MAX_QUESTION_BYTES {
        let message = format!("A question needs some text, up to {MAX_QUESTION_BYTES} bytes.");
        return Err(Problem(StatusCode::BAD_REQUEST, message));
    }
    let busy =
        |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "The agent is busy with other questions. Ask again shortly.");
    let turn = site.answer_turns.clone().try_acquire_owned().map_err(busy)?;
    let updates = session.chat().ask(session.agent.clone(), question, turn)?;
    Ok(streamed(updates))
}

/// The conversation so far, then the rest of an answer that is under way.
pub async fn replay(SignedIn(session): SignedIn) -> Response {
    streamed(session.chat().follow(0))
}

pub async fn stop(SignedIn(session): SignedIn) -> StatusCode {
    session.chat().stop();
    StatusCode::NO_CONTENT
}

pub async fn start_anew(SignedIn(session): SignedIn) -> StatusCode {
    *session.chat() = Chat::default();
    StatusCode::NO_CONTENT
}

fn streamed(lines: impl Stream<Item = String> + Send + 'static) -> Response {
    // The second header stops nginx from holding the stream back.
    let headers = [("content-type", "application/x-ndjson"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(lines.map(Ok::<_, Infallible>))).into_response()
}
