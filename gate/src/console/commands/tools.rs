//! `tools` and `call`: what a client would get, without a client.

use crate::catalog::Service;
use anyhow::Context;
use serde_json::json;

use super::{Console, GrantFlags, print};
use crate::policy::background;
use crate::surface::{self, View};

#[derive(clap::Args)]
pub struct ListTools {
    #[command(flatten)]
    grant: GrantFlags,
    /// As at /mcp/SERVICE
    #[arg(long)]
    service: Option<String>,
}

impl ListTools {
    fn service(&self, console: &Console) -> anyhow::Result<Option<&'static Service>> {
        let named = self.service.as_ref().map(|name| surface::service_named(console.app.catalog, name));
        named.transpose().map_err(anyhow::Error::msg).context("there is no such --service")
    }

    /// What a grant lists depends on its role and config alone, so this needs no database.
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let gate = console.gate()?;
        let (role, tools) = (self.grant.role, &self.grant.tools(&gate)?);
        let view =
            View { gate: &gate, settings: &console.options.surface, role, tools, service: self.service(console)? };
        print(format_args!("{:#}", json!({ "tools": view.list() })))
    }
}

#[derive(clap::Args)]
pub struct CallTool {
    #[command(flatten)]
    through: ListTools,
    tool: String,
    /// The arguments, as a JSON object
    #[arg(default_value = "{}", value_name = "JSON")]
    arguments: String,
}

impl CallTool {
    pub async fn run(self, console: &Console) -> anyhow::Result<()> {
        let arguments = serde_json::from_str(&self.arguments)
            .context(r#"the arguments must be one JSON object, such as '{"status": "open"}'"#)?;
        let server = console.server().await?;
        let caller = self.through.grant.caller(&server).await?;
        let call = surface::call(&server, &caller, self.through.service(console)?, &self.tool, arguments);
        let output = match crate::policy::dispatch::traced(&caller, None, call).await {
            Ok(output) => output,
            Err(error) => {
                anyhow::bail!(crate::policy::approvals::own::explain(&server, &caller, &self.tool, &error).await)
            }
        };
        print(format_args!("{:#}", output.to_value()?))?;
        background::run_due(&server).await;
        Ok(())
    }
}
