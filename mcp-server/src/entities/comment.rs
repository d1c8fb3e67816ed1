use mcp_gate::catalog::entity::OwnFilters;
use mcp_gate::db::Tx;
use serde_json::Value;
use sqlx::{Postgres, QueryBuilder};

use super::prelude::*;
use super::ticket;
use crate::tools::words::few_containing;
use crate::types::Delivery;

/// A note or a reply on a ticket. It is internal unless it is made public.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Comment {
    /// The ticket that it is on.
    ticket_id: TicketId,
    /// The text.
    body: Text<50_000>,
    /// Whether the ticket's customer can read it.
    #[serde(default)]
    public: bool,
    /// How the ticket's history labels it.
    #[serde(default = "usual_type")]
    event_type: CommentType,
}

choice! {
    pub enum CommentType {
        SupportNote = "support_note",
        CustomerMessage = "customer_message",
        ShippingUpdate = "shipping_update",
        RefundUpdate = "refund_update",
    }
}

fn usual_type() -> CommentType {
    CommentType::SupportNote
}

fn called(change: &Change) -> &'static str {
    match change.audience.get("public") == Some(&true.into()) {
        true if change.after.get("event_type").is_some_and(|it| it == "customer_message") => {
            "message in the customer's name"
        }
        true => "reply",
        false => "internal note",
    }
}

/// Spares a list's `query` from reading every comment for the few that match. One ticket's are few anyway.
async fn narrow_by_index(given: &Value, sql: &mut QueryBuilder<Postgres>, tx: &mut Tx) -> Result<()> {
    if let Some(part) = given["query"].as_str().filter(|_| given["ticket_id"].is_null())
        && let Some(ids) = few_containing("comments", part, tx).await?
    {
        sql.push(" AND r.id = ANY (").push_bind(ids).push(")");
    }
    Ok(())
}

#[derive(JsonSchema)]
pub struct Managed {
    pub author_id: Option<UserId>,
    pub author: Option<String>,
    /// The start of the body, for lists.
    pub excerpt: String,
    /// Whether a public reply has reached the helpdesk.
    pub delivery: Option<Delivery>,
}

impl Entity for Comment {
    type Kind = kind::Event;
    type Managed = Managed;

    const SPEC: EntitySpec = EntitySpec {
        table: "ticket_events",
        readers: Role::ANYONE,
        writers: Role::STAFF,
        creators: Some(&[Role::Customer, Role::Staff, Role::Admin]),
        guard: Guard::When("writes a comment that a customer can read", ticket::leaves_public),
        public: &["ticket_id", "body", "excerpt", "public", "event_type", "delivery"],
        customer_writes: &["ticket_id", "body", "public", "event_type"],
        summary: &["ticket_id", "event_type", "public", "author", "excerpt", "delivery"],
        filters: &["ticket_id", "event_type", "public", "author_id"],
        search: Some("r.body"),
        own_filters: Some(OwnFilters {
            schema: Value::default,
            push: |given, sql, tx| Box::pin(narrow_by_index(given, sql, tx)),
            alias: None,
        }),
        rows: "r.event_type NOT IN ('status_change', 'field_change')
               AND EXISTS (SELECT FROM tickets t WHERE t.id = r.ticket_id AND t.deleted_at IS NULL)",
        computed: &[
            ("delivery", "shown_delivery(r.public, r.event_type, r.delivery)"),
            ("author", "SELECT name FROM users WHERE id = r.author_id"),
            (
                "excerpt",
                "CASE WHEN length(r.body) > 300 THEN left(r.body, 250) || '… [cut; comment_get has all of it]' ELSE r.body END",
            ),
        ],
        create_only: &["ticket_id"],
        called: Some(called),
        verb: Some(|change| ticket::publishes(change).then_some("Publish this internal note")),
        untold: &["public", "author_id"],
        editable: Some("body"),
        answers: Some(ticket::leaves_public),
        irrevocable: Some("why_comment_stays(r, $2, $3)"),
        title: Some("r.body"),
        example: r#"{"ticket_id": "TKT-1004", "body": "Asked the warehouse to check the return."}"#,
        example_update: r#"{"body": "The carrier is tracing the pallet."}"#,
        ..EntitySpec::named("comment", "comments")
    };

    async fn before_write(drafts: &mut [Draft<Self>], call: &mut Call<'_>) -> Result<()> {
        for draft in drafts.iter_mut().filter(|draft| draft.is_new()) {
            draft.set("author_id", call.caller.user.0)?;
            if call.caller.role == Role::Customer {
                draft.fields.public = true;
                draft.fields.event_type = CommentType::CustomerMessage;
            }
        }
        Ok(())
    }

    async fn after_write(drafts: &[Draft<Self>], call: &mut Call<'_>) -> Result<()> {
        ticket::touch(drafts.iter().map(|draft| draft.fields.ticket_id).collect(), call).await
    }
}
