//! Zendesk's API (lists, searches and incremental exports) and its export of one ticket a line.

use serde_json::Value;

use super::comments::{self, Comment};
use super::item::{Item, Unloaded, add_custom};
use super::joined::Kind;
use super::values::{at, first_id, has_any, items};
use super::{Format, Object};
use crate::exchange::import::record::{EventRecord, LinkKind, TicketRecord};
use crate::types::EventType;

pub const FORMAT: Format = Format {
    name: "Zendesk JSON",
    source: "zendesk",
    recognises: |object| {
        has_any(object, &["subject", "raw_subject"])
            || (has_any(object, &["id"])
                && has_any(object, &["requester_id", "status", "priority", "tags", "comments"]))
    },
    scope: |_| None,
    fields: &[
        ("external_id", &["id"]),
        ("subject", &["subject", "raw_subject"]),
        ("description", &["description"]),
        ("status", &["status"]),
        ("priority", &["priority"]),
        ("type", &["type"]),
        ("customer", &["requester", "requester_id"]),
        ("assigned_to", &["assignee", "assignee_id"]),
        ("organization", &["organization", "organization_id"]),
        ("team", &["group", "group_id"]),
        ("tags", &["tags"]),
        ("created_at", &["created_at"]),
        ("updated_at", &["updated_at"]),
        ("resolved_at", &["solved_at", "dates.solved_at", "metric_set.solved_at"]),
        ("due_at", &["due_at"]),
        ("comment", &["comments"]),
        ("custom_fields", &["custom_fields", "fields"]),
    ],
    dropped: |key| matches!(key, "result_type" | "generated_timestamp"),
    convert,
};

fn convert(item: &mut Item<'_>) -> Result<TicketRecord, Unloaded> {
    let status = item.text("status")?.unwrap_or_default();
    if status == "deleted" {
        return Err(Unloaded::Skipped("a ticket that was deleted at the source"));
    }
    let mut ticket = item.ticket()?;
    item.set_people(&mut ticket)?;
    item.set_status(&mut ticket, status);
    item.set_priority(&mut ticket, item.text("priority")?.unwrap_or_default());
    item.set_type(&mut ticket);
    item.link(&mut ticket, LinkKind::CausedBy, "problem_id");
    item.link(&mut ticket, LinkKind::RelatesTo, "followup_ids");
    if let Some(name) = at(item.object, "submitter.name") {
        ticket.custom_fields.insert("submitter".to_owned(), name.clone());
    }
    if let Some((key, fields)) = item.get("custom_fields") {
        if !fields.is_array() {
            add_custom(&mut ticket, key.to_owned(), fields);
        }
        for field in items(Some(fields)).iter().filter_map(Value::as_object) {
            let Some(id) = first_id(field, &["id"]) else { continue };
            let name = item.joined_name(Kind::Field, &id)?.unwrap_or_else(|| format!("Field {id}"));
            add_custom(&mut ticket, name, field.get("value").unwrap_or(&Value::Null));
        }
    }
    comments::add(item, &mut ticket, comment)?;
    settle_description(item, &mut ticket);
    Ok(ticket)
}

pub fn comment(item: &mut Item<'_>, comment: &Object) -> Result<Comment, Unloaded> {
    let author = at(comment, "author").or(at(comment, "author_id"));
    Ok(Comment {
        body: comments::plain(comment, &["body", "plain_body"], "html_body").unwrap_or_default(),
        author: author.map(|author| item.person("comments.author_id", author)).transpose()?.flatten(),
        public: comment.get("public") == Some(&Value::Bool(true)),
    })
}

/// Zendesk's description is its first comment, which may be private. Here a customer can read the description.
pub fn settle_description(item: &mut Item<'_>, ticket: &mut TicketRecord) {
    let first = comments::first_repeats_description(ticket).then(|| ticket.events.remove(0));
    let says_no = |value: Option<&Value>| value == Some(&Value::Bool(false));
    let is_private = says_no(item.object.get("is_public")) || first.as_ref().is_some_and(|first| !first.public);
    if let Some(body) = ticket.description.take_if(|text| is_private && !text.is_empty()) {
        item.warnings.push("the description was not public at the source, so it is an internal comment".to_owned());
        let (key, author) = (Some("description".to_owned()), first.and_then(|first| first.author));
        ticket
            .events
            .insert(0, EventRecord { key, event_type: EventType::SupportNote, author, body, public: false, at: None });
        ticket.description = Some(String::new());
    }
}
