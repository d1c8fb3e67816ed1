use super::prelude::*;

/// Write a reply to a ticket's customer, for you to read before anything is sent.
#[derive(Deserialize, JsonSchema)]
pub struct DraftReply {
    /// Such as TKT-1004, or an imported ticket's old id.
    ticket_id: Text<301>,
    /// What the reply should say, if you know.
    points: Option<Text<2000>>,
    /// friendly, formal or brief; friendly if left out.
    tone: Option<Tone>,
}

choice! {
    enum Tone {
        Friendly = "friendly",
        Formal = "formal",
        Brief = "brief",
    }
}

impl Prompt for DraftReply {
    const SPEC: PromptSpec = PromptSpec {
        name: "draft_reply",
        title: "Draft a reply",
        roles: Role::TEAM,
        needs: &["get_ticket"],
        suggestions: &[("ticket_id", TICKETS)],
        example: r#"{"ticket_id": "TKT-1004", "tone": "formal"}"#,
    };

    fn check(&self) -> Option<Read> {
        Some(("get_ticket", json!({ "ticket_id": self.ticket_id })))
    }

    fn steps(self, checked: &Value) -> Vec<Step> {
        let id = &checked["ticket"]["id"];
        let mut steps = vec![
            Step::call("Read the ticket to its last page.", "get_ticket", json!({ "ticket_id": id })),
            Step::call("See how tickets like it were solved.", "find_similar_tickets", json!({ "ticket_id": id })),
            Step::say(
                "Answer the customer's latest message, in their language. Promise nothing that the ticket does not \
                 support. Repeat nothing from internal notes, and nothing about other customers.",
            ),
            Step::quote("Keep to this tone:", self.tone.unwrap_or(Tone::Friendly).as_str()),
        ];
        steps.extend(self.points.map(|points| Step::quote("Make these points:", points.0)));
        steps.push(
            Step::call(
                "Show me the draft. Only if I agree, submit it as the `body`. A reply that waits for approval has not \
                 been sent, so say that it waits.",
                "comment_create",
                json!({ "ticket_id": id, "public": true }),
            )
            .or(Step::say("Show me the draft. You cannot send it, so do not say that you have.")),
        );
        steps
    }
}
