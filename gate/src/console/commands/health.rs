//! `health`: for container health checks, since the image has no curl.

use std::time::Duration;

use anyhow::{Context, bail, ensure};

#[derive(clap::Args)]
pub struct Health {
    /// Where the server listens. A path, such as the chat page's /health, is asked for in place of /ready
    #[arg(long, default_value = "http://127.0.0.1:8080")]
    url: url::Url,
}

impl Health {
    pub async fn run(mut self) -> anyhow::Result<()> {
        if ["/", "/mcp"].contains(&self.url.path()) {
            self.url.set_path("/ready");
        }
        let client = mcp_gate_base::http_client().no_proxy().timeout(Duration::from_secs(5)).build()?;
        let reply = client.get(self.url.clone()).send().await;
        if let Some(advice) = reply.as_ref().err().and_then(|error| mcp_gate_base::certificate_advice(error)) {
            bail!("{} is not trusted. {advice}", self.url);
        }
        let reply = reply.with_context(|| format!("cannot reach {}", self.url))?;
        ensure!(reply.status().is_success(), "the server is not ready");
        Ok(())
    }
}
