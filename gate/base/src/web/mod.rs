//! The guards and the look that the inbox and the chat page share.

pub mod chat_sign_in;
pub mod cookies;
pub mod head;
pub mod layout;
pub mod origin;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{MethodRouter, get};
use url::Url;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// Adds the base stylesheet, a limit on bodies and the protective headers to a site's routes.
pub fn protected<S: Clone + Send + Sync + 'static>(pages: Router<S>, max_body_bytes: usize) -> Router<S> {
    pages
        .route("/assets/base.css", stylesheet(include_str!("base.css")))
        .route_layer(DefaultBodyLimit::max(max_body_bytes))
        .route_layer(map_response(add_headers))
}

pub fn stylesheet<S: Clone + Send + Sync + 'static>(text: &'static str) -> MethodRouter<S> {
    get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], text))
}

pub fn script<S: Clone + Send + Sync + 'static>(text: &'static str) -> MethodRouter<S> {
    get(([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], text))
}

/// The origin in a setting that says where browsers reach a site. `NAME=` in a compose or `.env` file means unset.
pub fn site_address(name: &str, setting: Option<&str>) -> anyhow::Result<Option<Url>> {
    let Some(text) = setting.map(str::trim).filter(|text| !text.is_empty()) else { return Ok(None) };
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url.filter(|url| url.as_str() == format!("{}/", url.origin().ascii_serialization())) {
        None => anyhow::bail!("{name} holds {text:?}. Give an address with no path, such as https://help.example.com"),
        origin => Ok(origin),
    }
}

async fn add_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
        // With no-referrer, browsers post forms with `Origin: null`, which the origin check refuses.
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
