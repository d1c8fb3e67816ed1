//! Proofs that loop over the catalog, so that a new operation is covered or fails.

mod examples;
mod foreign_ids;
mod purge;
mod roles;
mod stolen_data;

use tickets_mcp::catalog::{self, Entry};

use crate::support::*;

/// The catalog while semantic search is off. `semantic.rs` covers the rest.
pub fn operations() -> impl Iterator<Item = &'static Entry> {
    catalog::all().iter().filter(|entry| !tickets_mcp::semantic::OPERATIONS.contains(&entry.spec.name))
}

pub fn example(entry: &Entry) -> Value {
    serde_json::from_str(entry.spec.example).unwrap()
}

fn named(name: &str) -> &'static Entry {
    catalog::all().iter().find(|entry| entry.spec.name == name).unwrap()
}

/// Mail can be queued. Its server is a local socket that hangs up.
pub fn demo_with_mail() -> Helpdesk {
    static PORT: std::sync::LazyLock<u16> = std::sync::LazyLock::new(|| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || listener.incoming().for_each(drop));
        port
    });
    let url = format!("smtp://127.0.0.1:{}", *PORT);
    Helpdesk::demo().with("TICKETS_SMTP_URL", &url).with("TICKETS_MAIL_FROM", "help@example.com")
}
