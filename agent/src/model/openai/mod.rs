//! A model behind any OpenAI-compatible chat-completions endpoint.

mod draft;
mod endpoint;
mod failure;
pub(super) mod request;
mod response;

use std::time::Duration;

use anyhow::anyhow;
use draft::Draft;
use endpoint::Endpoint;
pub use endpoint::ModelSettings;
use failure::Failure;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Model, OnText, Prompt, Reply};

const MAX_TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct OpenAi {
    endpoint: Endpoint,
    http: reqwest::Client,
}

impl OpenAi {
    pub fn new(endpoint: Endpoint) -> anyhow::Result<Self> {
        let http = tickets_common::http_client().connect_timeout(CONNECT_TIMEOUT).build()?;
        Ok(Self { endpoint, http })
    }

    async fn keep_trying(&self, body: Value, on_text: OnText<'_>) -> anyhow::Result<Reply> {
        let mut tries = 1;
        loop {
            let mut draft = Draft::default();
            let received = self.try_once(&body, &mut draft, on_text).await;
            // Another try would show its text after this one's.
            let has_shown_text = draft.has_text();
            let failure = match received.and_then(|()| draft.finish()) {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let back_off = (FIRST_PAUSE * 2u32.pow(tries - 1)).mul_f64(rand::random_range(0.75..=1.0));
            let pause = failure.retry_after.unwrap_or(back_off);
            if !failure.is_passing || has_shown_text || tries == MAX_TRIES || pause > LONGEST_PAUSE {
                return Err(self.explain(failure, tries));
            }
            tracing::warn!("The model {}. Trying again in {:.1} s", failure.what, pause.as_secs_f64());
            tokio::time::sleep(pause).await;
            tries += 1;
        }
    }

    async fn try_once(&self, body: &Value, draft: &mut Draft, on_text: OnText<'_>) -> Result<(), Failure> {
        let mut request = self.http.post(self.endpoint.url.clone()).json(body);
        if let Some(key) = &self.endpoint.key {
            request = request.bearer_auth(key);
        }
        response::read(request.send().await.map_err(Failure::unreachable)?, draft, on_text).await
    }

    fn explain(
        &self,
        Failure { mut what, mut detail, way_out, retry_after, .. }: Failure,
        tries: u32,
    ) -> anyhow::Error {
        if let Some(key) = &self.endpoint.key {
            detail = detail.replace(key, "[LLM_API_KEY]");
        }
        if !detail.trim().is_empty() {
            what += &format!(" ({:.400})", detail.trim().replace(char::is_control, " "));
        }
        if tries > 1 {
            what += &format!(", after {tries} tries");
        }
        if let Some(wait) = retry_after.filter(|wait| *wait > LONGEST_PAUSE) {
            what += &format!(", and asks for a wait of {} s", wait.as_secs());
        }
        anyhow!("The model at {} {what}. {way_out}.", self.endpoint.address())
    }
}

impl Model for OpenAi {
    fn name(&self) -> &str {
        &self.endpoint.model
    }

    fn reply<'a>(&'a self, prompt: Prompt<'a>, on_text: OnText<'a>) -> BoxFuture<'a, anyhow::Result<Reply>> {
        Box::pin(self.keep_trying(request::body(&self.endpoint.model, prompt), on_text))
    }
}
