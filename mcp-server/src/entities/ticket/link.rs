use super::Ticket;
use crate::entities::prelude::*;

choice! {
    pub enum LinkType {
        RelatesTo = "relates_to",
        Blocks = "blocks",
        BlockedBy = "blocked_by",
        Duplicates = "duplicates",
        DuplicatedBy = "duplicated_by",
        Causes = "causes",
        CausedBy = "caused_by",
    }
}

impl LinkType {
    /// The same link, as the other ticket sees it.
    fn reverse(self) -> Self {
        match self {
            Self::RelatesTo => Self::RelatesTo,
            Self::Blocks => Self::BlockedBy,
            Self::BlockedBy => Self::Blocks,
            Self::Duplicates => Self::DuplicatedBy,
            Self::DuplicatedBy => Self::Duplicates,
            Self::Causes => Self::CausedBy,
            Self::CausedBy => Self::Causes,
        }
    }
}

/// Link two tickets, or remove a link; both then show it, to the team only. Use it to record that
/// one blocks, duplicates, causes or relates to another. Not for sub-tasks (set `parent_id` with ticket_update).
#[derive(Deserialize, JsonSchema)]
pub struct TicketLink {
    /// The first ticket in "A blocks B".
    ticket_id: TicketId,
    /// What the first ticket is to the second.
    link_type: LinkType,
    /// The second ticket.
    linked_ticket_id: TicketId,
    /// Remove this link instead of adding it.
    #[serde(default)]
    remove: bool,
}

impl Operation for TicketLink {
    type Output = entity::Shown<Ticket>;

    const SPEC: Spec = Spec {
        name: "ticket_link",
        category: "ticket",
        effect: Effect::Update,
        roles: Role::STAFF,
        example: r#"{"ticket_id": "TKT-1004", "link_type": "relates_to", "linked_ticket_id": "TKT-1005"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Self::Output> {
        let Self { ticket_id: from, link_type, linked_ticket_id: to, remove } = self;
        if from == to {
            return Err(ToolError::invalid("linked_ticket_id", "a ticket cannot link to itself. Name another one."));
        }
        // The lower id first, so that two calls about the same pair cannot deadlock.
        for number in [from.0.min(to.0), from.0.max(to.0)] {
            entity::lock::<Ticket>(Id::new(number), call).await?;
        }
        let sql = query("SELECT link_type FROM ticket_links WHERE ticket_id = $1 AND linked_ticket_id = $2");
        let existing: Vec<LinkType> = call.tx.values(sql.bind(from).bind(to)).await?;
        let reverse = link_type.reverse();

        let sql = match (remove, existing.contains(&link_type)) {
            (false, true) => return entity::present::<Ticket>(from, call).await,
            (true, false) => {
                let problem = format!("there is no link \"{from} {link_type} {to}\". ticket_get lists the links.");
                return Err(ToolError::invalid("link_type", problem));
            }
            (false, false) if existing.contains(&reverse) => {
                let problem = format!("it contradicts the link \"{from} {reverse} {to}\". Remove that one first.");
                return Err(ToolError::invalid("link_type", problem));
            }
            (false, false) => {
                "INSERT INTO ticket_links (ticket_id, linked_ticket_id, link_type) VALUES ($1, $2, $3), ($2, $1, $4)"
            }
            (true, true) => {
                "DELETE FROM ticket_links WHERE (ticket_id, linked_ticket_id, link_type) IN (($1, $2, $3), ($2, $1, $4))"
            }
        };
        call.tx.execute(query(sql).bind(from).bind(to).bind(link_type).bind(reverse)).await?;
        super::touch(vec![from, to], call).await?;
        entity::present::<Ticket>(from, call).await
    }
}
