//! `connect`: the JSON that makes a client use this server.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, ensure};
use mcp_gate_base::program::{self, setting};
use serde_json::{Map, Value, json};

use super::{Console, GrantFlags, database, keys, print};
use crate::console::variables::{self, Variable};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    Vscode,
    Inspector,
}

impl Client {
    /// The whole config file, with `entry` as its one server.
    pub fn config(self, transport: &str, mut entry: Value) -> Value {
        if self != Self::ClaudeDesktop {
            entry["type"] = transport.into();
        }
        let list = if self == Self::Vscode { "servers" } else { "mcpServers" };
        json!({ list: { program::prefix(): entry } })
    }

    fn instructions(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => {
                "Merge this into claude_desktop_config.json (Settings > Developer > Edit Config), then restart Claude."
            }
            Self::ClaudeCode => "Merge this into .mcp.json in your project.",
            Self::Cursor => "Merge this into ~/.cursor/mcp.json, or .cursor/mcp.json in your project.",
            Self::Vscode => "Merge this into .vscode/mcp.json in your project.",
            Self::Inspector => "Save this as FILE, then run: npx @modelcontextprotocol/inspector --config FILE",
        }
    }
}

#[derive(clap::Args)]
pub struct Connect {
    client: Client,
    #[command(flatten)]
    grant: GrantFlags,
    /// Go through the container that `docker compose up` starts [default when run inside it]
    #[arg(long)]
    docker: bool,
    /// Use HTTP at this address, such as http://127.0.0.1:8080/mcp, with a new key [default: stdio]
    #[arg(long, conflicts_with = "docker")]
    url: Option<url::Url>,
}

impl Connect {
    pub async fn run(self, console: &Console) -> anyhow::Result<()> {
        let config = match &self.url {
            Some(url) => self.client.config("http", self.http_entry(url, console).await?),
            None => self.client.config("stdio", self.stdio_entry(console).await?),
        };
        eprintln!("{}", self.client.instructions());
        print(format_args!("{config:#}"))
    }

    async fn http_entry(&self, url: &url::Url, console: &Console) -> anyhow::Result<Value> {
        ensure!(self.client != Client::ClaudeDesktop, "Claude Desktop's config file takes stdio only: leave out --url");
        ensure!(matches!(url.scheme(), "http" | "https"), "--url looks like http://127.0.0.1:8080/mcp");
        let (id, secret) = keys::create(&console.server().await?, &self.grant).await?;
        eprintln!("This holds the secret of the new key {id}: keep it out of version control.");
        Ok(json!({ "url": url.as_str(), "headers": { "Authorization": format!("Bearer {secret}") } }))
    }

    async fn stdio_entry(&self, console: &Console) -> anyhow::Result<Value> {
        let in_container = std::env::var_os(setting("IN_DOCKER")).is_some_and(|value| value == "true");
        // From outside, the container's database is out of reach, so only there is the grant left unchecked.
        if in_container || !self.docker {
            self.grant.caller(&console.server().await?).await?;
        }
        if in_container || self.docker { Ok(docker_entry(&self.grant)) } else { local_entry(&self.grant, console) }
    }
}

fn docker_entry(grant: &GrantFlags) -> Value {
    // The container is named after the program, and has it in the usual place.
    let exec = ["exec", "-i", program::name(), &format!("/usr/local/bin/{}", program::name())].map(String::from);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut found = std::env::split_paths(&path).map(|folder| folder.join("docker"));
    let docker = found.find(|docker| docker.is_absolute() && docker.is_file()).unwrap_or("docker".into());
    json!({ "command": docker.to_string_lossy(), "args": ([&exec[..], &stdio_arguments(grant)].concat()) })
}

/// A client starts the server in another folder and with hardly any environment, so this spells everything out.
pub fn local_entry(grant: &GrantFlags, console: &Console) -> anyhow::Result<Value> {
    let mut env = Map::new();
    for Variable { name, value, is_path, is_secret } in variables::for_stdio(console)? {
        if is_secret {
            eprintln!("This holds {name}, which can hold a secret: keep it out of version control.");
        }
        env.insert(name, if is_path { absolute(value.as_ref())? } else { text(value)? }.into());
    }
    Ok(json!({ "command": absolute(&std::env::current_exe()?)?, "args": stdio_arguments(grant), "env": env }))
}

/// The tenant is always named, so that the config still works once there is a second one.
fn stdio_arguments(grant: &GrantFlags) -> Vec<String> {
    let GrantFlags { agent, all_tools, no_approval, tenant, role, user } = grant;
    let arguments = [
        Some("stdio".into()),
        agent.as_ref().map(|agent| format!("--agent={agent}")),
        all_tools.then(|| "--all-tools".into()),
        no_approval.then(|| "--no-approval".into()),
        Some(format!("--tenant={}", tenant.as_deref().unwrap_or(database::DEMO_TENANT))),
        Some(format!("--role={role}")),
        user.as_ref().map(|user| format!("--user={user}")),
    ];
    arguments.into_iter().flatten().collect()
}

fn absolute(path: &Path) -> anyhow::Result<String> {
    text(std::path::absolute(path)?.into())
}

fn text(value: OsString) -> anyhow::Result<String> {
    value.into_string().ok().context("a path or a setting is not UTF-8, so JSON cannot hold it")
}
