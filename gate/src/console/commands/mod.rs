//! The operator's commands, which every application has.

mod approvals;
mod check;
mod connect;
mod doctor;
mod grant;
mod health;
mod kept_key;
mod keys;
mod operator;
mod pause;
mod rules;
mod serve;
mod setup;
mod tools;
mod undo;
mod users;
mod welcome;

use clap::Subcommand;
use grant::GrantFlags;
use mcp_gate_base::print;

use super::{Console, database, since};

#[derive(Subcommand)]
pub enum Command {
    /// Serve MCP over HTTP at /mcp
    Serve(serve::Serve),
    /// Serve MCP over stdin and stdout
    Stdio(GrantFlags),
    /// Print tools/list for a grant
    Tools(tools::ListTools),
    /// Call one tool and print its result
    Call(tools::CallTool),
    /// List, approve and reject the writes that wait for a person
    #[command(subcommand)]
    Approvals(approvals::ApprovalsCommand),
    /// Validate every agent config and tool, and print what each agent can do
    Check(check::Check),
    /// Try the database, the configs and every outside service, and name the fix for each fault
    Doctor,
    /// Try an agent's rules on its past writes
    #[command(subcommand)]
    Rules(rules::RulesCommand),
    /// Stop all of an agent's writes
    Pause(pause::Pause),
    /// Let a paused agent write again
    Resume(pause::Pause),
    /// Take back an agent's changes since a time, newest first
    Undo(undo::Undo),
    /// Print the config that connects a client
    Connect(connect::Connect),
    /// Create, list and revoke bearer keys
    #[command(subcommand)]
    Key(keys::KeyCommand),
    /// Create a tenant, which is walled off from the others
    #[command(subcommand)]
    Tenant(setup::TenantCommand),
    /// Create a person, or set their password
    #[command(subcommand)]
    User(users::UserCommand),
    /// Bring the schema up to date, and set up the role in DATABASE_URL
    Migrate,
    /// Migrate, then add the demo tenant unless it is there
    Setup,
    /// Exit with 0 if a running server is ready
    Health(health::Health),
    /// Manage the embedded database
    #[command(subcommand)]
    Db(setup::DbCommand),
}

impl Command {
    pub fn serves(&self) -> bool {
        matches!(self, Self::Serve(_) | Self::Stdio(_))
    }

    pub async fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {
            Self::Serve(command) => command.run(console).await,
            Self::Stdio(grant) => serve::stdio(&grant, console).await,
            Self::Tools(command) => command.run(console),
            Self::Call(command) => command.run(console).await,
            Self::Approvals(command) => command.run(console).await,
            Self::Check(command) => command.run(console).await,
            Self::Doctor => doctor::run(console).await,
            Self::Rules(command) => command.run(console).await,
            Self::Pause(command) => command.run(console, true).await,
            Self::Resume(command) => command.run(console, false).await,
            Self::Undo(command) => command.run(console).await,
            Self::Connect(command) => command.run(console).await,
            Self::Key(command) => command.run(console).await,
            Self::Tenant(command) => command.run(console).await,
            Self::User(command) => command.run(console).await,
            Self::Migrate => setup::migrate(console).await,
            Self::Setup => setup::setup(console).await,
            Self::Health(command) => command.run().await,
            Self::Db(command) => command.run(console).await,
        }
    }
}
