mod burndown;
mod issues;
mod lifecycle;

use super::prelude::*;
use super::project::ProjectId;

pub type SprintId = Id<kind::Sprint>;

choice! {
    pub enum SprintStatus { Planned = "planned", Active = "active", Completed = "completed" }
}

/// A fixed stretch of a project's work. Fill it with sprint_add_issue, and begin it with sprint_start.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Sprint {
    /// The project that it belongs to.
    project_id: ProjectId,
    /// Such as Sprint 12.
    name: Text<200>,
    /// What it should achieve.
    goal: Option<Text<2000>>,
    /// Its planned first day.
    start_date: Option<Date>,
    /// Its planned last day.
    end_date: Option<Date>,
    /// The story points that the team expects to manage.
    capacity_points: Option<Whole<0, 100_000>>,
    /// What the team learned from it.
    retrospective: Option<Text<10_000>>,
}

#[derive(JsonSchema)]
pub struct Managed {
    pub status: SprintStatus,
    pub started_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
    pub ticket_count: i64,
    pub story_points: i64,
}

impl Entity for Sprint {
    type Kind = kind::Sprint;
    type Managed = Managed;

    const SPEC: EntitySpec = EntitySpec {
        readers: Role::TEAM,
        writers: Role::STAFF,
        guard: Guard::Never,
        summary: &["name", "project_id", "status", "start_date", "end_date"],
        filters: &["project_id", "status"],
        search: Some("r.name"),
        computed: &[
            ("ticket_count", "SELECT count(*) FROM tickets WHERE sprint_id = r.id AND deleted_at IS NULL"),
            (
                "story_points",
                "SELECT coalesce(sum(story_points), 0) FROM tickets WHERE sprint_id = r.id AND deleted_at IS NULL",
            ),
        ],
        create_only: &["project_id"],
        set_by: &[("status", &["sprint_start", "sprint_complete"])],
        example: r#"{"project_id": "PRJ-1", "name": "Checkout, round 2"}"#,
        example_update: r#"{"goal": "No payment ticket older than a week"}"#,
        ..EntitySpec::named("sprint", "sprints")
    };

    async fn before_write(drafts: &mut [Draft<Self>], _: &mut Call<'_>) -> Result<()> {
        for draft in drafts {
            if draft.fields.start_date.zip(draft.fields.end_date).is_some_and(|(start, end)| end < start) {
                return Err(draft.invalid("end_date", "it is before start_date. Move one of the two."));
            }
        }
        Ok(())
    }

    fn operations() -> Vec<Entry> {
        vec![
            Entry::of::<lifecycle::SprintStart>(),
            Entry::of::<lifecycle::SprintComplete>(),
            Entry::of::<issues::SprintAddIssue>(),
            Entry::of::<issues::SprintRemoveIssue>(),
            Entry::of::<burndown::SprintGetBurndown>(),
        ]
    }
}

/// A locked sprint that can still change.
#[derive(Deserialize)]
struct OpenSprint {
    project_id: ProjectId,
    status: SprintStatus,
    end_date: Option<Date>,
}

impl OpenSprint {
    async fn lock(id: SprintId, call: &mut Call<'_>) -> Result<Self> {
        let sprint: Self = serde_json::from_value(entity::lock::<Sprint>(id, call).await?.into())?;
        if sprint.status == SprintStatus::Completed {
            return Err(ToolError::refused(format!("{id} is already completed. Use a planned or active sprint.")));
        }
        Ok(sprint)
    }
}
