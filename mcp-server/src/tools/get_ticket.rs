use mcp_gate::db::Lookup;
use mcp_gate::values::paging::{Cursor, Position};
use mcp_gate::values::window::{CONTENT_BYTES, fitting_prefix, json_size, part_of};
use serde_json::{Map, Value};

use super::merged::{self, EventRow, Merged};
use super::prelude::*;
use super::search_ticket_events::Event;
use super::search_tickets::TicketSummary;
use crate::types::Delivery;

/// Read one ticket in full: its description, tags and history of comments and changes, oldest
/// first. Use it when you know the ticket's id. Not for finding tickets (use search_tickets), and
/// not in a loop to look for events such as refunds (use search_ticket_events).
#[derive(Deserialize, JsonSchema)]
pub struct GetTicket {
    /// Such as TKT-1004, or an imported ticket's old id.
    ticket_id: TicketId,
    /// `next_cursor` from the previous page of this ticket.
    cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct TicketWithHistory {
    ticket: Ticket,
    /// Events in this page.
    history_count: usize,
    /// For the team, this includes the comments on `merged_tickets`. Only its own `ticket_id`'s customer can see one.
    history: Vec<HistoryEvent>,
    has_more: bool,
    next_cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
struct Ticket {
    #[serde(flatten)]
    summary: TicketSummary,
    /// Later pages hold only what earlier ones had no room for.
    #[serde(flatten)]
    #[schemars(with = "Details")]
    details: Map<String, Value>,
    /// The description or other fields go on in the next page.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

/// Besides these, whatever else is set on the ticket.
#[derive(Serialize, JsonSchema)]
struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema, FromRow)]
pub(crate) struct HistoryEvent {
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub event: Event,
    /// Who approved the write that added it. Only the team sees this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[sqlx(default)]
    pub approved_by: Option<String>,
    /// Only `sent` means that a reply has reached the helpdesk, and so the customer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
}

const EVENTS_PER_PAGE: usize = 100;

/// Where a page starts. Details come first, then events; a long text is split across pages.
#[derive(Default, Serialize, Deserialize)]
struct Start {
    /// How far into the details, or `None` once they have all been shown.
    details: Option<usize>,
    /// The first event to show, and the characters of it that have been shown.
    event: Option<(Position, u32)>,
}

impl Start {
    fn event(&self) -> Option<(Position, i32)> {
        self.event.map(|(position, shown)| (position, shown.min(1 << 30) as i32))
    }
}

#[derive(FromRow)]
struct Row {
    #[sqlx(flatten)]
    summary: TicketSummary,
    #[sqlx(flatten)]
    stored: Stored,
    events: Vec<EventRow>,
    /// When each approved write ran, which is the time of its events too. Row security leaves a customer none.
    approvers: Vec<(Timestamp, String)>,
}

/// The details, in the order in which pages show them. What is not set is left out.
#[derive(FromRow, Serialize)]
struct Stored {
    tags: Vec<String>,
    team: Option<String>,
    organization: Option<String>,
    organization_tier: Option<String>,
    resolved_at: Option<Timestamp>,
    due_at: Option<Timestamp>,
    source: Option<String>,
    r#type: Option<String>,
    channel: Option<String>,
    severity: Option<String>,
    category: Option<String>,
    language: Option<String>,
    order_reference: Option<String>,
    original_estimate_minutes: Option<i32>,
    remaining_estimate_minutes: Option<i32>,
    time_spent_minutes: Option<i64>,
    story_points: Option<i32>,
    start_date: Option<Date>,
    resolution: Option<String>,
    satisfaction_rating: Option<i32>,
    parent_id: Option<TicketId>,
    project_id: Option<Id<kind::Project>>,
    sprint_id: Option<Id<kind::Sprint>>,
    workflow_status: Option<String>,
    reopen_count: Option<i32>,
    sla_policy_id: Option<Id<kind::SlaPolicy>>,
    first_response_due_at: Option<Timestamp>,
    resolution_due_at: Option<Timestamp>,
    first_responded_at: Option<Timestamp>,
    sla_breached: Option<bool>,
    description: String,
    environment: Option<Value>,
    steps_to_reproduce: Option<String>,
    resolution_note: Option<String>,
    watchers: Option<Vec<UserId>>,
    links: Option<Value>,
    attachments: Option<Value>,
    custom_fields: Option<Value>,
    organization_fields: Option<Value>,
    #[sqlx(skip)]
    merged_tickets: Option<Value>,
}

impl Stored {
    fn has_duplicates(&self) -> bool {
        self.links.iter().filter_map(Value::as_array).flatten().any(|link| link["link_type"] == "duplicated_by")
    }

    fn visible_to(self, role: Role) -> Result<Map<String, Value>> {
        let Value::Object(mut details) = serde_json::to_value(self)? else { return Ok(Map::new()) };
        // Row security has already emptied a customer's `tags`.
        let is_public = |name: &str| name == "tags" || crate::types::PUBLIC_TICKET_FIELDS.contains(&name);
        details.retain(|name, value| !value.is_null() && (role != Role::Customer || is_public(name)));
        Ok(details)
    }
}

impl Operation for GetTicket {
    type Output = TicketWithHistory;

    const SPEC: Spec = Spec {
        name: "get_ticket",
        category: "ticket",
        effect: Effect::Read,
        roles: Role::ANYONE,
        example: r#"{"ticket_id": "TKT-1004"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<TicketWithHistory> {
        let id = self.ticket_id;
        let start = match &self.cursor {
            Some(cursor) => cursor.position(&id)?,
            None => Start { details: Some(0), event: None },
        };
        let asked = || merged::asked(id, start.event());
        let mut row: Row = PAGE.row(&mut call.tx, asked()).await?.ok_or_else(|| ToolError::not_found("ticket", id))?;
        let mut events = Vec::from_iter(row.events.into_iter().map(|event| (id, event)));
        if row.stored.has_duplicates()
            && let Some(merged) = merged::PAGE.row::<Merged>(&mut call.tx, asked()).await?
        {
            row.stored.merged_tickets = merged.tickets;
            events.extend(merged.comments);
            events.sort_by_key(|(_, (id, at, ..))| (*at, id.0));
        }

        let mut room = CONTENT_BYTES - json_size(&row.summary);
        let details = row.stored.visible_to(call.caller.role)?;
        let (details, more_details) = start.details.map(|from| part_of(details, from, room)).unwrap_or_default();
        room = room.saturating_sub(json_size(&details));

        let (history, next) = match more_details {
            Some(from) => (Vec::new(), Some(Start { details: Some(from), event: None })),
            None => fit_history(id, events, &row.approvers, &start, room),
        };
        Ok(TicketWithHistory {
            ticket: Ticket { summary: row.summary, details, truncated: more_details.is_some() },
            history_count: history.len(),
            history,
            has_more: next.is_some(),
            next_cursor: next.map(|next| Cursor::new(&id, &next)).transpose()?,
        })
    }
}

/// One statement for the ticket and its events. It takes a little more of each than a page can hold.
/// Most tickets have no links or files, and looking for one costs less than calling for the list.
static PAGE: Lookup = Lookup {
    asked: merged::ASKED,
    sql: concat!(
        "SELECT t.id, t.subject, t.status, t.priority, t.created_at, t.external_id,
                shown_updated_at(t.id, t.updated_at) AS updated_at,
                t.description, t.resolved_at, t.due_at, t.source, nullif(t.custom_fields, '{}') AS custom_fields,
                t.type, t.channel, t.severity, t.category, t.language, t.order_reference, t.environment,
                t.steps_to_reproduce, t.original_estimate_minutes, t.remaining_estimate_minutes, t.story_points,
                t.start_date, t.resolution, t.resolution_note, t.satisfaction_rating, t.parent_id, t.project_id,
                t.sprint_id, t.workflow_status, nullif(t.reopen_count, 0) AS reopen_count, t.sla_policy_id,
                t.first_response_due_at, t.resolution_due_at, t.first_responded_at,
                nullif(sla_breached(t), false) AS sla_breached,
                (SELECT array_agg(user_id ORDER BY user_id) FROM ticket_watchers WHERE ticket_id = t.id) AS watchers,
                (SELECT links_of_ticket(t.id) FROM ticket_links WHERE ticket_id = t.id LIMIT 1) AS links,
                (SELECT attachments_of_ticket(t.id) FROM attachments WHERE ticket_id = t.id LIMIT 1) AS attachments,
                (SELECT sum(minutes) FROM time_entries WHERE ticket_id = t.id AND deleted_at IS NULL) AS time_spent_minutes,
                (SELECT name FROM users WHERE id = t.customer_id) AS customer_name,
                (SELECT name FROM users WHERE id = t.assignee_id) AS assigned_to,
                (SELECT name FROM teams WHERE id = t.team_id AND deleted_at IS NULL) AS team,
                o.name AS organization, o.tier AS organization_tier, nullif(o.metadata, '{}') AS organization_fields,
                array_remove(ARRAY(SELECT (SELECT name FROM tags WHERE id = tag_id AND deleted_at IS NULL)
                                   FROM ticket_tags WHERE ticket_id = t.id ORDER BY 1), NULL) AS tags,
                ARRAY(SELECT (e.id, e.created_at, e.event_type, (SELECT name FROM users WHERE id = e.author_id), e.public,
                              shown_delivery(e.public, e.event_type, e.delivery), ",
        merged::body_in_page!(),
        ")
                      FROM ticket_events e
                      WHERE e.ticket_id = t.id AND e.deleted_at IS NULL
                        AND (e.created_at, e.id) >= (coalesce(asked.from_time, '-infinity'), coalesce(asked.from_id, 0))
                      ORDER BY e.created_at, e.id LIMIT 101) AS events,
                ARRAY(SELECT (created_at, approved_by) FROM audit_logs
                      WHERE ticket_id = t.id AND approved_by IS NOT NULL
                        AND created_at >= coalesce(asked.from_time, '-infinity')) AS approvers
         FROM tickets t LEFT JOIN LATERAL (
             SELECT name, tier, metadata FROM organizations
             WHERE id = (SELECT coalesce(t.organization_id, organization_of(t))) LIMIT 1) o ON true
         WHERE t.id = asked.ticket AND t.deleted_at IS NULL",
    ),
};

/// The events that fit in `room`, and where the next page starts. An event is split only if it
/// does not fit in a page of its own.
fn fit_history(
    own: TicketId,
    rows: Vec<(TicketId, EventRow)>,
    approvers: &[(Timestamp, String)],
    start: &Start,
    mut room: usize,
) -> (Vec<HistoryEvent>, Option<Start>) {
    let mut history = Vec::with_capacity(rows.len());
    for (ticket_id, (id, occurred_at, event_type, author, public, delivery, summary)) in rows {
        let event = Event { id, ticket_id, occurred_at, event_type, author, summary, public, truncated: false };
        let approval = approvers.iter().find(|(at, _)| *at == occurred_at && ticket_id == own);
        let approved_by = approval.map(|(_, approver)| approver.clone());
        let mut entry = HistoryEvent { event, approved_by, delivery };
        let size = json_size(&entry) + 1;
        if size <= room && history.len() < EVENTS_PER_PAGE {
            room -= size;
            history.push(entry);
            continue;
        }
        let mut shown = start.event.filter(|((_, first), _)| *first == id.0).map_or(0, |(_, shown)| shown);
        if history.is_empty() && start.details.is_none() {
            let event = &mut entry.event;
            let frame = size - json_size(&event.summary) + 2;
            event.summary.truncate(fitting_prefix(&event.summary, room.saturating_sub(frame)).len());
            event.truncated = true;
            shown = shown.saturating_add(event.summary.chars().count() as u32);
            history.push(entry);
        }
        return (history, Some(Start { details: None, event: Some(((occurred_at, id.0), shown)) }));
    }
    (history, None)
}
