//! What the server and the agent both need, so that neither keeps a copy.

mod logs;
mod process;
pub mod secrets;
pub mod telemetry;
mod tls;
pub mod web;

pub use logs::{LogFormat, announce, log_to_stderr};
pub use process::{block_on, exit_status, load_env_file, print, shutdown_signal};
pub use tls::tls;
