//! Proofs that loop over the catalog, so that a new operation is covered or fails.

mod examples;
mod foreign_ids;
mod purge;
mod roles;
mod stolen_data;

use tickets_mcp::catalog::{self, Entry};

use crate::support::*;

fn example(entry: &Entry) -> Value {
    serde_json::from_str(entry.spec.example).unwrap()
}

fn named(name: &str) -> &'static Entry {
    catalog::all().iter().find(|entry| entry.spec.name == name).unwrap()
}

/// Mail can be queued. Nothing listens there, and these tests never let it be sent.
fn demo_with_mail() -> Helpdesk {
    Helpdesk::demo().with("TICKETS_SMTP_URL", "smtp://mail.invalid").with("TICKETS_MAIL_FROM", "help@example.com")
}
