//! Hand-written tools, one file each. To add one, write its file, then name it here and in `catalog.rs`.

pub mod count_tickets;
mod get_ticket;
mod search_ticket_events;
mod search_tickets;
pub mod ticket_filters;

pub use count_tickets::CountTickets;
pub use get_ticket::GetTicket;
pub use search_ticket_events::{Event, SearchTicketEvents};
pub use search_tickets::SearchTickets;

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
