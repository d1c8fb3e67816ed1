//! What the server and the agent both need, so that neither keeps a copy.

mod logs;
mod outgoing;
mod process;
pub mod secrets;
mod settings;
pub mod telemetry;
pub mod tool_facts;
pub mod web;

pub use logs::{LogFormat, announce, log_to_stderr};
pub use outgoing::http_client;
pub use process::{block_on, exit_status, load_env_file, print, shutdown_signal};
pub use settings::{given, read_text};
