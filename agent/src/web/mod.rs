//! The chat page. It holds keys that can ask for a change, and nothing that can decide one.

mod api;
mod chat;
mod markdown;
mod page;
mod person_keys;
mod problem;
mod record;
mod sessions;
mod sign_in;
mod updates;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use person_keys::PersonKeys;
use sessions::Sessions;
use tickets_common::secrets::new_secret;
use tickets_common::web::chat_sign_in::RETURN_PATH;
use tickets_common::web::layout::Layout;
use tickets_common::web::origin::{self, AllowedHosts};
use tickets_common::web::{protected, script, stylesheet};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use url::Url;

use crate::agent::Agent;
use crate::run::MAX_QUESTION_BYTES;

const LAYOUT: Layout = Layout("tickets-agent");
/// JSON may spend six bytes on one.
const MAX_BODY_BYTES: usize = MAX_QUESTION_BYTES * 6 + 100;
const ANSWERS_AT_ONCE: usize = 8;

/// As a browser reaches them.
pub struct Addresses {
    pub chat: Url,
    pub server: Url,
}

pub struct Site {
    /// With its own key.
    agent: Arc<Agent>,
    addresses: Addresses,
    link_token: String,
    person_keys: PersonKeys,
    sessions: Sessions,
    answer_turns: Arc<Semaphore>,
}

impl Site {
    pub fn new(agent: Agent, key: String, addresses: Addresses) -> anyhow::Result<Self> {
        Ok(Self {
            person_keys: PersonKeys::new(&agent.profile.server, key)?,
            sessions: Sessions::new(&addresses.chat),
            agent: Arc::new(agent),
            addresses,
            link_token: new_secret("tal"),
            answer_turns: Arc::new(Semaphore::new(ANSWERS_AT_ONCE)),
        })
    }

    /// Signs in whoever opens it, with the reach of the agent's own key.
    pub fn ready_link(&self) -> String {
        format!("{}signin/link?token={}", self.addresses.chat, self.link_token)
    }

    pub async fn serve(self, listener: TcpListener, hosts: AllowedHosts) -> anyhow::Result<()> {
        let pages = Router::new()
            .route("/", get(page::show))
            .route("/signin/link", get(sign_in::by_link))
            .route("/signin/start", get(sign_in::start))
            .route(RETURN_PATH, get(sign_in::finish))
            .route("/signout", post(sign_in::sign_out))
            .route("/api/conversation", get(api::read_on).post(api::ask).delete(api::start_anew))
            .route("/api/previous", post(api::go_back))
            .route("/api/retry", post(api::retry))
            .route("/api/stop", post(api::stop))
            .route("/assets/style.css", stylesheet(include_str!("assets/style.css")))
            .route("/assets/cards.js", script(include_str!("assets/cards.js")))
            .route("/assets/chat.js", script(include_str!("assets/chat.js")))
            .route("/assets/draft.js", script(include_str!("assets/draft.js")))
            .route("/assets/feed.js", script(include_str!("assets/feed.js")))
            .route("/assets/text.js", script(include_str!("assets/text.js")))
            .route("/assets/turn.js", script(include_str!("assets/turn.js")));
        let router = protected(pages, MAX_BODY_BYTES)
            .route_layer(from_fn_with_state(Arc::new(hosts), origin::check))
            .route("/health", get("ok\n"))
            .layer(axum::middleware::map_request(tickets_common::web::head::limit))
            .with_state(Arc::new(self));
        // Without TCP_NODELAY, each piece of an answer would wait for the last one's acknowledgement.
        Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).await?)
    }
}
