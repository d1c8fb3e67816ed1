//! Stateless streamable HTTP.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{any, get};
use futures_util::FutureExt;
use mcp_gate_base::program;
use mcp_gate_base::tool_facts::REQUESTS_PATH;
use mcp_gate_base::web::chat_sign_in::{KEY_PATH, TENANT_PATH};
use mcp_gate_base::web::origin::{self, AllowedHosts};
use tokio::net::TcpListener;

use super::connections::Connections;
use super::scrape::{self, Gauge, Gauges};
use super::{chat_key, messages, oauth, own_requests, runs};
use crate::access::keys::bearer;
use crate::metrics;
use crate::policy::Server;
use crate::serve::limits;
use crate::serve::limits::admission::{Admission, admit_call, admit_page};
use crate::serve::limits::body::turn_away;
use crate::serve::limits::keys::GuardedKeys;
use crate::surface::mcp_paths;

/// How long calls in flight may take to finish after a signal.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(8);
const READY_TIMEOUT: Duration = Duration::from_secs(2);

/// What `serve` was told, checked before any port opens.
pub struct Setup {
    pub hosts: AllowedHosts,
    pub limits: limits::Settings,
    /// What people open in a browser.
    pub pages: Router<Arc<Server>>,
    pub gauges: &'static [Gauge],
}

/// Serves until Ctrl-C or SIGTERM.
pub async fn serve(
    server: Arc<Server>,
    listener: TcpListener,
    metrics_listener: Option<TcpListener>,
    setup: Setup,
) -> anyhow::Result<()> {
    crate::policy::background::start(server.clone());
    let stop = mcp_gate_base::shutdown_signal()?.shared();
    let limits = &setup.limits;
    let admission = Arc::new(Admission::new(limits, server.database.pool_use().most));
    let connections = Arc::new(Connections::new(limits.max_connections.get() as usize, limits.client_timeout()));
    if let Some(listener) = metrics_listener {
        let (database, admission, connections) = (server.database.clone(), admission.clone(), connections.clone());
        scrape::start(listener, Gauges { database, admission, connections, own: setup.gauges });
    }
    tokio::select! {
        () = connections.serve(listener, router(server, admission, setup), stop.clone()) => {}
        () = stop.then(|()| tokio::time::sleep(SHUTDOWN_GRACE)) => tracing::warn!("closing the connections still open"),
    }
    tracing::info!("stopped");
    Ok(())
}

fn router(server: Arc<Server>, admission: Arc<Admission>, setup: Setup) -> Router {
    let mcp = any(messages::answer).with_state(Arc::new(messages::Endpoint::new(server.clone())));
    let keys = GuardedKeys::new(server.database.clone(), setup.limits.trusted_proxies.clone());
    let catalog = server.gate.catalog();
    mcp_paths(catalog)
        .fold(Router::new(), |router, path| router.route(&path, mcp.clone()))
        .route(KEY_PATH, chat_key::routes())
        .route(TENANT_PATH, get(chat_key::tenant))
        .route(REQUESTS_PATH, get(own_requests::standings))
        .route(mcp_gate_base::runs::PATH, runs::routes())
        .route_layer(from_fn_with_state(admission.clone(), admit_call))
        .route_layer(from_fn_with_state(Arc::new(keys), require_key))
        .route_layer(from_fn_with_state(server.clone(), oauth::accept_token))
        .merge(oauth::metadata(catalog, server.oauth.as_deref()))
        .merge(setup.pages.route_layer(from_fn_with_state(admission, admit_page)))
        .route_layer(from_fn_with_state(Arc::new(setup.hosts), origin::check))
        .route(mcp_gate_base::quiet::PATH, get(super::quiet::check))
        .route("/health", get("ok\n"))
        .route("/ready", get(ready))
        .with_state(server)
}

async fn require_key(State(keys): State<Arc<GuardedKeys>>, mut request: Request, next: Next) -> Response {
    if oauth::has_caller(&request) {
        return next.run(request).await;
    }
    let caller = match bearer(request.headers()) {
        Some(secret) => keys.caller(secret, keys.proxies.client(&request)).await,
        None => Ok(None),
    };
    match caller {
        Ok(Some(caller)) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Ok(None) => {
            metrics::count_refusal("unauthorized");
            let help = format!(
                "Send `Authorization: Bearer KEY`. `{} key create --agent NAME` makes a key.\n",
                program::name()
            );
            turn_away(request.into_body(), (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], help)).await
        }
        Err(refusal) => turn_away(request.into_body(), refusal).await,
    }
}

async fn ready(State(server): State<Arc<Server>>) -> (StatusCode, String) {
    let readiness = tokio::time::timeout(READY_TIMEOUT, server.database.readiness()).await;
    match readiness.unwrap_or(Err("the database does not answer")) {
        Ok(()) => (StatusCode::OK, "ready\n".into()),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
    }
}
