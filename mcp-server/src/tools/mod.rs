//! Hand-written tools, one file each. To add one, write its file, then name it here and in `app.rs`.

pub mod count_tickets;
mod find_similar_tickets;
mod get_ticket;
mod merged;
pub(crate) mod nearest;
mod relevance;
mod row_fields;
mod search_ticket_events;
mod search_tickets;
mod search_tickets_by_meaning;
mod stretch;
pub mod ticket_filters;
mod ticket_metrics;
pub(crate) mod words;

pub use count_tickets::CountTickets;
pub use find_similar_tickets::FindSimilarTickets;
pub use get_ticket::GetTicket;
pub(crate) use get_ticket::HistoryEvent;
pub use search_ticket_events::{Event, SearchTicketEvents};
pub use search_tickets::{SearchTickets, TicketSummary};
pub use search_tickets_by_meaning::SearchTicketsByMeaning;
pub use ticket_metrics::TicketMetrics;

/// What a tool's file needs.
pub mod prelude {
    pub use mcp_gate::prelude::*;

    pub use crate::released::changes::ReleasedChange;
    pub use crate::released::operation::ReleasedCall;
    pub use crate::state::HelpdeskCall;
    pub use crate::types::{EventId, EventType, Priority, Status, TicketId, kind, zone_named};
}
