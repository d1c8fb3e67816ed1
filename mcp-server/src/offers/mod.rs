//! What people pick in their client: prompts and resources, one file each. To add one, name it here and in `app.rs`.

mod draft_reply;
mod suggestions;
mod ticket;
mod triage_queue;
mod weekly_report;

pub use draft_reply::DraftReply;
pub use ticket::TICKET;
pub use triage_queue::TriageQueue;
pub use weekly_report::WeeklyReport;

/// What a prompt's file needs.
mod prelude {
    pub use mcp_gate::catalog::{Prompt, PromptSpec, Read, Step};
    pub use mcp_gate::prelude::*;
    pub use serde_json::{Value, json};

    pub(super) use super::suggestions::{TEAMS, TICKETS};
}
