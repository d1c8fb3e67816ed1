mod assign;
mod conditions;
mod fields;
mod history;
mod labels;
mod link;
mod list;
mod old_ids;
mod overview;
mod parent;
pub(super) mod people;
mod readers;

pub use fields::Ticket;
pub(super) use readers::{leaves_public, publishes};

use mcp_gate::catalog::entity::{GivenByName, Reveals};

use super::prelude::*;

/// For an entity whose records belong to a ticket: they are hidden while it is deleted.
pub(super) const ON_LIVE_TICKET: &str =
    "EXISTS (SELECT FROM tickets t WHERE t.id = r.ticket_id AND t.deleted_at IS NULL)";

impl Entity for Ticket {
    type Kind = kind::Ticket;
    type Managed = fields::Managed;

    const SPEC: EntitySpec = EntitySpec {
        readers: Role::ANYONE,
        writers: Role::STAFF,
        creators: Some(&[Role::Customer, Role::Staff, Role::Admin]),
        guard: Guard::When("shows a ticket's text to a customer", readers::reaches_customer),
        public: crate::types::PUBLIC_TICKET_FIELDS,
        customer_writes: &["subject", "description", "priority"],
        summary: &["subject", "status", "priority", "customer_name", "assigned_to", "external_id"],
        filters: &["customer_id", "organization_id", "assignee_id"],
        own_filters: Some(list::FILTERS),
        computed: &[
            ("updated_at", "shown_updated_at(r.id, r.updated_at)"),
            ("customer_name", "SELECT name FROM users WHERE id = r.customer_id"),
            ("assigned_to", "SELECT name FROM users WHERE id = r.assignee_id"),
            ("team", "SELECT name FROM teams WHERE id = r.team_id AND deleted_at IS NULL"),
            (
                "tags",
                "ARRAY(SELECT g.name FROM ticket_tags JOIN tags g ON g.id = tag_id
                       WHERE ticket_id = r.id AND g.deleted_at IS NULL ORDER BY g.name)",
            ),
            ("watchers", "ARRAY(SELECT user_id FROM ticket_watchers WHERE ticket_id = r.id ORDER BY user_id)"),
            ("child_ids", "ARRAY(SELECT id FROM tickets WHERE parent_id = r.id AND deleted_at IS NULL ORDER BY id)"),
            ("sla_breached", "sla_breached(r)"),
            ("links", "coalesce(links_of_ticket(r.id), '[]')"),
            ("attachments", "coalesce(attachments_of_ticket(r.id), '[]')"),
            (
                "comment_count",
                "SELECT count(*) FROM ticket_events
                 WHERE ticket_id = r.id AND deleted_at IS NULL AND event_type NOT IN ('status_change', 'field_change')",
            ),
            (
                "time_spent_minutes",
                "SELECT coalesce(sum(minutes), 0) FROM time_entries WHERE ticket_id = r.id AND deleted_at IS NULL",
            ),
        ],
        write_only: &["add_tags", "remove_tags"],
        bookkeeping: &[
            "reopen_count",
            "sla_policy_id",
            "first_response_due_at",
            "resolution_due_at",
            "first_responded_at",
        ],
        set_by: &[
            ("status", &["ticket_transition", "ticket_batch_transition"]),
            ("workflow_status", &["ticket_transition", "ticket_batch_transition"]),
        ],
        new_ids: Some("SELECT generate_series(first, first + $1 - 1) FROM reserve_ticket_ids($1) first"),
        title: Some("r.subject"),
        deadline: Some("due_at"),
        untold: &["status"],
        overview: Some(overview::OVERVIEW),
        given_by_name: &[
            GivenByName { entity: "tag", prefix: "TAG", table: "tags", column: "tag_id", warns: false },
            GivenByName { entity: "team", prefix: "TEAM", table: "teams", column: "team_id", warns: true },
        ],
        follows: &["workflow", "project"],
        reveals: Some(Reveals { when: readers::gains_reader, parts: readers::PUBLIC_PARTS }),
        conversation: Some(readers::CONVERSATION),
        answers: Some(readers::resolves),
        conditions: conditions::FILTERS,
        unfit_conditions: conditions::UNFIT,
        rule_fields: conditions::FIELDS,
        derived: conditions::DERIVED,
        irrevocable: Some("why_ticket_stays(r, $2, $3)"),
        example: r#"{"subject": "The parcel arrived damaged", "priority": "high"}"#,
        example_update: r#"{"priority": "urgent"}"#,
        example_id: 1001,
        ..EntitySpec::named("ticket", "tickets")
    };

    async fn before_write(drafts: &mut [Draft<Self>], call: &mut Call<'_>) -> Result<()> {
        people::set_customers(drafts, call).await?;
        people::require_team_members(drafts, "assignee_id", |ticket| ticket.assignee_id, call).await?;
        super::custom_field::check_tickets(drafts, call).await?;
        labels::set_teams(drafts, call).await
    }

    async fn after_write(drafts: &[Draft<Self>], call: &mut Call<'_>) -> Result<()> {
        parent::refuse_cycles(drafts, call).await?;
        labels::store_tags(drafts, call).await
    }

    async fn resolve_id(text: &str, path: &str, tx: &mut mcp_gate::db::Tx) -> Result<TicketId> {
        old_ids::resolve(text.trim().trim_start_matches('#'), path, tx).await
    }

    fn operations() -> Vec<Entry> {
        vec![
            Entry::of::<assign::TicketAssign>(),
            Entry::of::<link::TicketLink>(),
            Entry::of::<history::TicketGetHistory>(),
        ]
    }
}

/// Marks as active those of these tickets on which this call has changed something. Setting `updated_at` outright makes no new version.
pub(super) async fn touch(tickets: Vec<TicketId>, call: &mut Call<'_>) -> Result<()> {
    let sql = query(
        "UPDATE tickets SET updated_at = now() WHERE id = ANY ($1) AND updated_at < now()
         AND id IN (SELECT ticket_id FROM audit_logs WHERE call_id = (SELECT (actor() ->> 'call_id')::bigint))",
    );
    call.tx.execute(sql.bind(tickets)).await?;
    Ok(())
}
