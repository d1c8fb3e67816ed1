use mcp_gate::catalog::{Listing, Resource};

/// `ticket://TKT-1004`.
pub const TICKET: Resource = Resource {
    scheme: "ticket",
    title: "Ticket",
    description: "One ticket with its history, by its id, such as TKT-1004, or an imported ticket's old id.",
    read: "get_ticket",
    argument: "ticket_id",
    listing: Some(Listing { operation: "search_tickets", rows: "tickets", title: "subject" }),
    suggestions: Some(super::suggestions::TICKETS),
};
