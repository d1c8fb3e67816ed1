//! What the integration tests share: the gate's harness, pointed at the helpdesk.

mod helpdesk;
pub mod receiver;
pub mod tls;

pub use helpdesk::{BINARY, Helpdesk, bare_command};
pub use mcp_gate_testing::*;
pub use tiktoken_rs;

/// The seeds of a randomized test: its usual ones, or those in TICKETS_TEST_SEEDS, such as `7` or `0..100`.
pub fn seeds(usual: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let Ok(wanted) = std::env::var("TICKETS_TEST_SEEDS") else { return usual.into_iter().collect() };
    let number = |text: &str| text.parse::<u64>().expect("TICKETS_TEST_SEEDS must look like 7 or 0..100");
    let seeds = match wanted.split_once("..") {
        Some((first, end)) => Vec::from_iter(number(first)..number(end)),
        None => vec![number(&wanted)],
    };
    assert!(!seeds.is_empty(), "TICKETS_TEST_SEEDS holds no seed");
    seeds
}
