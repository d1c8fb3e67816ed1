//! `connect`: the JSON that makes a client use this server.

use std::path::Path;

use anyhow::{Context, ensure};
use mcp_gate_base::agents::Surface;
use mcp_gate_base::program::{self, setting};
use serde_json::{Map, Value, json};

use super::{Console, GrantFlags, database, keys, print};
use crate::db::embedded;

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

/// The starts of the names of the settings for approvals, pooling, retention and mail.
const WRITE_SETTINGS: &[&str] = &["APPROVAL", "DATABASE_POOLING", "MAX", "MAIL", "SMTP", "PUBLIC", "RETENTION"];

/// A client starts the server in another folder and with hardly any environment, so this spells everything out.
pub fn local_entry(grant: &GrantFlags, console: &Console) -> anyhow::Result<Value> {
    let mut env = Map::new();
    let mut set = |name: &str, value: String| {
        if ["DATABASE_URL", &setting("SMTP_URL")].contains(&name) || name.ends_with("_KEY") {
            eprintln!("This holds {name}, which can hold a secret: keep it out of version control.");
        }
        env.insert(name.into(), value.into())
    };
    if let Some(url) = console.database_url() {
        set("DATABASE_URL", url.into());
    } else {
        let data_dir = console.data_dir()?;
        set(&setting("DATA_DIR"), absolute(&data_dir)?);
        set(&setting("PG_BIN"), absolute(&embedded::programs(&data_dir)?)?);
    }
    if let Some(folder) = console.agents_folder() {
        set(&setting("AGENTS_DIR"), absolute(&folder)?);
    }
    for (name, value) in console.extension.environment() {
        set(&name, value);
    }
    for name in mcp_gate_base::telemetry::ENDPOINT_SETTINGS {
        if let Ok(endpoint) = std::env::var(name) {
            set(name, endpoint);
        }
    }
    let hidden = console.hidden_functions();
    if !hidden.is_empty() {
        set(&setting("HIDDEN_FUNCTIONS"), hidden.join(","));
    }
    if console.options.surface.surface != Surface::Auto {
        set(&setting("TOOL_SURFACE_PROFILE"), format!("{:?}", console.options.surface.surface).to_lowercase());
    }
    let changes_writes = |name: &str| WRITE_SETTINGS.iter().any(|start| name.starts_with(&setting(start)));
    let texts = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    for (name, value) in texts.filter(|(name, _)| changes_writes(name)) {
        set(&name, value);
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
    let path = std::path::absolute(path)?;
    path.to_str().map(String::from).with_context(|| format!("{} is not UTF-8, so JSON cannot hold it", path.display()))
}
