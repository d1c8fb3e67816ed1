//! Freshdesk's API, version 2.

use serde_json::Value;

use super::comments::{self, Comment};
use super::item::{Item, Unloaded, add_custom};
use super::values::{self, at, has_any};
use super::{Format, Object};
use crate::exchange::import::record::{LinkKind, TicketRecord};
use crate::exchange::import::vocabulary::{Codes, FRESHDESK_PRIORITIES, FRESHDESK_STATUSES, decoded};

pub const FORMAT: Format = Format {
    name: "Freshdesk JSON",
    source: "freshdesk",
    recognises: |object| {
        let is_number = |key| object.get(key).is_some_and(Value::is_number);
        let own_keys = ["description_text", "fr_due_by", "due_by", "responder_id", "conversations", "cc_emails"];
        has_any(object, &["id", "subject"])
            && (is_number("status") || is_number("priority") || has_any(object, &own_keys))
    },
    scope: |_| None,
    fields: &[
        ("external_id", &["id"]),
        ("subject", &["subject"]),
        ("description", &["description_text", "description"]),
        ("status", &["status"]),
        ("priority", &["priority"]),
        ("type", &["type"]),
        ("customer", &["requester", "requester_id", "email"]),
        ("assigned_to", &["responder", "responder_id"]),
        ("organization", &["company", "company_id"]),
        ("team", &["group", "group_id"]),
        ("tags", &["tags"]),
        ("created_at", &["created_at"]),
        ("updated_at", &["updated_at"]),
        ("resolved_at", &["stats.resolved_at", "stats.closed_at"]),
        ("due_at", &["due_by"]),
        ("comment", &["conversations"]),
        ("custom_fields", &["custom_fields"]),
    ],
    dropped: |key| matches!(key, "attachments" | "structured_description"),
    convert,
};

fn convert(item: &mut Item<'_>) -> Result<TicketRecord, Unloaded> {
    if item.object.get("deleted") == Some(&Value::Bool(true)) {
        return Err(Unloaded::Skipped("a ticket that was deleted at the source"));
    }
    let mut ticket = item.ticket()?;
    ticket.description = comments::plain(item.object, &["description_text"], "description").or(ticket.description);
    item.set_people(&mut ticket)?;
    item.set_status(&mut ticket, &word(item, "status", FRESHDESK_STATUSES));
    item.set_priority(&mut ticket, &word(item, "priority", FRESHDESK_PRIORITIES));
    item.set_type(&mut ticket);
    item.link(&mut ticket, LinkKind::RelatesTo, "associated_tickets_list");
    for (name, value) in item.get("custom_fields").and_then(|(_, fields)| fields.as_object()).into_iter().flatten() {
        add_custom(&mut ticket, name.clone(), value);
    }
    comments::add(item, &mut ticket, conversation)?;
    if comments::first_repeats_description(&ticket) {
        ticket.events.remove(0);
    }
    Ok(ticket)
}

fn word(item: &Item<'_>, field: &str, codes: Codes) -> String {
    let Some((_, value)) = item.get(field).filter(|(_, value)| *value != "") else { return String::new() };
    let given = values::id(value).unwrap_or_else(|| value.to_string());
    decoded(codes, &given).map_or(given, str::to_owned)
}

fn conversation(item: &mut Item<'_>, conversation: &Object) -> Result<Comment, Unloaded> {
    let author = at(conversation, "user_id").map(|author| item.person("conversations.user_id", author));
    Ok(Comment {
        body: comments::plain(conversation, &["body_text"], "body").unwrap_or_default(),
        author: author.transpose()?.flatten(),
        public: conversation.get("private") == Some(&Value::Bool(false)),
    })
}
