//! What `serve --welcome`, and so `make run`, prints. `scripts/run` reads the address from it, up to "Ctrl-C".

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use super::connect::{self, Client};
use super::{Grant, Settings, database, kept_key, keys, print};
use crate::access::Role;
use crate::dispatch::Server;

const INSPECTOR: &str = "npx -y @modelcontextprotocol/inspector@2.12.0";

pub async fn show(
    server: &Server,
    settings: &Settings,
    mut address: SocketAddr,
    key_file: Option<&Path>,
) -> anyhow::Result<()> {
    let grant = Grant {
        agent: Some("support".into()),
        all_tools: false,
        no_approval: false,
        tenant: Some(database::DEMO_TENANT.into()),
        role: Role::Staff,
        user: None,
    };
    let (id, secret) = match key_file {
        Some(file) => kept_key::keep(server, &grant, file).await?,
        None => keys::create(server, &grant).await?,
    };
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    // Neither an address nor a key can hold a quote.
    let target =
        format!("--transport http --server-url 'http://{address}/mcp' --header 'Authorization: Bearer {secret}'");
    let config = Client::ClaudeDesktop.config("stdio", connect::local_entry(&grant, settings)?);
    if server.embedder.is_some() {
        let names = crate::semantic::OPERATIONS.join(" and ");
        print(format_args!("\nSemantic search is on. To give it to an agent, add {names} to its `include`."))?;
    }
    print(format_args!(
        "
The key {id} lets the `support` agent read the `demo` tenant.

Open the MCP Inspector (Node.js 22.19 or later) from another terminal:

  {INSPECTOR} {target}

Or make one call:

  {INSPECTOR} --cli {target} --method tools/call --tool-name search_ticket_events --tool-arg event_type=refund_update

For Claude Desktop (claude_desktop_config.json) or Cursor (~/.cursor/mcp.json):

{config:#}

`tickets-mcp connect --help` covers other clients, agents and tenants. Ctrl-C stops the server.
"
    ))
}
