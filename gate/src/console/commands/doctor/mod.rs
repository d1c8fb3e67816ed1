//! `doctor`: tries everything that is set up, and changes nothing.

mod database;

use std::path::Path;

use anyhow::{Context, ensure};
use mcp_gate_base::program;

use super::{Console, check, print};
use crate::access::accounts::mail;
use crate::access::oauth;
use crate::catalog::Gate;
use crate::console::Findings;
use crate::db::Database;

const AGENTS: &str = "agent configs";
const OAUTH: &str = "OAuth";

pub async fn run(console: &Console) -> anyhow::Result<()> {
    let findings = &mut Findings::default();
    let database = database::examine(console, findings).await;
    let gate = findings.attempt(AGENTS, async { console.gate().context("correct this file or setting") }).await;
    if let Some(gate) = &gate {
        findings.check(AGENTS, try_agents(console, gate, database.as_ref())).await;
    }
    if let Some(file) = std::env::var_os("SSL_CERT_FILE").filter(|file| !file.is_empty()) {
        findings.check("certificates", async { try_authorities(file.as_ref()) }).await;
    }
    match console.oauth_config() {
        None => findings.skipped(OAUTH, format_args!("{} is not set", program::setting("OAUTH_CONFIG"))),
        Some(_) if console.agents().is_err() => findings.skipped(OAUTH, "its rules need the agent configs"),
        Some(_) => findings.check(OAUTH, try_oauth(console)).await,
    }
    match findings.attempt("mail", mail::try_settings(&console.options.mail)).await {
        Some(Some(outcome)) => findings.ok("mail", outcome),
        Some(None) => findings.skipped("mail", format_args!("{} is not set", program::setting("SMTP_URL"))),
        None => {}
    }
    console.extension.examine(console, database.as_ref(), findings).await;
    ensure!(findings.faults == 0, "faults found: {}", findings.faults);
    print("No fault found.")
}

async fn try_agents(console: &Console, gate: &Gate, database: Option<&Database>) -> anyhow::Result<String> {
    check::require_good_design(console)?;
    let names = Vec::from_iter(gate.agents().iter().map(|(name, _)| name)).join(", ");
    let place = console.agents_folder().map_or("built in".into(), |folder| format!("in {}", folder.display()));
    // As in `check`, these are no fault: a config may be meant for another tenant.
    let warnings = match database {
        Some(database) => check::missing_names(gate, database, None).await?,
        None => Vec::new(),
    };
    Ok(warnings.iter().fold(format!("{names} ({place})"), |text, warning| format!("{text}\n{warning}")))
}

fn try_authorities(file: &Path) -> anyhow::Result<String> {
    let fix = || format!("SSL_CERT_FILE is {}: name a file of authorities in PEM form", file.display());
    let found = mcp_gate_base::authorities_in(file).with_context(fix)?.len();
    Ok(format!("authorities in SSL_CERT_FILE: {found}"))
}

async fn try_oauth(console: &Console) -> anyhow::Result<String> {
    let setting = program::setting("OAUTH_CONFIG");
    let config = console.oauth().with_context(|| format!("correct {setting}, or the file that it names"))?;
    let keys = oauth::count_keys(&config.with_context(|| format!("{setting} is not set"))?).await;
    let keys = keys.with_context(|| format!("cannot read the issuer's keys, so check `issuer` in {setting}'s file"))?;
    Ok(format!("the config is valid, and the issuer's signing keys were read: {keys}"))
}
