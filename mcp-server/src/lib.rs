//! An MCP server that puts an AI agent on a helpdesk without trusting the agent.
//!
//! This crate is the helpdesk. Whatever any secure server needs is in `mcp-gate`. `app.rs` lists what this one
//! offers; start reading at `tools/search_ticket_events.rs`.

// Each uses only those above it.
pub mod types;

mod people;

pub mod spreadsheet;

pub mod outbox;

pub mod semantic;

pub mod freshness;

pub mod state;

pub mod tools;

pub mod entities;

mod offers;

pub mod exchange;

pub mod sources;

pub mod app;

pub mod cli;

mod released;

pub use released::*;
