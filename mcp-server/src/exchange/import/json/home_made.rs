//! JSON that fits the reader of Zendesk or GitHub, but spells a main field as neither of them does.

use super::item::Item;
use super::values::{self, has_any};
use super::{Format, Object, github, zendesk};
use crate::exchange::import::fields;
use crate::exchange::import::record::TicketRecord;
use crate::types::Status;

pub const NAME: &str = "plain JSON";
pub const SOURCE: &str = "json";

#[rustfmt::skip]
const SPELLINGS: &[(&str, &[&str])] = &[
    ("subject", &["summary", "title", "short_description"]),
    ("status", &["status", "state"]),
    ("created_at", &["created", "createdAt", "created_on", "createdOn", "created_date", "createdDate", "opened_at", "creation_time"]),
    ("updated_at", &["updated", "updatedAt", "updated_on", "updatedOn"]),
    ("resolved_at", &["resolved", "resolved_at", "resolvedAt", "resolutiondate", "closed_at", "closedAt", "closed_on", "completedAt"]),
    ("external_id", &["key", "id"]),
];

pub fn is_it(format: &Format, object: &Object) -> bool {
    let may_be = [zendesk::FORMAT.name, github::FORMAT.name].contains(&format.name);
    // GitLab's issues differ from GitHub's only in their number.
    let is_foreign =
        || object.contains_key("iid") || SPELLINGS[..3].iter().any(|row| key(format, object, row.0).is_some());
    may_be && is_foreign() && (format.scope)(object).is_none()
}

/// The field that a key fills and its format does not know.
pub fn field_of(format: &Format, object: &Object, given: &str) -> Option<&'static str> {
    SPELLINGS.iter().map(|row| row.0).find(|field| key(format, object, field) == Some(given))
}

/// Fills what the format's reader left empty. The keys stay custom fields, and one that cannot be read costs nothing.
pub fn complete(item: &mut Item<'_>, ticket: &mut TicketRecord) {
    let (format, object) = (item.format, item.object);
    let text = |field| {
        let value = &object[key(format, object, field)?];
        value.get("name").unwrap_or(value).as_str().map(str::trim).filter(|text| !text.is_empty())
    };
    let [created_at, updated_at, ended_at] = ["created_at", "updated_at", "resolved_at"]
        .map(|field| key(format, object, field).and_then(|key| item.time_of(key, &object[key]).ok()?));
    ticket.created_at = ticket.created_at.or(created_at);
    ticket.updated_at = ticket.updated_at.or(updated_at);
    if let Some(key) = key(format, object, "external_id") {
        ticket.external_id = values::id(&object[key]);
    }
    if let Some(subject) = text("subject") {
        fields::set_subject(ticket, subject, &mut item.warnings);
    }
    if let Some(status) = text("status") {
        item.set_status(ticket, status);
    }
    if ended_at.is_some() && ticket.status.is_some_and(Status::is_done) {
        ticket.resolved_at = Some(ended_at);
    }
}

fn key(format: &Format, object: &Object, field: &str) -> Option<&'static str> {
    let (_, spellings) =
        SPELLINGS.iter().find(|row| row.0 == field).filter(|_| !has_any(object, format.keys(field)))?;
    spellings.iter().copied().find(|key| object.contains_key(*key))
}
