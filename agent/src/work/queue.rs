//! The server's queue of runs. The worker remembers nothing itself.

use std::time::{Duration, Instant};

use anyhow::bail;
use reqwest::header::HeaderValue;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use tickets_common::quiet;
use tickets_common::runs::{self, Claim, Ending, LEASE_SECONDS, Lease, Offer, Report};
use url::Url;

pub const LEASE: Duration = Duration::from_secs(LEASE_SECONDS as u64);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub struct Queue {
    http: Client,
    url: Url,
    own_key: String,
    /// Came with the last answer, if that gave no run.
    quiet_mark: Option<HeaderValue>,
}

impl Queue {
    pub fn new(server: &Url, own_key: String) -> anyhow::Result<Self> {
        Ok(Self {
            http: crate::mcp::http_client().timeout(TIMEOUT).build()?,
            url: server.join(runs::PATH)?,
            own_key,
            quiet_mark: None,
        })
    }

    /// Whether a claim would get the last answer again. Asking this costs the database nothing.
    pub async fn is_unchanged(&self) -> bool {
        let (Some(mark), Ok(url)) = (&self.quiet_mark, self.url.join(quiet::PATH)) else { return false };
        let response = self.http.get(url).header(quiet::HEADER, mark).send().await;
        response.is_ok_and(|response| response.status() == StatusCode::NO_CONTENT)
    }

    /// The inner error may pass. The outer one is the server's refusal.
    pub async fn claim(&mut self, claim: &Claim) -> anyhow::Result<reqwest::Result<Offer>> {
        self.quiet_mark = None;
        let response = match self.http.post(self.url.clone()).bearer_auth(&self.own_key).json(claim).send().await {
            Ok(response) => response,
            Err(error) => return Ok(Err(error)),
        };
        match response.status() {
            StatusCode::UNAUTHORIZED => bail!("{} no longer accepts TICKETS_MCP_KEY", self.url),
            StatusCode::NOT_FOUND => {
                bail!("there is no {}. Upgrade the server, or let its proxy pass that path", self.url)
            }
            StatusCode::FORBIDDEN | StatusCode::UNPROCESSABLE_ENTITY => bail!("{}", response.text().await?.trim()),
            _ => {
                let mark = response.headers().get(quiet::HEADER).cloned();
                Ok(async { response.error_for_status()?.json().await }.await.inspect(|_| self.quiet_mark = mark))
            }
        }
    }

    /// Renews the lease, and returns only once it is lost.
    pub async fn keep(&self, lease: &Lease) {
        let mut renewed = Instant::now();
        while renewed.elapsed() < LEASE {
            tokio::time::sleep(RENEW_EVERY).await;
            match unless_lost(self.http.put(self.url.clone()).bearer_auth(&lease.key)).await {
                Ok(Some(_)) => renewed = Instant::now(),
                Ok(None) => return,
                Err(error) => tracing::warn!("cannot renew the lease on {}: {error}", lease.record),
            }
        }
    }

    /// How the server has recorded the run, or `None` if its lease was lost.
    pub async fn end(&self, lease: &Lease, report: &Report) -> Option<Ending> {
        let started = Instant::now();
        loop {
            let request = self.http.delete(self.url.clone()).bearer_auth(&lease.key).json(report);
            let error = match unless_lost(request).await {
                Ok(response) => return response?.json().await.ok(),
                Err(error) => error,
            };
            if report.ending == Ending::PutBack || started.elapsed() >= LEASE {
                tracing::warn!("cannot end the run on {}, whose lease will run out instead: {error}", lease.record);
                return None;
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

async fn unless_lost(request: RequestBuilder) -> reqwest::Result<Option<Response>> {
    let response = request.send().await?;
    let is_lost = [StatusCode::UNAUTHORIZED, StatusCode::GONE].contains(&response.status());
    (!is_lost).then(|| response.error_for_status()).transpose()
}
