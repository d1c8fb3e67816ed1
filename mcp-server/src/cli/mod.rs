//! The helpdesk's own commands. The gate brings the others.

mod doctor;
mod erase;
mod export;
mod import;
mod seed;
mod settings;
mod source;
mod sync;

use crate::app::APP;

#[derive(clap::Subcommand)]
enum Command {
    /// Connect a live helpdesk, and see how it is doing
    Source(source::Source),
    /// Send approved changes to each source, and load what changed there
    Sync(sync::Sync),
    /// Load tickets from a helpdesk's export
    Import(import::Import),
    /// Write a tenant's tickets as JSON Lines or CSV
    Export(export::Export),
    /// Remove a person, their tickets and every copy of their data
    Erase(erase::Erase),
    /// Add the demo tickets, or generated ones
    Seed(seed::Seed),
}

pub fn run() -> anyhow::Result<()> {
    APP.run_with::<settings::Settings, Command>(async |command, console| match command {
        Command::Source(command) => command.run(console).await,
        Command::Sync(command) => command.run(console).await,
        Command::Import(command) => command.run(console).await,
        Command::Export(command) => command.run(console).await,
        Command::Erase(command) => command.run(console).await,
        Command::Seed(command) => command.run(console).await,
    })
}

/// A source is typed before a colon, as in `jira:HELP-7`, so it is one plain word.
fn source_name(name: &str) -> Result<String, &'static str> {
    let is_plain = (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    is_plain.then(|| name.to_lowercase()).ok_or("use up to 100 letters, digits, '-', '_' or '.'")
}
