//! The pages where people sign in and decide waiting writes. No agent key opens any of them.

mod chat_login;
mod inbox;
mod inbox_page;
mod layout;
mod login;
mod password;
mod session;
mod visitor;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{get, post};
use tickets_common::web::{chat_sign_in, protected, script, stylesheet};
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

use crate::dispatch::Server;
use layout::Problem;

/// Room for a full page of selected requests.
const MAX_FORM_BYTES: usize = 32 << 10;
/// Anyone can post a password, and hashing one holds a database connection. The agents need the rest.
const PASSWORDS_AT_ONCE: usize = 2;
const PASSWORD_WAIT: Duration = Duration::from_secs(10);

struct Site {
    server: Arc<Server>,
    chat_url: Option<Url>,
    password_turns: Semaphore,
}

impl Site {
    async fn password_turn(&self) -> Result<SemaphorePermit<'_>, Problem> {
        let turn = tokio::time::timeout(PASSWORD_WAIT, self.password_turns.acquire()).await;
        let busy = Problem(StatusCode::TOO_MANY_REQUESTS, "Too many people are signing in. Try again shortly.");
        turn.ok().and_then(Result::ok).ok_or(busy)
    }
}

pub fn router<S>(server: Arc<Server>, chat_url: Option<Url>) -> Router<S> {
    let pages = Router::new()
        .route("/", get(Redirect::to("/approvals")))
        .route("/login", get(login::form).post(login::submit))
        .route(chat_sign_in::FORM_PATH, get(chat_login::form).post(chat_login::submit))
        .route("/password", get(password::form).post(password::submit))
        .route("/approvals", get(inbox::show).post(inbox::decide))
        .route("/approvals/logout", post(login::sign_out))
        .route("/assets/style.css", stylesheet(include_str!("style.css")))
        .route("/assets/inbox.js", script(include_str!("inbox.js")));
    let site = Site { server, chat_url, password_turns: Semaphore::new(PASSWORDS_AT_ONCE) };
    protected(pages, MAX_FORM_BYTES).with_state(Arc::new(site))
}
