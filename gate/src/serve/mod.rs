//! Carries MCP over HTTP and stdio, within limits.

mod batches;
mod chat_key;
pub mod connections;
mod direct;
mod handler;
pub mod http;
pub mod limits;
mod messages;
mod oauth;
mod own_requests;
pub(crate) mod quiet;
mod runs;
pub mod scrape;
mod socket;
pub mod stdio;
