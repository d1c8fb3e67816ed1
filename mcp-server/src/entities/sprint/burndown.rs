use super::{SprintId, SprintStatus};
use crate::entities::prelude::*;

/// Shows a sprint day by day, from history: its scope, and the tickets and story points that
/// remained, beside the ideal line. Use it to see whether a sprint is on track, or how it went. To
/// list its tickets use search_tickets with sprint_id.
#[derive(Deserialize, JsonSchema)]
pub struct SprintGetBurndown {
    /// The sprint. A planned one has no days yet.
    sprint_id: SprintId,
}

#[derive(Serialize, JsonSchema, FromRow)]
pub struct Burndown {
    sprint_id: SprintId,
    status: SprintStatus,
    /// What the sprint held when it started or, if it has not, holds now.
    committed_tickets: i64,
    committed_points: i64,
    /// As each day ended in UTC, up to now or the sprint's completion. At most the last 180.
    #[sqlx(skip)]
    #[schemars(length(max = 180))]
    days: Vec<Day>,
}

#[derive(Serialize, JsonSchema, FromRow)]
struct Day {
    date: Date,
    total_tickets: i64,
    total_points: i64,
    remaining_tickets: i64,
    remaining_points: i64,
    /// What would remain of the committed points at an even pace.
    ideal_points: f64,
}

const COMMITMENT: &str = "
    SELECT s.id AS sprint_id, s.status, held.tickets AS committed_tickets, held.points AS committed_points
    FROM sprints s, sprint_totals(s.id, coalesce(s.started_at, now())) held WHERE s.id = $1 AND s.deleted_at IS NULL";

const DAYS: &str = "
    SELECT first_day + day AS date, held.tickets AS total_tickets, held.points AS total_points,
           held.tickets - held.done_tickets AS remaining_tickets, held.points - held.done_points AS remaining_points,
           round($2 * greatest(1 - (day + 1.0) / greatest(coalesce(end_date, last_day) - first_day + 1, 1), 0), 1)::float8
               AS ideal_points
    FROM sprints s,
         LATERAL (SELECT coalesce(completed_at, now())) ending (last_moment),
         LATERAL (SELECT (started_at AT TIME ZONE 'UTC')::date, (last_moment AT TIME ZONE 'UTC')::date) span (first_day, last_day),
         generate_series(greatest(last_day - first_day - 179, 0), last_day - first_day) AS day,
         sprint_totals(s.id, least((first_day + day + 1)::timestamp AT TIME ZONE 'UTC', last_moment)) held
    WHERE s.id = $1 ORDER BY day";

impl Operation for SprintGetBurndown {
    type Output = Burndown;

    const SPEC: Spec = Spec {
        name: "sprint_get_burndown",
        category: "sprint",
        effect: Effect::Read,
        roles: Role::TEAM,
        example: r#"{"sprint_id": "SPR-1"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Burndown> {
        let found: Option<Burndown> = call.tx.row(query(COMMITMENT).bind(self.sprint_id)).await?;
        let mut burndown = found.ok_or_else(|| ToolError::not_found("sprint", self.sprint_id))?;
        burndown.days = call.tx.rows(query(DAYS).bind(self.sprint_id).bind(burndown.committed_points)).await?;
        Ok(burndown)
    }
}
