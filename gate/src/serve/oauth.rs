//! OAuth on the wire: the metadata that leads a client to the issuer (RFC 9728), and the challenges (RFC 6750).

use std::sync::Arc;

use crate::catalog::Catalog;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use mcp_gate_base::program;
use serde_json::json;

use crate::access::Caller;
use crate::access::keys::bearer;
use crate::access::oauth::{Config, OAuth, Refusal, is_token};
use crate::metrics;
use crate::policy::Server;
use crate::serve::limits::body::turn_away;
use crate::surface::mcp_paths;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// One document for each address that speaks MCP, since a client checks that it names the address it dialled.
pub fn metadata<S: Clone + Send + Sync + 'static>(catalog: &Catalog, oauth: Option<&OAuth>) -> Router<S> {
    let Some(OAuth { config, .. }) = oauth else { return Router::new() };
    let document = |path: &str| {
        let mut document = json!({
            "resource": format!("{}{path}", config.origin),
            "authorization_servers": [config.issuer],
            "bearer_methods_supported": ["header"],
            "resource_name": program::name(),
        });
        if !config.scopes.is_empty() {
            document["scopes_supported"] = json!(config.scopes);
        }
        get(Json(document))
    };
    let at_root = Router::new().route(WELL_KNOWN, document("/mcp"));
    mcp_paths(catalog).fold(at_root, |router, path| router.route(&format!("{WELL_KNOWN}{path}"), document(&path)))
}

/// Runs before the key check. It turns a token into a caller, and adds the way to the issuer to that check's 401.
pub async fn accept_token(State(server): State<Arc<Server>>, mut request: Request, next: Next) -> Response {
    let Some(oauth) = server.oauth.as_ref().filter(|_| request.uri().path().starts_with("/mcp")) else {
        return next.run(request).await;
    };
    let (path, secret) = (request.uri().path().to_owned(), bearer(request.headers()));
    let has_secret = secret.is_some();
    if let Some(token) = secret.filter(|secret| is_token(secret)) {
        match oauth.caller(&server.database, &path, token).await {
            Ok(caller) => request.extensions_mut().insert(caller),
            Err(refused) => {
                metrics::count_refusal("unauthorized");
                return turn_away(request.into_body(), refusal(&oauth.config, &path, refused)).await;
            }
        };
    }
    match next.run(request).await {
        response if response.status() != StatusCode::UNAUTHORIZED => response,
        _ if has_secret => {
            refusal(&oauth.config, &path, Refusal::Invalid("This is no JWT, and no API key that works."))
        }
        _ => invitation(&oauth.config, &path),
    }
}

pub fn has_caller(request: &Request) -> bool {
    request.extensions().get::<Arc<Caller>>().is_some()
}

/// The answer to a request at `path` that has no credentials at all.
fn invitation(config: &Config, path: &str) -> Response {
    let help = "Sign in with OAuth, or send an API key as `Authorization: Bearer KEY`.\n";
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, challenge(config, path, &config.scope()))], help).into_response()
}

fn refusal(config: &Config, path: &str, refusal: Refusal) -> Response {
    // Anyone can send tokens, so they must not be able to fill the log.
    tracing::debug!(?refusal, "refused a token");
    let (status, error, reason, scope) = match refusal {
        Refusal::Invalid(reason) => (StatusCode::UNAUTHORIZED, "invalid_token", reason, config.scope()),
        Refusal::NeedsScopes(needed) => {
            (StatusCode::FORBIDDEN, "insufficient_scope", "The token lacks a scope.", config.scope_with(&needed))
        }
        // No challenge, because signing in again would not help.
        Refusal::Unmapped(reason) => {
            return (StatusCode::FORBIDDEN, format!("{reason} Ask whoever runs this {}.\n", program::tenant_noun()))
                .into_response();
        }
        Refusal::Unavailable => {
            let help = "The token cannot be checked now. Try again shortly.\n";
            return (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "10")], help).into_response();
        }
    };
    let challenge = format!(r#"{}, error="{error}", error_description="{reason}""#, challenge(config, path, &scope));
    (status, [(WWW_AUTHENTICATE, challenge)], format!("{reason}\n")).into_response()
}

fn challenge(config: &Config, path: &str, scope: &str) -> String {
    let scope = if scope.is_empty() { String::new() } else { format!(r#", scope="{scope}""#) };
    format!(r#"Bearer resource_metadata="{}{WELL_KNOWN}{path}"{scope}"#, config.origin)
}
