//! An issue as Jira's REST API gives it, read with the same ids and words as its CSV export.

use chrono::{NaiveDate, NaiveTime};
use serde_json::Value;

use crate::exchange::import::fields::{self, MAX_TAGS, NAME_CHARS, TAG_CHARS};
use crate::exchange::import::record::{LinkKind, LinkRecord, Person, TicketRecord, Time};
use crate::exchange::import::vocabulary;
use crate::types::Status;

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `None` if it is blank.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

/// Such as 2026-03-29T03:00:00.000+0200.
pub fn time(value: &Value) -> Option<Time> {
    Some(chrono::DateTime::parse_from_str(value.as_str()?, "%FT%T%.f%#z").ok()?.to_utc())
}

/// All but the key and the texts. Of a field that was not asked for, the record says nothing.
pub fn ticket(fields: &Value, warnings: &mut Vec<String>) -> TicketRecord {
    let midnight = |day: &Value| Some(text(day)?.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
    let tags = |labels| items(labels).iter().filter_map(text).take(MAX_TAGS).map(tag).collect();
    let mut ticket = TicketRecord {
        customer: fields.get("reporter").map(person),
        assignee: fields.get("assignee").map(|user| person(user).map(|assignee| Person { staff: true, ..assignee })),
        tags: fields.get("labels").map(tags),
        created_at: time(&fields["created"]),
        updated_at: time(&fields["updated"]),
        resolved_at: fields.get("resolutiondate").map(time),
        due_at: fields.get("duedate").map(midnight),
        links: links(fields),
        ..TicketRecord::default()
    };
    if let Some(summary) = text(&fields["summary"]) {
        fields::set_subject(&mut ticket, summary, warnings);
    }
    fields::set_status(&mut ticket, name(&fields["status"]), category(&fields["status"]), |_| None, warnings);
    // A workflow that sets no resolution gives no time for it.
    if ticket.status.is_some_and(Status::is_done) && ticket.resolved_at.flatten().is_none() {
        ticket.resolved_at = time(&fields["statuscategorychangedate"]).map(Some).or(ticket.resolved_at);
    }
    if let Some(priority) = name(&fields["priority"]) {
        fields::set_priority(&mut ticket, priority, None, warnings);
    }
    if let Some(name) = name(&fields["issuetype"]) {
        ticket.details.insert("type".to_owned(), vocabulary::ticket_type(name).into());
        ticket.custom_fields.insert("Issue Type".to_owned(), name.into());
    }
    ticket
}

/// Scripts that save issues often keep only the name of such an object.
fn name(value: &Value) -> Option<&str> {
    text(value.get("name").unwrap_or(value))
}

/// From its key, since its name is in the account's language.
pub fn category(status: &Value) -> Option<&'static str> {
    match status["statusCategory"]["key"].as_str()? {
        "new" => Some("To Do"),
        "indeterminate" => Some("In Progress"),
        "done" => Some("Done"),
        _ => None,
    }
}

pub fn is_public(comment: &Value) -> bool {
    comment["jsdPublic"] == true && comment["visibility"].is_null()
}

pub fn tag(label: &str) -> String {
    cut(label, TAG_CHARS)
}

pub fn cut(text: &str, limit: usize) -> String {
    text.chars().take(limit).collect()
}

/// Jira Server has user names in place of account ids.
pub fn account(user: &Value) -> Option<&str> {
    text(&user["accountId"]).or(text(&user["name"]))
}

/// Many accounts hide their address.
pub fn person(user: &Value) -> Option<Person> {
    let name = text(&user["displayName"]).or(account(user)).or(text(user));
    Some(Person {
        name: cut(name.filter(|name| account(user).is_some() || !name.eq_ignore_ascii_case("unassigned"))?, NAME_CHARS),
        email: text(&user["emailAddress"]).and_then(fields::as_email),
        account: account(user).map(|account| cut(account, NAME_CHARS)),
        inactive: user["active"] == false,
        ..Person::default()
    })
}

fn links(fields: &Value) -> Vec<LinkRecord> {
    let to = |kind, issue: &Value| Some(LinkRecord { kind, target: text(&issue["key"])?.to_owned() });
    let links = items(&fields["issuelinks"]).iter().filter_map(|link| {
        let kinds = name(&link["type"]).and_then(super::link_kinds);
        let (outward, inward) = kinds.unwrap_or((LinkKind::RelatesTo, LinkKind::RelatesTo));
        to(outward, &link["outwardIssue"]).or_else(|| to(inward, &link["inwardIssue"]))
    });
    to(LinkKind::Parent, &fields["parent"]).into_iter().chain(links).collect()
}
