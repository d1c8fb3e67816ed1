use chrono::{Days, NaiveDate, Utc, Weekday};

use super::prelude::*;

/// Report on one week, Monday to Sunday in UTC: what came in, what was resolved, and what needs attention.
#[derive(Deserialize, JsonSchema)]
pub struct WeeklyReport {
    /// Any day of that week, such as 2026-03-02; last week if left out.
    week_of: Option<Date>,
    /// Only this team's tickets.
    team: Option<Text<200>>,
}

const WEEK: Days = Days::new(7);

impl Prompt for WeeklyReport {
    const SPEC: PromptSpec = PromptSpec {
        name: "weekly_report",
        title: "Write the weekly report",
        roles: Role::TEAM,
        needs: &["count_tickets", "search_tickets"],
        suggestions: &[("team", TEAMS)],
        example: r#"{"week_of": "2026-03-04", "team": "Billing"}"#,
    };

    fn check(&self) -> Option<Read> {
        Some(("search_tickets", json!({ "team": self.team, "limit": 1 })))
    }

    fn steps(self, _: &Value) -> Vec<Step> {
        let day = self.week_of.map_or_else(|| Utc::now().date_naive() - WEEK, |day| day.0);
        let (monday, team) = (day.week(Weekday::Mon).first_day(), self.team);
        let created = |from: NaiveDate| json!({ "created_after": from, "created_before": from + WEEK, "team": team });
        let resolved = json!({ "resolved_after": monday, "resolved_before": monday + WEEK, "team": team });
        let backlog = json!({ "unresolved": true, "team": team, "group_by": "priority" });
        let urgent = json!({ "unresolved": true, "priority": "urgent", "team": team, "sort": "oldest", "limit": 10 });
        vec![
            Step::quote("Report on the seven days, in UTC, from Monday", monday.to_string()),
            Step::call("Count the tickets that came in.", "count_tickets", created(monday)),
            Step::call("Count those of the week before, to compare.", "count_tickets", created(monday - WEEK)),
            Step::call("Count those that were resolved, with their times and SLA.", "ticket_metrics", resolved.clone())
                .or(Step::call("Count those that were resolved.", "count_tickets", resolved)),
            Step::call("Count the backlog. It is today's, so say that.", "count_tickets", backlog),
            Step::call("List the urgent tickets that have waited longest.", "search_tickets", urgent),
            Step::say(
                "Write one page: the figures, what changed, and what needs attention, with ticket ids. Give only \
                 figures that a tool gave you, and say which had no data.",
            ),
        ]
    }
}
