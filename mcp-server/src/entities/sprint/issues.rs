use super::{OpenSprint, Sprint, SprintId};
use crate::entities::prelude::*;
use crate::entities::project::ProjectId;

/// Puts a ticket in a sprint, taking it out of any other. A ticket without a project joins the
/// sprint's. Use it to plan or extend a sprint, not for a ticket of another project.
#[derive(Deserialize, JsonSchema)]
pub struct SprintAddIssue {
    /// A planned or active sprint.
    sprint_id: SprintId,
    /// The ticket.
    ticket_id: TicketId,
    /// The ticket's estimate. Default: unchanged.
    story_points: Option<Whole<0, 1000>>,
}

impl Operation for SprintAddIssue {
    type Output = entity::Shown<Sprint>;

    const SPEC: Spec = Spec {
        name: "sprint_add_issue",
        category: "sprint",
        effect: Effect::Update,
        roles: Role::STAFF,
        example: r#"{"sprint_id": "SPR-1", "ticket_id": "TKT-1001", "story_points": 3}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Self::Output> {
        let sprint = OpenSprint::lock(self.sprint_id, call).await?;
        let ticket = Placement::lock(self.ticket_id, call).await?;
        if let Some(other) = ticket.project_id.filter(|project| *project != sprint.project_id) {
            let problem = format!(
                "it belongs to {other}, and the sprint to {}. Change its project_id with ticket_update first.",
                sprint.project_id
            );
            return Err(ToolError::invalid("ticket_id", problem));
        }
        let add = query(
            "UPDATE tickets SET sprint_id = $2, project_id = $3, story_points = coalesce($4, story_points)
             WHERE id = $1 AND (sprint_id, story_points) IS DISTINCT FROM ($2, coalesce($4, story_points))",
        );
        let points = self.story_points.map(|points| points.0);
        call.tx.execute(add.bind(self.ticket_id).bind(self.sprint_id).bind(sprint.project_id).bind(points)).await?;
        entity::present::<Sprint>(self.sprint_id, call).await
    }
}

/// Takes a ticket out of a sprint and leaves it in the project's backlog. Use it to cut scope. To
/// move a ticket to another sprint, sprint_add_issue alone is enough.
#[derive(Deserialize, JsonSchema)]
pub struct SprintRemoveIssue {
    /// A planned or active sprint.
    sprint_id: SprintId,
    /// A ticket in that sprint.
    ticket_id: TicketId,
}

impl Operation for SprintRemoveIssue {
    type Output = entity::Shown<Sprint>;

    const SPEC: Spec = Spec {
        name: "sprint_remove_issue",
        category: "sprint",
        effect: Effect::Update,
        roles: Role::STAFF,
        example: r#"{"sprint_id": "SPR-1", "ticket_id": "TKT-1010"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Self::Output> {
        OpenSprint::lock(self.sprint_id, call).await?;
        if Placement::lock(self.ticket_id, call).await?.sprint_id != Some(self.sprint_id) {
            let problem = format!("it is not in {}. search_tickets with sprint_id shows what is.", self.sprint_id);
            return Err(ToolError::invalid("ticket_id", problem));
        }
        call.tx.execute(query("UPDATE tickets SET sprint_id = NULL WHERE id = $1").bind(self.ticket_id)).await?;
        entity::present::<Sprint>(self.sprint_id, call).await
    }
}

#[derive(FromRow)]
struct Placement {
    project_id: Option<ProjectId>,
    sprint_id: Option<SprintId>,
}

impl Placement {
    async fn lock(ticket: TicketId, call: &mut Call<'_>) -> Result<Self> {
        let sql =
            query("SELECT project_id, sprint_id FROM tickets WHERE id = $1 AND deleted_at IS NULL FOR NO KEY UPDATE");
        call.tx.row(sql.bind(ticket)).await?.ok_or_else(|| ToolError::not_found("ticket", ticket))
    }
}
