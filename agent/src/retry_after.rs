//! The `Retry-After` header, which the model's endpoint and the server both send.

use std::time::Duration;

/// Reads a number of seconds or an HTTP date.
pub fn parse(value: &str) -> Option<Duration> {
    seconds(value).or_else(|| {
        let date = chrono::DateTime::parse_from_rfc2822(value.trim()).ok()?;
        Some(date.signed_duration_since(chrono::Utc::now()).to_std().unwrap_or_default())
    })
}

/// Reads `retry-after-ms`.
pub fn parse_millis(value: &str) -> Option<Duration> {
    seconds(value).map(|wait| wait / 1000)
}

pub fn seconds(value: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(value.trim().parse().ok()?).ok()
}
