//! The body of a delivery.

use serde_json::{Value, json};

use super::queue::Delivery;

pub fn for_webhook(delivery: &Delivery) -> Value {
    json!({ "type": delivery.event, "timestamp": delivery.created_at, "data": delivery.data })
}

/// Such as "Ticket TKT-1001 updated by USR-3. Changed: priority. Priority: high."
/// Nothing needs escaping, because the outbox holds only ids and fixed words.
pub fn for_slack(delivery: &Delivery) -> Value {
    let field = |name: &str| delivery.data[name].as_str();
    let (entity, verb) = delivery.event.split_once('.').unwrap_or_default();
    let (initial, rest) = entity.split_at_checked(1).unwrap_or_default();
    let id = field("id").unwrap_or_default();

    let mut text = format!("{}{} {id} {verb}", initial.to_uppercase(), rest.replace('_', " "));
    text.extend(field("ticket_id").filter(|ticket| *ticket != id).map(|ticket| format!(" on {ticket}")));
    text.extend(field("actor_id").map(|actor| format!(" by {actor}")));
    text.push('.');
    if let Some(changed) = delivery.data["changed"].as_array() {
        let names: Vec<&str> = changed.iter().filter_map(Value::as_str).collect();
        text += &format!(" Changed: {}.", names.join(", "));
    }
    text.extend(field("status").map(|status| format!(" Status: {status}.")));
    text.extend(field("priority").map(|priority| format!(" Priority: {priority}.")));
    json!({ "text": text })
}
