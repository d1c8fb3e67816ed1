//! One attempt at one delivery.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, StatusCode};
use url::Url;

use super::queue::{Delivery, Endpoint};
use super::target::Networks;
use super::{Settings, message, signature};
use crate::types::choice;

choice! {
    pub enum Outcome {
        Unfinished = "unfinished",
        Delivered = "delivered",
        HttpError = "http_error",
        RedirectRefused = "redirect_refused",
        AddressRefused = "address_refused",
        TimedOut = "timed_out",
        Unreachable = "unreachable",
    }
}

/// All that is kept of an attempt. The answer's body is never read, and an error's text, which
/// can quote a secret URL, is dropped.
pub struct Attempt {
    pub outcome: Outcome,
    pub http_status: Option<u16>,
    pub duration: Duration,
}

pub async fn attempt(settings: &Settings, endpoint: &Endpoint, delivery: &Delivery) -> Attempt {
    let started = Instant::now();
    // An IP address in the URL never reaches the resolver, and the setting may have changed since it was saved.
    let answer = match settings.webhook_allow.check_url(&endpoint.url) {
        Ok(url) => post(settings, url, endpoint, delivery).await.map_err(|error| {
            if let Some(advice) = tickets_common::certificate_advice(&error) {
                let host = error.url().and_then(Url::host_str);
                tracing::warn!(host, "A delivery's receiver is not trusted. {advice}");
            }
            outcome_of(&error)
        }),
        Err(_) => Err(Outcome::AddressRefused),
    };
    let outcome = match answer {
        Ok(status) if status.is_success() => Outcome::Delivered,
        Ok(status) if status.is_redirection() => Outcome::RedirectRefused,
        Ok(_) => Outcome::HttpError,
        Err(outcome) => outcome,
    };
    Attempt { outcome, http_status: answer.ok().map(|status| status.as_u16()), duration: started.elapsed() }
}

async fn post(settings: &Settings, url: Url, endpoint: &Endpoint, delivery: &Delivery) -> reqwest::Result<StatusCode> {
    let request = client(settings)?.post(url).header("content-type", "application/json");
    let request = match &endpoint.signing_key {
        Some(key) => {
            let (body, now) = (message::for_webhook(delivery).to_string(), chrono::Utc::now().timestamp());
            (request.header("webhook-id", &delivery.message_id))
                .header("webhook-timestamp", now)
                .header("webhook-signature", signature::sign(key, &delivery.message_id, now, &body))
                .body(body)
        }
        None => request.body(message::for_slack(delivery).to_string()),
    };
    Ok(request.send().await?.status())
}

fn outcome_of(error: &reqwest::Error) -> Outcome {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    if causes.any(|cause| cause.is::<NoPermittedAddress>()) {
        Outcome::AddressRefused
    } else if error.is_timeout() {
        Outcome::TimedOut
    } else {
        Outcome::Unreachable
    }
}

/// Built on first use, so that a server without destinations never pays for it.
fn client(settings: &Settings) -> reqwest::Result<&'static Client> {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    if let Some(client) = CLIENT.get() {
        return Ok(client);
    }
    let client = tickets_common::http_client()
        .dns_resolver(CheckedResolver(settings.webhook_allow.clone()))
        // A proxy would resolve the name itself.
        .no_proxy()
        .timeout(settings.timeout())
        .user_agent(concat!("tickets-mcp/", env!("CARGO_PKG_VERSION")))
        .build()?;
    Ok(CLIENT.get_or_init(|| client))
}

/// A request that can reach nothing but a public HTTPS host. `None` if the address is plainly another.
pub fn public_get(url: &Url) -> Option<reqwest::RequestBuilder> {
    let public = Networks::default();
    let url = public.check_url(url.as_str()).ok().filter(|url| url.scheme() == "https")?;
    let client = tickets_common::http_client().dns_resolver(CheckedResolver(public)).no_proxy();
    Some(client.timeout(Duration::from_secs(30)).build().ok()?.get(url))
}

/// The client connects only to what this returns, so a name cannot change between the check and the request.
struct CheckedResolver(Networks);

#[derive(Debug, thiserror::Error)]
#[error("the name has no permitted address")]
struct NoPermittedAddress;

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let allowed = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let permitted: Vec<SocketAddr> = found.filter(|address| allowed.permit(address.ip())).collect();
            if permitted.is_empty() {
                return Err(NoPermittedAddress.into());
            }
            Ok(Box::new(permitted.into_iter()) as Addrs)
        })
    }
}
