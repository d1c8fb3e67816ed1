//! Where the model is.

use anyhow::{Context, bail, ensure};
use tickets_common::given;
use url::Url;

use super::extra_body::ExtraBody;

const PATH: &str = "/chat/completions";

#[derive(clap::Args)]
pub struct ModelSettings {
    /// An OpenAI-compatible endpoint, such as http://127.0.0.1:11434/v1 [default: a scripted stand-in]
    #[arg(long, global = true, env = "LLM_BASE_URL", hide_env_values = true, value_name = "URL")]
    llm_base_url: Option<String>,
    /// The model's name there
    #[arg(long, global = true, env = "LLM_MODEL", value_name = "NAME")]
    llm_model: Option<String>,
    /// Its key, if it needs one. Prefer the variable
    #[arg(long, global = true, env = "LLM_API_KEY", hide_env_values = true, value_name = "KEY")]
    llm_api_key: Option<String>,
    /// A JSON object to merge into every request to the model, such as {"temperature": 0}
    #[arg(long, global = true, env = "LLM_EXTRA_BODY", hide_env_values = true, value_name = "JSON")]
    llm_extra_body: Option<String>,
}

pub struct Endpoint {
    pub(super) url: Url,
    pub(super) model: String,
    pub(super) key: Option<String>,
    pub(super) extra_body: ExtraBody,
}

impl ModelSettings {
    /// `None` if nothing is set. Half a configuration is an error, so that nobody mistakes the stand-in for a model.
    pub fn endpoint(&self) -> anyhow::Result<Option<Endpoint>> {
        let (url, model, key) = (given(&self.llm_base_url), given(&self.llm_model), given(&self.llm_api_key));
        let extra_body = given(&self.llm_extra_body).map(ExtraBody::parse).transpose()?;
        let (url, model) = match (url, model) {
            (Some(url), Some(model)) => (completions_url(url)?, model.to_owned()),
            (Some(_), None) => bail!("LLM_BASE_URL is set, but LLM_MODEL is not. Set it to the model's name there"),
            (None, None) if key.is_none() && extra_body.is_none() => return Ok(None),
            (None, _) => bail!(
                "LLM_BASE_URL is not set. Set it and LLM_MODEL to use a model, \
                 or unset LLM_MODEL, LLM_API_KEY and LLM_EXTRA_BODY to use the scripted one"
            ),
        };
        ensure!(
            key.is_none_or(|key| key.bytes().all(|byte| byte.is_ascii_graphic())),
            "LLM_API_KEY holds a space or a character that no key has. Set it to the key alone"
        );
        Ok(Some(Endpoint { url, model, key: key.map(str::to_owned), extra_body: extra_body.unwrap_or_default() }))
    }
}

impl Endpoint {
    /// The address for messages, without a query, which can hold a secret.
    pub(super) fn address(&self) -> &str {
        &self.url[..url::Position::AfterPath]
    }
}

fn completions_url(base: &str) -> anyhow::Result<Url> {
    let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.context("LLM_BASE_URL is not an http or https address, such as http://127.0.0.1:11434/v1")?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "LLM_BASE_URL holds a user or a password. Put the key in LLM_API_KEY"
    );
    let path = format!("{}{PATH}", url.path().trim_end_matches('/').trim_end_matches(PATH));
    url.set_path(&path);
    Ok(url)
}
