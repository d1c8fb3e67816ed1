//! What keeps one caller from using up the server. Every limit lives in this process, so each replica has its own.
//!
//! A request meets them in this order: [`keys`], then [`admission`], which applies the rate and reads the [`body`].

pub mod address;
pub mod admission;
pub mod body;
pub mod keys;
mod refusal;
mod starvation;

use mcp_gate_base::program::variable;
use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

pub use refusal::Refusal;

/// The largest HTTP body or stdio line.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

#[derive(clap::Args)]
#[group(id = "limits")]
pub struct Settings {
    /// Calls a second per key, with a burst of twice as many; 0 turns the limit off
    #[arg(long, env = variable("RATE_LIMIT"), default_value_t = 1000, value_name = "N")]
    rate_limit: u32,
    /// How many calls one tenant may have running or waiting
    #[arg(long, env = variable("MAX_TENANT_CALLS"), default_value = "256", value_name = "N")]
    max_tenant_calls: NonZeroU16,
    /// How many connections may be open. Keep it about 100 below `ulimit -n`
    #[arg(long, env = variable("MAX_CONNECTIONS"), default_value = "900", value_name = "N")]
    pub max_connections: NonZeroU32,
    /// How long a client may take to send its headers or its body, or stay idle
    #[arg(long, env = variable("CLIENT_TIMEOUT_SECONDS"), default_value = "20", value_name = "SECONDS")]
    client_timeout_seconds: NonZeroU16,
    /// Addresses or networks of the proxies whose X-Forwarded-For is believed, separated by commas
    #[arg(long, env = variable("TRUSTED_PROXIES"), default_value = "", hide_default_value = true, value_name = "LIST")]
    pub trusted_proxies: address::Proxies,
}

impl Settings {
    pub fn client_timeout(&self) -> Duration {
        Duration::from_secs(self.client_timeout_seconds.get().into())
    }
}
