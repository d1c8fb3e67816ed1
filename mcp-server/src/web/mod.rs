//! The pages where people sign in and decide waiting writes. No agent key opens any of them.

mod cookies;
mod inbox;
mod inbox_page;
mod layout;
mod login;
mod password;
mod session;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header::{self, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::map_response;
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::dispatch::Server;
use layout::Problem;

/// Room for a full page of selected requests.
const MAX_FORM_BYTES: usize = 32 << 10;
/// Anyone can post a password, and hashing one holds a database connection. The agents need the rest.
const PASSWORDS_AT_ONCE: usize = 2;
const PASSWORD_WAIT: Duration = Duration::from_secs(10);

struct Site {
    server: Arc<Server>,
    password_turns: Semaphore,
}

impl Site {
    async fn password_turn(&self) -> Result<SemaphorePermit<'_>, Problem> {
        let turn = tokio::time::timeout(PASSWORD_WAIT, self.password_turns.acquire()).await;
        let busy = Problem(StatusCode::TOO_MANY_REQUESTS, "Too many people are signing in. Try again shortly.");
        turn.ok().and_then(Result::ok).ok_or(busy)
    }
}

pub fn router<S>(server: Arc<Server>) -> Router<S> {
    let asset = |kind: &'static str, text: &'static str| get(([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(Redirect::to("/approvals")))
        .route("/login", get(login::form).post(login::submit))
        .route("/logout", post(login::sign_out))
        .route("/password", get(password::form).post(password::submit))
        .route("/approvals", get(inbox::show).post(inbox::decide))
        .route("/assets/style.css", asset("text/css; charset=utf-8", include_str!("style.css")))
        .route("/assets/inbox.js", asset("text/javascript; charset=utf-8", include_str!("inbox.js")))
        .route_layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .route_layer(map_response(protect))
        .with_state(Arc::new(Site { server, password_turns: Semaphore::new(PASSWORDS_AT_ONCE) }))
}

async fn protect(mut response: Response) -> Response {
    let policy = "default-src 'none'; style-src 'self'; script-src 'self'; form-action 'self'; \
                  base-uri 'none'; frame-ancestors 'none'";
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        // With no-referrer, browsers post forms with `Origin: null`, which the origin check refuses.
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
