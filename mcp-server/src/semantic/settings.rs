use anyhow::Context;
use tickets_common::given;
use url::Url;

use super::Embedder;

/// The one that `embedder/server.py` serves unless told otherwise.
const DEFAULT_MODEL: &str = "Xenova/all-MiniLM-L6-v2";

#[derive(clap::Args)]
#[group(id = "semantic")]
pub struct Settings {
    /// Turns semantic search on: an OpenAI-compatible API, such as http://127.0.0.1:8090/v1
    #[arg(long, global = true, env = "TICKETS_EMBEDDING_URL", hide_env_values = true, value_name = "URL")]
    embedding_url: Option<String>,
    /// The embedding model to ask it for [default: Xenova/all-MiniLM-L6-v2]
    #[arg(long, global = true, env = "TICKETS_EMBEDDING_MODEL", value_name = "NAME")]
    embedding_model: Option<String>,
    /// Its bearer key, if it needs one
    #[arg(long, global = true, env = "TICKETS_EMBEDDING_KEY", hide_env_values = true, value_name = "KEY")]
    embedding_key: Option<String>,
}

impl Settings {
    pub fn is_on(&self) -> bool {
        given(&self.embedding_url).is_some()
    }

    /// None when semantic search is off.
    pub fn embedder(&self) -> anyhow::Result<Option<Embedder>> {
        let Some(url) = given(&self.embedding_url) else { return Ok(None) };
        let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.context("TICKETS_EMBEDDING_URL is not a URL like http://127.0.0.1:8090/v1")?;
        url.set_path(&format!("{}/embeddings", url.path().trim_end_matches('/').trim_end_matches("/embeddings")));
        let model = given(&self.embedding_model).unwrap_or(DEFAULT_MODEL);
        Ok(Some(Embedder::new(url, model, given(&self.embedding_key))?))
    }

    /// The variables that give another process these settings.
    pub fn environment(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("TICKETS_EMBEDDING_URL", &self.embedding_url),
            ("TICKETS_EMBEDDING_MODEL", &self.embedding_model),
            ("TICKETS_EMBEDDING_KEY", &self.embedding_key),
        ];
        all.into_iter().filter(|_| self.is_on()).filter_map(|(name, value)| Some((name, given(value)?)))
    }
}
