//! A model behind any OpenAI-compatible chat-completions endpoint.

mod draft;
mod endpoint;
mod extra_body;
mod failure;
mod reasoning;
mod refusal;
pub(super) mod request;
mod response;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use draft::Draft;
use endpoint::Endpoint;
pub use endpoint::ModelSettings;
pub use failure::{Failure, MAX_TRIES};
use futures_util::future::BoxFuture;
use refusal::CHECK_MODEL;
use serde_json::Value;

use super::{Model, OnText, Prompt, Reply};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REASONING_EFFORT: &str = "reasoning_effort";

pub struct OpenAi {
    endpoint: Endpoint,
    http: reqwest::Client,
    /// OpenAI's newer models call tools here only with their reasoning off, and older ones refuse to be told so. A
    /// model's name does not tell which it is, so this is learnt from its first refusal.
    needs_reasoning_off: AtomicBool,
}

impl OpenAi {
    pub fn new(endpoint: Endpoint) -> anyhow::Result<Self> {
        let http = tickets_common::http_client().connect_timeout(CONNECT_TIMEOUT).build()?;
        Ok(Self { endpoint, http, needs_reasoning_off: AtomicBool::new(false) })
    }

    async fn complete(&self, mut body: Value, on_text: OnText<'_>) -> Result<Reply, Failure> {
        let extra = &self.endpoint.extra_body;
        extra.merge_into(&mut body);
        let mut is_reasoning_off = self.needs_reasoning_off.load(Ordering::Relaxed);
        loop {
            if is_reasoning_off {
                body[REASONING_EFFORT] = "none".into();
            }
            let mut draft = Draft::default();
            match self.send(&body, &mut draft, on_text).await {
                Ok(()) => {
                    if is_reasoning_off && !self.needs_reasoning_off.swap(true, Ordering::Relaxed) {
                        tracing::info!("The model calls tools only with {REASONING_EFFORT} \"none\", so that is sent");
                    }
                    return draft.finish();
                }
                Err(failure) => {
                    let may_turn_it_off = !is_reasoning_off && !extra.names(REASONING_EFFORT) && !draft.has_text();
                    if !(failure.is_about_reasoning() && may_turn_it_off) {
                        return Err(failure);
                    }
                    is_reasoning_off = true;
                }
            }
        }
    }

    async fn send(&self, body: &Value, draft: &mut Draft, on_text: OnText<'_>) -> Result<(), Failure> {
        let mut request = self.http.post(self.endpoint.url.clone()).json(body);
        if let Some(key) = &self.endpoint.key {
            request = request.bearer_auth(key);
        }
        response::read(request.send().await.map_err(Failure::unreachable)?, draft, on_text).await
    }

    /// Makes `what` a sentence, and takes the key out of the endpoint's own words.
    fn explain(&self, mut failure: Failure) -> Failure {
        if let Some(key) = &self.endpoint.key {
            failure.detail = failure.detail.replace(key, "[LLM_API_KEY]");
        }
        if failure.way_out == CHECK_MODEL && !self.endpoint.extra_body.is_empty() {
            failure.way_out = "Check LLM_EXTRA_BODY, and that LLM_MODEL names a model that can call tools";
        }
        failure.what = format!("The model at {} {}", self.endpoint.address(), failure.what);
        failure
    }
}

impl Model for OpenAi {
    fn name(&self) -> &str {
        &self.endpoint.model
    }

    fn reply<'a>(&'a self, prompt: Prompt<'a>, on_text: OnText<'a>) -> BoxFuture<'a, anyhow::Result<Reply>> {
        let body = request::body(&self.endpoint.model, prompt);
        Box::pin(async move { self.complete(body, on_text).await.map_err(|failure| self.explain(failure).into()) })
    }
}
