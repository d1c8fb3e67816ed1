//! What the helpdesk's server and its agent both need. Whatever any server would need is in `mcp-gate-base`.

pub mod tool_facts;

pub use mcp_gate_base::{
    LogFormat, announce, block_on, certificate_advice, exit_status, given, http_client, load_env_file, log_to_stderr,
    print, quiet, read_text, runs, secrets, shutdown_signal, telemetry, web,
};
