//! Stateless streamable HTTP.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use futures_util::FutureExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tickets_common::web::chat_sign_in::KEY_PATH;
use tickets_common::web::origin::{self, AllowedHosts};
use tokio::net::TcpListener;
use url::Url;

use super::handler::Handler;
use super::{MAX_MESSAGE_BYTES, chat_key, oauth, shortcut};
use crate::access::keys::{Authenticator, bearer};
use crate::dispatch::Server;
use crate::surface::SERVICES;

/// How long calls in flight may take to finish after a signal.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(8);
const READY_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves until Ctrl-C or SIGTERM.
pub async fn serve(
    server: Arc<Server>,
    listener: TcpListener,
    hosts: AllowedHosts,
    chat_url: Option<Url>,
) -> anyhow::Result<()> {
    crate::background::start(server.clone());
    let stop = tickets_common::shutdown_signal()?.shared();
    // Without TCP_NODELAY a reply can wait 40 ms for the client's delayed acknowledgement.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let serving = axum::serve(listener, router(server, hosts, chat_url)).with_graceful_shutdown(stop.clone());
    tokio::select! {
        served = serving => served?,
        () = stop.then(|()| tokio::time::sleep(SHUTDOWN_GRACE)) => tracing::warn!("closing the connections still open"),
    }
    tracing::info!("stopped");
    Ok(())
}

fn router(server: Arc<Server>, hosts: AllowedHosts, chat_url: Option<Url>) -> Router {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
        // `origin::check` does this for every route, and before a key is looked at.
        .disable_allowed_hosts();
    let handler = Handler { server: server.clone(), fixed_caller: None };
    let mcp = StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(NeverSessionManager::default()), config);
    let paths = SERVICES.iter().map(|service| format!("/mcp/{}", service.name)).chain(["/mcp".into()]);
    paths
        .fold(Router::new(), |router, path| router.route_service(&path, mcp.clone()))
        .route_layer(from_fn_with_state(server.clone(), shortcut::answer))
        .route(KEY_PATH, chat_key::routes())
        .route_layer(from_fn_with_state(Arc::new(Authenticator::new(server.database.clone())), require_key))
        .route_layer(from_fn_with_state(server.clone(), oauth::accept_token))
        .merge(oauth::metadata(server.oauth.as_ref()))
        .merge(crate::web::router(server.clone(), chat_url))
        .route_layer(from_fn_with_state(Arc::new(hosts), origin::check))
        .route("/health", get("ok\n"))
        .route("/ready", get(ready))
        .with_state(server)
}

async fn require_key(State(keys): State<Arc<Authenticator>>, mut request: Request, next: Next) -> Response {
    if oauth::has_caller(&request) {
        return next.run(request).await;
    }
    let caller = match bearer(request.headers()) {
        Some(secret) => keys.caller(secret).await,
        None => Ok(None),
    };
    match caller {
        Ok(Some(caller)) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Ok(None) => {
            let help = "Send `Authorization: Bearer KEY`. `tickets-mcp key create --agent support` makes a key.\n";
            (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], help).into_response()
        }
        Err(error) => {
            tracing::error!(%error, "cannot check a key");
            (StatusCode::SERVICE_UNAVAILABLE, "The key cannot be checked now. Try again shortly.\n").into_response()
        }
    }
}

async fn ready(State(server): State<Arc<Server>>) -> (StatusCode, &'static str) {
    let ping = server.database.outside_tenants::<()>(sqlx::query("SELECT"));
    match tokio::time::timeout(READY_TIMEOUT, ping).await {
        Ok(Ok(_)) => (StatusCode::OK, "ready\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n"),
    }
}
