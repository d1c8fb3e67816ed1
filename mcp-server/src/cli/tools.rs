//! `tools` and `call`: what a client would get, without a client.

use anyhow::Context;
use serde_json::json;

use super::{Grant, Settings, print};
use crate::{background, surface};

/// What a grant lists depends on its role and config alone, so this needs no database.
pub async fn list(grant: &Grant, settings: &Settings) -> anyhow::Result<()> {
    let gate = settings.gate()?;
    let tools = surface::list(&gate, grant.role, &grant.tools(&gate)?);
    print(format_args!("{:#}", json!({ "tools": tools })))
}

#[derive(clap::Args)]
pub struct CallTool {
    #[command(flatten)]
    grant: Grant,
    tool: String,
    /// The arguments, as a JSON object
    #[arg(default_value = "{}", value_name = "JSON")]
    arguments: String,
}

impl CallTool {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let arguments = serde_json::from_str(&self.arguments)
            .context(r#"the arguments must be one JSON object, such as '{"status": "open"}'"#)?;
        let server = settings.server().await?;
        let caller = self.grant.caller(&server).await?;
        let output = surface::call(&server, &caller, &self.tool, arguments).await?;
        print(format_args!("{output:#}"))?;
        background::run_due(&server).await;
        Ok(())
    }
}
