//! A running server, and the agent's binary pointed at it.

pub mod model;
pub mod proxy;

use std::process::{Command, Stdio};

pub use tickets_testing::*;

/// A server's setting and its value, the path after `/mcp`, and the surface that they give.
pub const SURFACES: [(&str, &str, &str, &str); 5] = [
    ("TICKETS_TOOL_SURFACE_PROFILE", "full", "", "full"),
    ("TICKETS_TOOL_SURFACE_PROFILE", "search", "", "search"),
    ("TICKETS_TOOL_SURFACE_PROFILE", "intents", "", "intents"),
    ("TICKETS_PREFIX", "true", "/tickets", "service"),
    ("TICKETS_PER_ACTION_TOOL", "true", "/tickets", "service"),
];

pub struct Stack {
    pub server: Running,
    pub helpdesk: Helpdesk,
}

impl Stack {
    /// The demo tenant, with the built-in agent configs.
    pub fn demo() -> Self {
        Self::over(Helpdesk::demo())
    }

    pub fn over(helpdesk: Helpdesk) -> Self {
        Self { server: helpdesk.serve(), helpdesk }
    }

    /// `tickets-agent` in the helpdesk's folder, holding `key`, with none of the developer's own settings.
    pub fn agent(&self, key: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tickets-agent"));
        command.env_clear().env("TICKETS_MCP_URL", format!("{}/mcp", self.server.url)).env("TICKETS_MCP_KEY", key);
        command.args(arguments).current_dir(self.helpdesk.folder.path()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, key: &str, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.agent(key, arguments))
    }
}
