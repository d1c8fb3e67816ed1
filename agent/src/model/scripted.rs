//! The stand-in for when no model is configured.

use futures_util::future::BoxFuture;

use super::{Model, OnText, Prompt, Reply};

pub struct Scripted;

impl Model for Scripted {
    fn name(&self) -> &str {
        "scripted (no language model)"
    }

    fn is_scripted(&self) -> bool {
        true
    }

    fn reply<'a>(&'a self, _: Prompt<'a>, on_text: OnText<'a>) -> BoxFuture<'a, anyhow::Result<Reply>> {
        let text = "No model is connected. Set LLM_BASE_URL and LLM_MODEL to use one.";
        on_text(text);
        Box::pin(async move { Ok(Reply { text: text.into(), ..Reply::default() }) })
    }
}
