//! The limit on a request's first line and headers.

use axum::extract::Request;
use axum::http::StatusCode;

pub const MAX_HEAD_BYTES: usize = 32 << 10;

/// For `map_request` in a site that `axum::serve` runs, which has no setting for it.
pub async fn limit(request: Request) -> Result<Request, StatusCode> {
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    let headers = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len());
    let bytes = request.method().as_str().len() + target + "  HTTP/1.1\r\n\r\n".len() + headers.sum::<usize>();
    if bytes > MAX_HEAD_BYTES { Err(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE) } else { Ok(request) }
}
