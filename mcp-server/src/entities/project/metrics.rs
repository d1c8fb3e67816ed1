use chrono::{TimeDelta, Utc};

use super::{Project, ProjectId};
use crate::entities::prelude::*;

/// Measures a project over a period, from its tickets' history: tickets created, resolved and
/// reopened, response and resolution times, SLA breaches and sprint velocity. Use it to say how a
/// project is doing. For one sprint day by day use sprint_get_burndown; for other counts, count_tickets.
#[derive(Deserialize, JsonSchema)]
pub struct ProjectGetMetrics {
    /// The project.
    project_id: ProjectId,
    /// The period's start. Default: 30 days before its end.
    since: Option<Timestamp>,
    /// The period's end. Default: now.
    until: Option<Timestamp>,
}

#[derive(Serialize, JsonSchema)]
pub struct Metrics {
    project_id: ProjectId,
    since: Timestamp,
    until: Timestamp,
    #[serde(flatten)]
    tickets: TicketMetrics,
    /// The last ten sprints that were completed in the period, newest first.
    #[schemars(length(max = 10))]
    velocity: Vec<Velocity>,
}

#[derive(Serialize, JsonSchema, FromRow)]
struct TicketMetrics {
    /// All the project's tickets at the period's end.
    total: i64,
    unresolved: i64,
    created: i64,
    /// Tickets resolved in the period, even if they were reopened later.
    resolved: i64,
    reopened: i64,
    /// Among the tickets created in the period.
    sla_breached: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    median_first_response_minutes: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    median_resolution_minutes: Option<i64>,
}

#[derive(Serialize, JsonSchema, FromRow)]
struct Velocity {
    sprint_id: Id<kind::Sprint>,
    name: String,
    committed_points: i64,
    completed_points: i64,
    completed_tickets: i64,
}

// An imported ticket may have a resolved_at and no moves.
const TICKETS: &str = "
    SELECT count(*) AS total,
           count(*) FILTER (WHERE NOT was_done(t, $3)) AS unresolved,
           count(*) FILTER (WHERE t.created_at >= $2) AS created,
           count(resolved.at) AS resolved,
           count(*) FILTER (WHERE moves.reopened) AS reopened,
           count(*) FILTER (WHERE t.created_at >= $2 AND sla_breached(t)) AS sla_breached,
           (percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM responded.at - t.created_at))
               FILTER (WHERE responded.at BETWEEN $2 AND $3) / 60)::bigint AS median_first_response_minutes,
           (percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM resolved.at - t.created_at)) / 60)::bigint
               AS median_resolution_minutes
    FROM tickets t,
         LATERAL (SELECT max(moved_at) FILTER (WHERE is_done(became) AND NOT is_done(was)) AS resolved_at,
                         bool_or(is_done(was) AND NOT is_done(became)) AS reopened
                  FROM status_moves(t.id) WHERE moved_at BETWEEN $2 AND $3) moves,
         LATERAL (SELECT coalesce(moves.resolved_at, CASE WHEN t.resolved_at BETWEEN $2 AND $3 THEN t.resolved_at END)) resolved (at),
         LATERAL (SELECT coalesce(t.first_responded_at, first_response(t.tenant_id, t.id)) OFFSET 0) responded (at)
    WHERE t.project_id = $1 AND t.created_at <= $3 AND t.deleted_at IS NULL";

const VELOCITY: &str = "
    SELECT s.id AS sprint_id, s.name, started.points AS committed_points,
           ended.done_points AS completed_points, ended.done_tickets AS completed_tickets
    FROM (SELECT * FROM sprints WHERE project_id = $1 AND completed_at BETWEEN $2 AND $3 AND deleted_at IS NULL
          ORDER BY completed_at DESC LIMIT 10) s,
         sprint_totals(s.id, s.started_at) started, sprint_totals(s.id, s.completed_at) ended
    ORDER BY s.completed_at DESC";

impl Operation for ProjectGetMetrics {
    type Output = Metrics;

    const SPEC: Spec = Spec {
        name: "project_get_metrics",
        category: "project",
        effect: Effect::Read,
        roles: Role::TEAM,
        example: r#"{"project_id": "PRJ-1"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Metrics> {
        let project_id = self.project_id;
        entity::require::<Project>(project_id, call).await?;
        let until = self.until.unwrap_or_else(|| Timestamp(Utc::now()));
        let since = self.since.unwrap_or(Timestamp(until.0 - TimeDelta::days(30)));
        if since > until {
            return Err(ToolError::invalid(
                "since",
                format!("it is after the period's end, {until}. Make it earlier."),
            ));
        }
        let in_period = |sql: &'static str| query(sql).bind(project_id).bind(since).bind(until);
        let tickets = call.tx.row(in_period(TICKETS)).await?.ok_or(sqlx::Error::RowNotFound)?;
        let velocity = call.tx.rows(in_period(VELOCITY)).await?;
        Ok(Metrics { project_id, since, until, tickets, velocity })
    }
}
