//! The connection to the server.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ProtocolVersion, RequestParamsMeta, Tool};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService, ServiceError};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use serde_json::{Map, Value};
use tickets_common::tool_facts::REQUESTS_PATH;
use url::Url;

use crate::standing::Standing;

const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// How long one request waits for a server that is restarting, or for its rate limit.
const REQUEST_PATIENCE: Duration = Duration::from_secs(15);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A question and the page both wait for this.
const STANDINGS_TIMEOUT: Duration = Duration::from_secs(3);

/// How the result of a call ends that the server was too busy for, or not there for.
pub(crate) const TURNED_AWAY: &str = ", so the call did not run. Try again later.";

/// A tool's result, or the text of its refusal.
pub type ToolResult = Result<Value, String>;

pub(crate) fn waiting_approval(error: &str) -> Option<&str> {
    error.strip_prefix(tickets_common::tool_facts::WAITING)?.split([' ', '.']).find(|word| word.starts_with("APR-"))
}

pub struct Connection {
    service: RunningService<RoleClient, ()>,
    http: reqwest::Client,
    url: Url,
    key: String,
}

impl Connection {
    /// Tries for as long as `patience`, since the server may still be starting. A refused key or certificate
    /// ends it at once.
    pub async fn open(url: &Url, key: &str, patience: Duration) -> anyhow::Result<Self> {
        let http = http_client().timeout(REQUEST_TIMEOUT).build()?;
        let (started, mut said) = (Instant::now(), false);
        loop {
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).auth_header(key);
            let transport = StreamableHttpClientTransport::with_client(http.clone(), config);
            let stateless = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
            let time_left = patience.saturating_sub(started.elapsed()).max(Duration::from_secs(2));
            let cause = match tokio::time::timeout(time_left, ().serve_with_lifecycle(transport, stateless)).await {
                Ok(Ok(service)) => return Ok(Self { service, http, url: url.clone(), key: key.to_owned() }),
                Ok(Err(error)) if error.is_authorization_required() => {
                    bail!("{url} refused TICKETS_MCP_KEY. `tickets-mcp key create --agent NAME` makes a key")
                }
                Ok(Err(error)) => match certificate_advice(&error) {
                    Some(advice) => bail!("{url} is not trusted. {advice}"),
                    None => error.to_string(),
                },
                Err(_) => "it did not answer".to_owned(),
            };
            if started.elapsed() >= patience {
                let seconds = patience.as_secs();
                bail!("cannot reach {url} after {seconds} s. Start the server, or set TICKETS_MCP_URL ({cause})");
            }
            if !std::mem::replace(&mut said, true) {
                tracing::warn!("Waiting up to {} s for {url}", patience.as_secs());
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    pub async fn tools(&self) -> anyhow::Result<Vec<Tool>> {
        patiently(|| self.service.list_all_tools()).await.context("the server did not list its tools")
    }

    /// How these requests stand. It takes no tool, and never asks for anything anew.
    pub async fn standings(&self, ids: &[String]) -> anyhow::Result<Vec<Standing>> {
        let url = self.url.join(&format!("{REQUESTS_PATH}?ids={}", ids.join(",")))?;
        let request = self.http.get(url).bearer_auth(&self.key).timeout(STANDINGS_TIMEOUT);
        Ok(request.send().await?.error_for_status()?.json().await?)
    }

    /// The outer error means that the server gave no answer, so a write may or may not have been received.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> anyhow::Result<ToolResult> {
        let mut request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        if let Some(traceparent) = tickets_common::telemetry::current_traceparent() {
            request.set_traceparent(&traceparent);
        }
        match patiently(|| self.service.call_tool(request.clone())).await {
            Ok(result) => {
                let parts = result.content.iter().filter_map(|block| block.as_text());
                let text = || parts.map(|part| part.text.as_str()).collect::<String>();
                Ok(match result.is_error {
                    Some(true) => Err(text()),
                    _ => Ok(result.structured_content.unwrap_or_else(|| text().into())),
                })
            }
            Err(ServiceError::McpError(error)) => Ok(Err(error.message.into_owned())),
            Err(error) if error.is_authorization_required() => {
                Ok(Err("The server no longer accepts this key, so the call did not run.".into()))
            }
            Err(error) => match turned_away(&error) {
                Some((why, _)) => Ok(Err(format!("{why}{TURNED_AWAY}"))),
                None => Err(error).context("the server did not answer"),
            },
        }
    }
}

fn certificate_advice(error: &ClientInitializeError) -> Option<&'static str> {
    let ClientInitializeError::TransportError { error: sending, .. } = error else { return None };
    match sending.error.downcast_ref::<StreamableHttpError<reqwest::Error>>()? {
        StreamableHttpError::Client(error) => tickets_common::certificate_advice(error),
        _ => None,
    }
}

/// Sends a request again only if it certainly did not run, so that no write happens twice.
async fn patiently<T, F: Future<Output = Result<T, ServiceError>>>(send: impl Fn() -> F) -> Result<T, ServiceError> {
    let started = Instant::now();
    loop {
        let result = send().await;
        match result.as_ref().err().and_then(turned_away) {
            Some((_, pause)) if pause < REQUEST_PATIENCE.saturating_sub(started.elapsed()) => {
                tokio::time::sleep(pause).await;
            }
            _ => return result,
        }
    }
}

/// For a request that certainly did not run: why not, and how long to wait.
fn turned_away(error: &ServiceError) -> Option<(&'static str, Duration)> {
    let ServiceError::TransportSend(sending) = error else { return None };
    match sending.error.downcast_ref::<StreamableHttpError<reqwest::Error>>()? {
        StreamableHttpError::Client(error) if error.is_connect() => Some(("The server is not running", RETRY_PAUSE)),
        StreamableHttpError::HttpStatus(refusal) => {
            let asked = refusal.retry_after.as_deref().and_then(crate::retry_after::parse);
            let why = match refusal.status {
                429 => "The server's rate limit was reached",
                // Without Retry-After it may be a proxy's, sent after the call had run.
                503 if asked.is_some() => "The server is busy",
                _ => return None,
            };
            Some((why, asked.unwrap_or_default().max(RETRY_PAUSE)))
        }
        _ => None,
    }
}

/// For requests to the server. They carry keys, often without TLS, so `HTTP_PROXY` does not apply.
pub fn http_client() -> reqwest::ClientBuilder {
    tickets_common::http_client().no_proxy()
}
