//! Requests to a source. Credentials go to its own origin and nowhere else.

use std::time::Duration;

use anyhow::ensure;
use futures_util::StreamExt;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Client, Method, StatusCode};
use serde_json::Value;
use url::{Host, Url};

use super::adapter::{Fault, Result};

const TIMEOUT: Duration = Duration::from_secs(30);
const ANSWER_BYTES: usize = 32 << 20;
const REDIRECTS: usize = 3;
/// For a rate limit that names no time.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

pub struct Http {
    client: Client,
    base: Url,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// The method and path, for messages.
    asked: String,
    is_write: bool,
}

/// Refuses an address to which a secret cannot be sent safely.
pub fn check_address(url: &Url) -> anyhow::Result<()> {
    ensure!(
        url.scheme() == "https" || url.scheme() == "http" && is_loopback(url),
        "--url must start with https://, or with http:// for a server on this machine"
    );
    ensure!(
        url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none(),
        "--url takes the site's address alone. The account goes in --user, and the secret in --secret-file"
    );
    Ok(())
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => {
            name == "localhost" || name.parse().is_ok_and(|it: std::net::Ipv4Addr| it.is_loopback())
        }
        None => false,
    }
}

impl Http {
    /// `headers` go with every request.
    pub fn new(base: Url, headers: HeaderMap) -> anyhow::Result<Self> {
        check_address(&base)?;
        let client = tickets_common::http_client()
            .timeout(TIMEOUT)
            .connect_timeout(TIMEOUT / 3)
            .retry(reqwest::retry::never())
            .user_agent(concat!("tickets-mcp/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers);
        let client = if is_loopback(&base) { client.no_proxy() } else { client };
        Ok(Self { client: client.build()?, base })
    }

    /// Each segment is escaped, so an id or a label cannot reach another path.
    pub fn url(&self, segments: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    /// A request that changes nothing, and so may be repeated.
    pub async fn read(&self, method: Method, url: Url, authorization: &str, body: Option<&Value>) -> Result<Reply> {
        self.exchange(method, url, authorization, body, false).await
    }

    /// A request that changes something. One without a clear answer is [`Fault::Unsure`].
    pub async fn write(&self, method: Method, url: Url, authorization: &str, body: Option<&Value>) -> Result<Reply> {
        self.exchange(method, url, authorization, body, true).await
    }

    /// Follows redirects: without credentials once they leave our origin, and then only to public HTTPS hosts.
    pub async fn download(&self, address: &str, authorization: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let mut next = self.base.join(address).ok();
        for _ in 0..=REDIRECTS {
            let Some(url) = next else { break };
            let request = if url.origin() == self.base.origin() {
                self.client.get(url.clone()).header(AUTHORIZATION, secret(authorization)?)
            } else if let Some(request) = crate::outbox::public_get(&url) {
                request
            } else {
                break;
            };
            let response = request.send().await.map_err(|error| no_answer(&error, "a download", false))?;
            let (status, headers) = (response.status(), response.headers());
            if let Some(wait) = wait_asked(status, headers) {
                return Err(Fault::Wait(wait));
            } else if status.is_server_error() {
                return Err(Fault::Unreachable(format!("a download got {status}")));
            } else if status.is_success() {
                return body_within(response, limit).await.map_err(|error| no_answer(&error, "a download", false));
            }
            next = headers.get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
        }
        Ok(None)
    }

    async fn exchange(
        &self,
        method: Method,
        url: Url,
        authorization: &str,
        body: Option<&Value>,
        is_write: bool,
    ) -> Result<Reply> {
        if url.origin() != self.base.origin() {
            return Err(Fault::Malformed("the source pointed to another site, which gets no credentials".to_owned()));
        }
        let asked = format!("{method} {}", url.path());
        let mut request = self.client.request(method, url);
        if !authorization.is_empty() {
            request = request.header(AUTHORIZATION, secret(authorization)?);
        }
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(ascii_json(body));
        }
        let response = request.send().await.map_err(|error| no_answer(&error, &asked, is_write))?;
        let (status, headers) = (response.status(), response.headers().clone());
        if let Some(wait) = wait_asked(status, &headers).filter(|_| !(is_write && status.is_server_error())) {
            return Err(Fault::Wait(wait));
        }
        let body = body_within(response, ANSWER_BYTES).await.map_err(|error| no_answer(&error, &asked, is_write))?;
        let reply = Reply { status, headers, body: Vec::new(), asked, is_write };
        match body {
            Some(body) => Ok(Reply { body, ..reply }),
            None => Err(reply.malformed(&format!("more than {} MiB", ANSWER_BYTES >> 20))),
        }
    }
}

impl Reply {
    /// Turns any status but a success into its fault.
    pub fn ok(self) -> Result<Self> {
        let said = format!("{} got {}", self.asked, self.status);
        Err(match self.status {
            status if status.is_success() => return Ok(self),
            StatusCode::UNAUTHORIZED => Fault::Denied(format!("{said}: the secret is wrong, expired or revoked")),
            StatusCode::CONFLICT => Fault::Conflict,
            status if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => match self.is_write {
                // A gateway gives up while the server behind it may still be working.
                true => Fault::Unsure { cause: said, timed_out: status == StatusCode::GATEWAY_TIMEOUT },
                false => Fault::Unreachable(said),
            },
            status if status.is_redirection() => Fault::Refused(format!("{said}: check the address and the project")),
            _ => Fault::Refused(said),
        })
    }

    /// The body of a success.
    pub fn json(self) -> Result<Value> {
        let reply = self.ok()?;
        let mut value =
            serde_json::from_slice(&reply.body).map_err(|_| reply.malformed("an answer that is not JSON"))?;
        replace_nul(&mut value);
        Ok(value)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn malformed(&self, what: &str) -> Fault {
        let cause = format!("{} got {what}", self.asked);
        if self.is_write { Fault::Unsure { cause, timed_out: false } } else { Fault::Malformed(cause) }
    }
}

/// Gitea garbles a character that straddles one of its buffers, unless it is escaped.
fn ascii_json(value: &Value) -> String {
    let mut json = String::new();
    for unit in value.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => json.push(byte.into()),
            _ => json += &format!("\\u{unit:04x}"),
        }
    }
    json
}

/// PostgreSQL cannot store it.
fn replace_nul(value: &mut Value) {
    match value {
        Value::String(text) if text.contains('\0') => *text = text.replace('\0', "\u{fffd}"),
        Value::Array(items) => items.iter_mut().for_each(replace_nul),
        Value::Object(fields) => fields.values_mut().for_each(replace_nul),
        _ => {}
    }
}

fn secret(authorization: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(authorization)
        .map_err(|_| Fault::Denied("the secret has a character that a header cannot hold".to_owned()))?;
    value.set_sensitive(true);
    Ok(value)
}

/// The library's own text is left out, because it quotes the address.
fn no_answer(error: &reqwest::Error, asked: &str, is_write: bool) -> Fault {
    if let Some(advice) = tickets_common::certificate_advice(error) {
        return Fault::Unreachable(format!("{asked} met a server that is not trusted. {advice}"));
    }
    if error.is_connect() {
        return Fault::Unreachable(format!("{asked} could not connect"));
    }
    let timed_out = error.is_timeout();
    let cause = format!("{asked} {}", if timed_out { "timed out" } else { "lost its connection" });
    if is_write { Fault::Unsure { cause, timed_out } } else { Fault::Unreachable(cause) }
}

fn wait_asked(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    if ![StatusCode::TOO_MANY_REQUESTS, StatusCode::FORBIDDEN, StatusCode::SERVICE_UNAVAILABLE].contains(&status) {
        return None;
    }
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let until = |timestamp: i64| u64::try_from(timestamp.saturating_sub(chrono::Utc::now().timestamp())).unwrap_or(0);
    let named = header("retry-after").and_then(|after| {
        after.parse().ok().or_else(|| Some(until(chrono::DateTime::parse_from_rfc2822(after).ok()?.timestamp())))
    });
    let is_spent = header("x-ratelimit-remaining") == Some("0");
    let reset = header("x-ratelimit-reset").filter(|_| is_spent).and_then(|at| at.parse().ok()).map(until);
    let wait = named.or(reset).map(|seconds| Duration::from_secs(seconds.max(1)).min(LONGEST_WAIT));
    wait.or((status == StatusCode::TOO_MANY_REQUESTS).then_some(DEFAULT_WAIT))
}

async fn body_within(response: reqwest::Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let (mut body, mut chunks) = (Vec::new(), response.bytes_stream());
    while let Some(chunk) = chunks.next().await {
        body.extend_from_slice(&chunk?);
        if body.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(body))
}
