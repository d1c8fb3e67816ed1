//! What an endpoint's error means. Many give no code for it, and answer 400 to everything, so their words count too.

use std::time::Duration;

use serde_json::Value;

use super::draft::elements;
use super::failure::Failure;

/// These come with a 429, as a rate limit does, but waiting does not end them.
const BILLING_CODES: [&str; 5] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
];
const CONTEXT_CODES: [&str; 2] = ["context_length_exceeded", "exceed_context_size_error"];
const CONTEXT_WORDS: [&str; 10] = [
    "context length",
    "context limit",
    "context size",
    "context window",
    "input is too long",
    "maximum model length",
    "maximum number of tokens allowed",
    "maximum prompt length",
    "prompt is too long",
    "reduce the length of the messages",
];
const KEY_CODES: [&str; 2] = ["API_KEY_INVALID", "invalid_api_key"];
const KEY_WORDS: [&str; 4] = ["api key expired", "authorization header", "incorrect api key", "valid api key"];
/// Further on, an error may be quoting the request.
const TELLING_CHARS: usize = 400;

pub const CHECK_MODEL: &str = "Check that LLM_MODEL names a model that can call tools";
const CHECK_KEY: &str = "Check LLM_API_KEY";
const SEND_LESS: &str = "Lower --max-history-bytes, or give the model a larger context";
const REASONING_OFF: &str =
    "It calls tools only with its reasoning off: take reasoning_effort out of LLM_EXTRA_BODY, or choose another model";

impl Failure {
    /// An HTTP error.
    pub fn refused(status: u16, body: &[u8]) -> Self {
        Self::of(format!("answered {status}"), status, &error_in(body))
    }

    /// An error after a 200. Some endpoints give the status that it would have had.
    pub fn in_reply(error: &Value) -> Self {
        let usual = if error["type"] == "invalid_request_error" { 400 } else { 500 };
        let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
        Self::of("reported an error".into(), status.filter(|code| (400..600).contains(code)).unwrap_or(usual), error)
    }

    /// The prompt was more than the model takes.
    pub fn is_about_size(&self) -> bool {
        self.way_out == SEND_LESS
    }

    pub(super) fn is_about_reasoning(&self) -> bool {
        self.way_out == REASONING_OFF
    }

    fn of(what: String, status: u16, error: &Value) -> Self {
        // OpenRouter says only "Provider returned error", and encloses the provider's own.
        let enclosed = error["metadata"]["raw"].as_str().map(|raw| error_in(raw.as_bytes()));
        let error = enclosed.as_ref().unwrap_or(error);
        let detail = error.get("message").unwrap_or(error);
        let detail = detail.as_str().map_or_else(|| detail.to_string(), str::to_owned);

        let words = format!("{detail:.TELLING_CHARS$}").to_lowercase();
        let says = |phrases: &[&str]| matches!(status, 400 | 422) && phrases.iter().any(|it| words.contains(it));
        let has_code = |codes: &[&str]| {
            let mut given = details(error, "reason").chain([&error["code"], &error["type"]]);
            given.any(|given| codes.iter().any(|code| given == code))
        };
        let (is_passing, way_out) = match status {
            _ if status == 402 || has_code(&BILLING_CODES) => (false, "Add credit, or raise the account's limit"),
            _ if status == 413 || has_code(&CONTEXT_CODES) || says(&CONTEXT_WORDS) => (false, SEND_LESS),
            _ if status == 401 || has_code(&KEY_CODES) || says(&KEY_WORDS) => (false, CHECK_KEY),
            _ if says(&["tools with reasoning_effort", "reasoning_effort to 'none'"]) => (false, REASONING_OFF),
            300..=399 => (false, "Redirects are not followed: set LLM_BASE_URL to the final address"),
            403 => (false, "Check that LLM_API_KEY may use LLM_MODEL"),
            404 | 405 => (false, "Check LLM_MODEL, and LLM_BASE_URL, which usually ends in /v1"),
            429 if is_over_daily_quota(error) => (false, "The day's quota is used up: ask tomorrow, or raise it"),
            429 => (true, "Ask again later, or raise the account's rate limit"),
            408 | 409 | 500.. => (true, "Ask again later, or look at the endpoint's log"),
            _ => (false, CHECK_MODEL),
        };
        Self { what, detail, way_out, is_passing, retry_after: retry_delay(error) }
    }
}

fn error_in(body: &[u8]) -> Value {
    let body = serde_json::from_slice(body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body)));
    // Gemini wraps it in an array.
    let body = body.get(0).unwrap_or(&body);
    body.get("error").unwrap_or(body).clone()
}

/// One field of each of Google's `details`: its `ErrorInfo`, `QuotaFailure` and `RetryInfo`.
fn details<'a>(error: &'a Value, field: &'a str) -> impl Iterator<Item = &'a Value> {
    elements(&error["details"]).map(move |detail| &detail[field])
}

/// It comes with a delay of seconds, after which nothing has changed.
fn is_over_daily_quota(error: &Value) -> bool {
    let mut violations = details(error, "violations").flat_map(elements);
    violations.any(|violation| violation["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")))
}

fn retry_delay(error: &Value) -> Option<Duration> {
    let seconds = details(error, "retryDelay").find_map(Value::as_str)?.strip_suffix('s')?;
    // Gemini writes 37.8 s as "37s".
    let rounded_off = Duration::from_secs(if seconds.contains('.') { 0 } else { 1 });
    Some(crate::retry_after::seconds(seconds)?.saturating_add(rounded_off))
}
