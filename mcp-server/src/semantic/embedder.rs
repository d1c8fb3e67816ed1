//! The client of an OpenAI-compatible `/embeddings` endpoint.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use mcp_gate::values::error::ToolError;
use reqwest::{Client, StatusCode};
use serde::Deserialize;
use serde_json::json;
use url::Url;

/// Less than the 30 seconds for which PostgreSQL lets the indexer's transaction idle.
pub(super) const TIMEOUT: Duration = Duration::from_secs(25);
/// What is left of a text that the model refuses whole. Some endpoints refuse a long text instead of cutting it.
const SHORTENED_CHARACTERS: usize = 120;

#[derive(Clone)]
pub struct Embedder {
    client: Client,
    url: Url,
    model: String,
    key: Option<String>,
    /// Of the latest answer; 0 before the first.
    dimensions: Arc<AtomicUsize>,
}

pub struct Embedding {
    /// The model's name and dimensions. Only embeddings that agree in it can be compared.
    pub(crate) model: String,
    /// Of length 1, as pgvector reads it: `[0.6,0.8]`.
    pub(crate) vector: String,
}

/// Callers read these, so they hold neither the URL nor the endpoint's own words, which can quote a ticket.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(
        "the embedding model does not answer at TICKETS_EMBEDDING_URL. \
         Start it (`make run-semantic` starts the bundled one), or correct that setting"
    )]
    Unreachable,
    #[error("the server at TICKETS_EMBEDDING_URL is not trusted. {0}")]
    Untrusted(&'static str),
    #[error("the embedding model took more than {} seconds. Try again, or use a smaller model", TIMEOUT.as_secs())]
    TimedOut,
    #[error(
        "the embedding model {0:?} was not found at TICKETS_EMBEDDING_URL. Install it there (with Ollama, \
         `ollama pull`), or correct TICKETS_EMBEDDING_MODEL or that URL, which usually ends in /v1"
    )]
    NoSuchModel(String),
    #[error("the embedding endpoint refused the key. Set TICKETS_EMBEDDING_KEY to one that it accepts")]
    KeyRefused,
    #[error("the embedding endpoint answered {0}. Check TICKETS_EMBEDDING_MODEL, and the endpoint's own log")]
    Status(StatusCode),
    #[error("the answer from TICKETS_EMBEDDING_URL is not one embedding for each text. Check that setting")]
    NotEmbeddings,
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        match tickets_common::certificate_advice(&error) {
            Some(advice) => Self::Untrusted(advice),
            None if error.is_timeout() => Self::TimedOut,
            None => Self::Unreachable,
        }
    }
}

impl From<Failure> for ToolError {
    fn from(failure: Failure) -> Self {
        Self::refused(format!("Semantic search is unavailable, so use search_tickets. For the operator: {failure}."))
    }
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f64>,
}

impl Embedder {
    pub(super) fn new(url: Url, model: &str, key: Option<&str>) -> reqwest::Result<Self> {
        // Tickets go to this address and no other.
        let client = tickets_common::http_client().no_proxy().timeout(TIMEOUT).build()?;
        Ok(Self { client, url, model: model.into(), key: key.map(Into::into), dimensions: Arc::default() })
    }

    /// The [`Embedding::model`] that the endpoint gives now.
    pub(super) async fn current_model(&self) -> Result<String, Failure> {
        match self.dimensions.load(Ordering::Relaxed) {
            0 => Ok(self.embed("ticket").await?.model),
            dimensions => Ok(self.label(dimensions)),
        }
    }

    fn label(&self, dimensions: usize) -> String {
        format!("{} {dimensions}", self.model)
    }

    pub async fn embed(&self, text: &str) -> Result<Embedding, Failure> {
        let embeddings = match self.request(&[text]).await {
            Err(Failure::Status(status)) if may_be_too_long(status) => {
                self.request(&[&text.chars().take(SHORTENED_CHARACTERS).collect::<String>()]).await
            }
            other => other,
        };
        embeddings?.pop().ok_or(Failure::NotEmbeddings)
    }

    /// One embedding for each text, in order. One text that is refused does not hold up the others.
    pub(super) async fn embed_all(&self, texts: &[&str]) -> Result<Vec<Embedding>, Failure> {
        match self.request(texts).await {
            Err(Failure::Status(status)) if may_be_too_long(status) => {
                let mut embeddings = Vec::new();
                for text in texts {
                    embeddings.push(self.embed(text).await?);
                }
                Ok(embeddings)
            }
            other => other,
        }
    }

    async fn request(&self, texts: &[&str]) -> Result<Vec<Embedding>, Failure> {
        let mut request = self.client.post(self.url.clone());
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let response = request.json(&json!({ "model": self.model, "input": texts })).send().await?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Err(Failure::NoSuchModel(self.model.clone())),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => return Err(Failure::KeyRefused),
            other => return Err(Failure::Status(other)),
        }
        let Answer { mut data } = serde_json::from_slice(&response.bytes().await?).or(Err(Failure::NotEmbeddings))?;
        data.sort_by_key(|item| item.index);
        let dimensions = data.first().map_or(0, |item| item.embedding.len());
        if data.len() != texts.len() || data.iter().any(|item| item.embedding.len() != dimensions) {
            return Err(Failure::NotEmbeddings);
        }
        let embedding = |item: &Item| Some(Embedding { model: self.label(dimensions), vector: unit(&item.embedding)? });
        let embeddings = data.iter().map(embedding).collect::<Option<_>>().ok_or(Failure::NotEmbeddings)?;
        self.dimensions.store(dimensions, Ordering::Relaxed);
        Ok(embeddings)
    }
}

/// Endpoints differ in how they refuse a long input; llama.cpp answers 500.
fn may_be_too_long(status: StatusCode) -> bool {
    [400, 413, 422, 500].contains(&status.as_u16())
}

/// None for a vector with no direction.
fn unit(vector: &[f64]) -> Option<String> {
    let length = vector.iter().map(|part| part * part).sum::<f64>().sqrt();
    let parts: Vec<f32> = vector.iter().map(|part| (part / length) as f32).collect();
    serde_json::to_string(&parts).ok().filter(|_| length.is_normal())
}
