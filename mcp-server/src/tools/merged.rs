//! What get_ticket shows of the tickets that were merged into one. Row security leaves a customer none.

use mcp_gate::db::Lookup;
use mcp_gate::values::paging::Position;
use serde_json::{Value, json};

use super::prelude::*;
use crate::types::Delivery;

pub type EventRow = (EventId, Timestamp, EventType, Option<String>, bool, Option<Delivery>, String);

pub const ASKED: &str = "ticket bigint, from_time timestamptz, from_id bigint, shown integer";

/// `from` is the first event to show, and the characters of it that have been shown.
pub fn asked(ticket: TicketId, from: Option<(Position, i32)>) -> Value {
    let Some(((time, id), shown)) = from else { return json!({ "ticket": ticket.0 }) };
    json!({ "ticket": ticket.0, "from_time": time, "from_id": id, "shown": shown })
}

/// SQL for as much of event `e`'s text as the page that is `asked` for could show.
/// Behind a page's worth of text an event comes without its own, since it can only mark where the next page starts.
macro_rules! body_in_page {
    () => {
        "CASE WHEN sum(octet_length(e.body)) FILTER (WHERE e.id IS DISTINCT FROM asked.from_id)
                   OVER (ORDER BY e.created_at, e.id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) > 40000 THEN ''
              ELSE substr(e.body, CASE WHEN e.id = asked.from_id THEN asked.shown + 1 ELSE 1 END, 40000) END"
    };
}
pub(super) use body_in_page;

#[derive(FromRow)]
pub struct Merged {
    /// Each with its description, which is its customer's first message.
    pub tickets: Option<Value>,
    /// Their comments, oldest first, and a little more than a page can hold.
    pub comments: Vec<(TicketId, EventRow)>,
}

pub static PAGE: Lookup = Lookup {
    asked: ASKED,
    sql: concat!(
        "SELECT (SELECT json_agg(json_build_object(
                    'id', 'TKT-' || t.id, 'subject', t.subject, 'customer_name', (SELECT name FROM users WHERE id = t.customer_id),
                    'description', CASE WHEN length(t.description) > 2000
                                        THEN left(t.description, 1900) || '… [cut; get_ticket on this id has all of it]'
                                        ELSE t.description END) ORDER BY t.id)
                 FROM tickets t WHERE t.id = ANY (ids)) AS tickets,
                ARRAY(SELECT (e.ticket_id, (e.id, e.created_at, e.event_type, (SELECT name FROM users WHERE id = e.author_id), e.public,
                              shown_delivery(e.public, e.event_type, e.delivery), ",
        body_in_page!(),
        "))
                      FROM (SELECT e.* FROM unnest(ids) merged, LATERAL (
                                SELECT * FROM ticket_events
                                WHERE ticket_id = merged AND deleted_at IS NULL AND event_type NOT IN ('status_change', 'field_change')
                                  AND (created_at, id) >= (coalesce(asked.from_time, '-infinity'), coalesce(asked.from_id, 0))
                                ORDER BY created_at, id LIMIT 101) e
                            ORDER BY e.created_at, e.id LIMIT 101) e
                      ORDER BY e.created_at, e.id) AS comments
         FROM merged_tickets(asked.ticket) ids",
    ),
};
