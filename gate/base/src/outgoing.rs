//! How requests go out.

use crate::trust::tls;

/// Follows no redirect, which would take keys and records to an address that nobody chose.
pub fn http_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().tls_backend_preconfigured(tls()).redirect(reqwest::redirect::Policy::none())
}
