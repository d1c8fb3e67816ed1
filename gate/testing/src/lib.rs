//! Tests for an application of the gate: a [`Sandbox`] for each test, a bare MCP [`Client`], and the [`Kit`] of
//! loops over a whole catalog.

pub mod browser;
mod client;
mod container;
mod kit;
mod passwords;
mod postgres;
mod running;
mod sandbox;
mod text;

pub use client::*;
pub use jsonschema;
pub use kit::{Kit, Preparation, Purged, example};
pub use running::Running;
pub use sandbox::*;
pub use serde_json::{Value, json};
pub use text::{approval_id, assert_mentions, column, waiting_id};
