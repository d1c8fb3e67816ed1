use super::prelude::*;

/// Go through the unresolved tickets that nobody has taken, oldest first, and give each a priority, tags and an owner.
#[derive(Deserialize, JsonSchema)]
pub struct TriageQueue {
    /// Only this team's queue.
    team: Option<Text<200>>,
    /// How many tickets to take, up to 50; 10 if left out.
    limit: Option<Whole<1, 50>>,
}

impl Prompt for TriageQueue {
    const SPEC: PromptSpec = PromptSpec {
        name: "triage_queue",
        title: "Triage the queue",
        roles: Role::STAFF,
        needs: &["search_tickets", "get_ticket", "ticket_update"],
        suggestions: &[("team", TEAMS)],
        example: r#"{"team": "Billing", "limit": "5"}"#,
    };

    fn check(&self) -> Option<Read> {
        Some(("search_tickets", json!({ "team": self.team, "limit": 1 })))
    }

    fn steps(self, _: &Value) -> Vec<Step> {
        let limit = self.limit.map_or(10, |limit| limit.0);
        let queue =
            json!({ "unresolved": true, "unassigned": true, "team": self.team, "sort": "oldest", "limit": limit });
        vec![
            Step::call("List the queue. One page is enough.", "search_tickets", queue),
            Step::call("Read each ticket, by its `ticket_id`.", "get_ticket", json!({})),
            Step::call("See whether one repeats an earlier ticket, and tell me.", "find_similar_tickets", json!({})),
            Step::call("See which tags are in use, and prefer those.", "tag_list", json!({})),
            Step::call(
                "Set each ticket's `priority` and `add_tags`. Urgent is for an outage, a safety risk or money being lost.",
                "ticket_update",
                json!({}),
            ),
            Step::call("Assign a ticket only if it is clear whose it is.", "ticket_assign", json!({})),
            Step::call("Give your reasons in one internal note each.", "comment_create", json!({ "public": false })),
            Step::say(
                "End with a table: ticket, change, reason. A change that waits for approval has not happened, so say \
                 that it waits. If one is denied, do not try another way.",
            ),
        ]
    }
}
