//! Stateless streamable HTTP.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use futures_util::FutureExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::handler::Handler;
use super::origin::{self, AllowedHosts};
use super::{MAX_MESSAGE_BYTES, shortcut};
use crate::access::keys::Authenticator;
use crate::dispatch::Server;
use crate::surface::SERVICES;

/// How long calls in flight may take to finish after a signal.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(8);
const READY_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves until Ctrl-C or SIGTERM.
pub async fn serve(server: Arc<Server>, listener: TcpListener, hosts: AllowedHosts) -> anyhow::Result<()> {
    crate::background::start(server.clone());
    let stop = tickets_common::shutdown_signal()?.shared();
    // Without TCP_NODELAY a reply can wait 40 ms for the client's delayed acknowledgement.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let serving = axum::serve(listener, router(server, hosts)).with_graceful_shutdown(stop.clone());
    tokio::select! {
        served = serving => served?,
        () = stop.then(|()| tokio::time::sleep(SHUTDOWN_GRACE)) => tracing::warn!("closing the connections still open"),
    }
    tracing::info!("stopped");
    Ok(())
}

fn router(server: Arc<Server>, hosts: AllowedHosts) -> Router {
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
        .route_layer(from_fn_with_state(Arc::new(Authenticator::new(server.database.clone())), require_key))
        .merge(crate::web::router(server.clone()))
        .route_layer(from_fn_with_state(Arc::new(hosts), origin::check))
        .route("/health", get("ok\n"))
        .route("/ready", get(ready))
        .with_state(server)
}

async fn require_key(State(keys): State<Arc<Authenticator>>, mut request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let caller = match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => keys.caller(secret.trim()).await,
        _ => Ok(None),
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
