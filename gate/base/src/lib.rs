//! What a server built on `mcp-gate` shares with its clients: agent configs, logs and spans, TLS, and the guards on
//! their pages. It needs no database, so an agent can depend on it alone.

pub mod agents;
pub mod compat;
mod logs;
mod outgoing;
mod process;
pub mod program;
pub mod quiet;
pub mod runs;
pub mod secrets;
mod settings;
pub mod telemetry;
pub mod tool_facts;
mod trust;
pub mod web;

pub use logs::{LogFormat, announce, log_to_stderr};
pub use outgoing::http_client;
pub use process::{block_on, exit_status, load_env_file, print, shutdown_signal};
pub use settings::{given, read_text};
pub use trust::{authorities_in, certificate_advice, local_authorities, tls};
