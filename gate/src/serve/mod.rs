//! Carries MCP over HTTP and stdio, within limits.

mod chat_key;
pub mod connections;
mod handler;
pub mod http;
pub mod limits;
mod oauth;
mod own_requests;
pub(crate) mod quiet;
mod runs;
pub mod scrape;
mod socket;
pub mod stdio;
