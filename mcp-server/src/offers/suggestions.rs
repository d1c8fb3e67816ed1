//! What is suggested while a person types an argument.

use mcp_gate::catalog::Suggestions;
use serde_json::{Value, json};

/// The newest tickets whose id starts with what was typed, or that have its words.
pub const TICKETS: Suggestions = Suggestions {
    operation: "search_tickets",
    arguments: |typed| match id_start(typed).as_deref() {
        Some("TKT-") => json!({ "limit": 50 }),
        start => json!({ "query": format!("{}*", start.unwrap_or(typed)), "limit": 50 }),
    },
    values: |typed, found| {
        Suggestions::starting_with(&id_start(typed).unwrap_or_default(), each(&found["tickets"], "id"))
    },
};

/// The teams with unresolved tickets, busiest first. Counting needs no grant beyond those of `support`.
pub const TEAMS: Suggestions = Suggestions {
    operation: "count_tickets",
    arguments: |_| json!({ "unresolved": true, "group_by": "team" }),
    values: |typed, found| Suggestions::starting_with(typed, each(&found["groups"], "value")),
};

/// `TKT-10` for `10` or `tkt-10`, and `TKT-` for any start of that.
fn id_start(typed: &str) -> Option<String> {
    let typed = typed.to_uppercase();
    let digits = if "TKT-".starts_with(&typed) { "" } else { typed.strip_prefix("TKT-").unwrap_or(&typed) };
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| format!("TKT-{digits}"))
}

fn each<'a>(rows: &'a Value, field: &'a str) -> impl Iterator<Item = &'a Value> {
    rows.as_array().into_iter().flatten().map(move |row| &row[field])
}
