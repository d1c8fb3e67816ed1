//! Hand-written tools, one file each. To add one, write its file, then name it here and in `catalog.rs`.

pub mod count_tickets;
mod find_similar_tickets;
mod get_ticket;
mod search_ticket_events;
mod search_tickets;
mod search_tickets_by_meaning;
pub mod ticket_filters;

pub use count_tickets::CountTickets;
pub use find_similar_tickets::FindSimilarTickets;
pub use get_ticket::GetTicket;
pub use search_ticket_events::{Event, SearchTicketEvents};
pub use search_tickets::{SearchTickets, TicketSummary};
pub use search_tickets_by_meaning::SearchTicketsByMeaning;

/// What a tool's file needs.
pub(crate) mod prelude {
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
    pub use sqlx::{FromRow, query};

    pub use crate::access::Role;
    pub use crate::error::{Result, ToolError};
    pub use crate::operation::{Call, Effect, Operation, Spec};
    pub use crate::paging::{Page, Paging};
    pub use crate::types::*;
}
