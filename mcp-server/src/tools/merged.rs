//! What get_ticket shows of the tickets that were merged into one. Row security leaves a customer none.

use mcp_gate::values::paging::Position;
use serde_json::Value;

use super::prelude::*;
use crate::types::Delivery;

pub type EventRow = (EventId, Timestamp, EventType, Option<String>, bool, Option<Delivery>, String);

/// SQL for as much of event `e`'s text as a page could show, when it starts at event $3, after $4 characters.
/// Behind a page's worth of text an event comes without its own, since it can only mark where the next page starts.
macro_rules! body_in_page {
    () => {
        "CASE WHEN sum(octet_length(e.body)) FILTER (WHERE e.id IS DISTINCT FROM $3)
                   OVER (ORDER BY e.created_at, e.id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) > 40000 THEN ''
              ELSE substr(e.body, CASE WHEN e.id = $3 THEN $4 + 1 ELSE 1 END, 40000) END"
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

/// `from` is the first comment to show, and the characters of it that have been shown.
pub async fn fetch(kept: TicketId, from: Option<(Position, i32)>, call: &mut Call<'_>) -> Result<Option<Merged>> {
    let (position, shown) = from.unzip();
    let (from_time, from_id) = position.unzip();
    let sql = query(concat!(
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
                                  AND (created_at, id) >= (coalesce($2, '-infinity'), coalesce($3, 0))
                                ORDER BY created_at, id LIMIT 101) e
                            ORDER BY e.created_at, e.id LIMIT 101) e
                      ORDER BY e.created_at, e.id) AS comments
         FROM merged_tickets($1) ids",
    ));
    Ok(call.tx.row(sql.bind(kept).bind(from_time).bind(from_id).bind(shown)).await?)
}
