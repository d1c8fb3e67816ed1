//! Jira's REST API, versions 2 and 3: searches and single issues. Its XML export arrives in the same shape.

use std::io;

use chrono::NaiveDateTime;
use serde_json::{Map, Value};

use super::beside::name_people;
use super::item::{Item, Unloaded, add_custom, bad, or_null};
use super::joined::{Joined, Kind};
use super::{Format, values};
use crate::exchange::import::dates::{self, Calendar, DateOrder};
use crate::exchange::import::jira::issue::{self, items, text};
use crate::exchange::import::jira::{ActivityKeys, document};
use crate::exchange::import::planning::Planning;
use crate::exchange::import::record::{EventRecord, Person, TicketRecord, WorkLogRecord};
use crate::exchange::import::vocabulary::simplified;
use crate::types::EventType;

pub const FORMAT: Format = Format {
    name: "Jira JSON",
    source: "jira",
    recognises: |object| object.contains_key("key") && object.get("fields").is_some_and(Value::is_object),
    scope: |_| None,
    fields: &[
        ("external_id", &["key"]),
        ("subject", &["fields.summary"]),
        ("description", &["fields.description"]),
        ("status", &["fields.status"]),
        ("priority", &["fields.priority"]),
        ("type", &["fields.issuetype"]),
        ("customer", &["fields.reporter"]),
        ("assigned_to", &["fields.assignee"]),
        ("tags", &["fields.labels"]),
        ("created_at", &["fields.created"]),
        ("updated_at", &["fields.updated"]),
        ("resolved_at", &["fields.resolutiondate"]),
        ("due_at", &["fields.duedate"]),
        ("project", &["fields.project"]),
        ("original_estimate", &["fields.timeoriginalestimate"]),
        ("remaining_estimate", &["fields.timeestimate"]),
        ("environment", &["fields.environment"]),
        ("comment", &["fields.comment"]),
        ("work_log", &["fields.worklog"]),
        ("links", &["fields.parent", "fields.issuelinks"]),
    ],
    dropped: |key| key.strip_prefix("fields.").is_none_or(is_noise) && key != "key",
    convert,
};

pub const FROM_XML: Format =
    Format { name: "Jira XML", recognises: |object| object.contains_key("from_xml"), ..FORMAT };

/// What Jira derives from other fields, or keeps for the account that asked.
fn is_noise(field: &str) -> bool {
    const NOISE: &[&str] = &[
        "watches",
        "progress",
        "workratio",
        "lastViewed",
        "timetracking",
        "statusCategory",
        "issuerestriction",
        "subtasks",
    ];
    NOISE.contains(&field) || field.starts_with("aggregate")
}

/// The custom fields that the CSV export fills too, under the same names.
#[rustfmt::skip]
const AS_IN_CSV: &[(&str, &str)] = &[
    ("resolution", "Resolution"), ("creator", "Creator"), ("components", "Components"), ("versions", "Affects versions"),
    ("fixVersions", "Fix versions"), ("timespent", "Time Spent"), ("security", "Security Level"), ("votes", "Votes"),
    ("statuscategorychangedate", "Status Category Changed"), ("environment", "Environment"), ("attachment", "attachments"),
    ("timeoriginalestimate", "Original estimate"), ("timeestimate", "Remaining Estimate"),
];

/// A mention, and a comment in XML, gives only an account id. Its name may be on any issue.
pub fn note_people(value: &Value, joined: &mut Joined) -> io::Result<()> {
    if let (Some(account), Some(name)) = (issue::account(value), text(&value["displayName"])) {
        let user = Map::from_iter([("name".to_owned(), name.into())]);
        return if joined.knows(Kind::User, account) { Ok(()) } else { joined.add(Kind::User, account, &user) };
    }
    let parts = items(value).iter().chain(value.as_object().into_iter().flat_map(Map::values));
    parts.into_iter().try_for_each(|part| note_people(part, joined))
}

fn convert(item: &mut Item<'_>) -> Result<TicketRecord, Unloaded> {
    let object = item.object;
    let fields = object.get("fields").unwrap_or(&Value::Null);
    let mut ticket = issue::ticket(fields, &mut item.warnings);
    ticket.external_id = Some(item.id()?.ok_or_else(|| bad("key", &Value::Null, "is no issue's key"))?);
    ticket.description = fields.get("description").map(|text| words("fields.description", text)).transpose()?;
    // A file's times may be spelled in more ways than the API's, and one that is no time refuses its issue.
    ticket.created_at = item.time("created_at")?.flatten();
    ticket.updated_at = item.time("updated_at")?.flatten();
    ticket.resolved_at = item.time("resolved_at")?.flatten().map(Some).or(ticket.resolved_at);
    ticket.due_at = item.time("due_at")?.or(ticket.due_at);
    add_custom_fields(item, fields, &mut ticket)?;
    add_planning(fields, &mut ticket, &mut item.warnings);
    add_comments(item, &fields["comment"], &mut ticket)?;
    add_work_logs(item, &fields["worklog"], &mut ticket)?;
    name_people(item, &mut ticket)?;
    Ok(ticket)
}

/// Version 2 gives text, and version 3 a document.
fn words(key: &str, value: &Value) -> Result<String, Unloaded> {
    let plain = value.as_str().map(|text| text.trim().to_owned()).or_else(|| Some(document::plain(value)?.text));
    plain.ok_or_else(|| bad(key, value, "is neither text nor in Atlassian Document Format"))
}

fn add_custom_fields(item: &Item<'_>, fields: &Value, ticket: &mut TicketRecord) -> Result<(), Unloaded> {
    let (id, project) = (item.object.get("id").unwrap_or(&Value::Null), &fields["project"]);
    for (name, value) in [("Issue id", id), ("Project key", &project["key"]), ("Project name", &project["name"])] {
        ticket.custom_fields.extend(text(value).map(|text| (name.to_owned(), text.into())));
    }
    for (key, value) in fields.as_object().into_iter().flatten().filter(|(key, _)| !is_noise(key)) {
        let name = match AS_IN_CSV.iter().find(|(field, _)| field == key) {
            Some((_, name)) => (*name).to_owned(),
            None if FORMAT.field_of(&format!("fields.{key}")).is_some() => continue,
            None => match item.object.get("names").and_then(|names| text(&names[key])) {
                Some(name) => values::name(name),
                None => item.joined_name(Kind::Field, key)?.unwrap_or_else(|| key.clone()),
            },
        };
        // Two fields may share a name, and then the one that is set counts.
        if ticket.custom_fields.get(&name).is_some_and(Value::is_null) {
            ticket.custom_fields.swap_remove(&name);
        }
        if !value.is_null() || !ticket.custom_fields.contains_key(&name) {
            add_custom(ticket, name, &shown(value));
        }
    }
    Ok(())
}

/// What Jira's pages show of a value.
fn shown(value: &Value) -> Value {
    match value {
        Value::Array(items) if items.len() == 1 => shown(&items[0]),
        Value::Array(items) => items.iter().map(shown).collect(),
        Value::Object(object) => {
            let labels = ["value", "displayName", "name", "filename", "votes"];
            let label = || labels.into_iter().find_map(|key| object.get(key)).unwrap_or(value).clone();
            document::plain(value).map_or_else(label, |plain| plain.text.into())
        }
        _ => or_null(value),
    }
}

fn add_planning(fields: &Value, ticket: &mut TicketRecord, warnings: &mut Vec<String>) {
    let as_text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let custom = |names: &[&str]| {
        let named = ticket.custom_fields.iter().filter(|(name, _)| names.contains(&simplified(name).as_str()));
        named.map(|(_, value)| as_text(items(value).last().unwrap_or(value))).max_by_key(|text| !text.is_empty())
    };
    // Without the fields' names, a sprint is still known by its shape.
    let last_of_each =
        fields.as_object().into_iter().flat_map(Map::values).map(|value| items(value).last().unwrap_or(value));
    let sprint = last_of_each.into_iter().find_map(sprint_name).map(str::to_owned).or_else(|| custom(&["sprint"]));
    let (points, environment) = (custom(&["storypoints", "storypointestimate"]), custom(&["environment"]));
    let estimates = ["timeoriginalestimate", "timeestimate"].map(|key| fields.get(key).map(as_text));
    let planning = Planning {
        project_key: text(&fields["project"]["key"]),
        project_name: text(&fields["project"]["name"]),
        sprint: sprint.as_deref(),
        story_points: points.as_deref(),
        estimates: estimates.each_ref().map(|seconds| Some((seconds.as_deref()?, Some(1)))),
        environment: environment.as_deref(),
    };
    planning.add_to(ticket, warnings);
}

/// Jira Server writes a sprint as Java prints it.
fn sprint_name(value: &Value) -> Option<&str> {
    if let Some(printed) = value.as_str().filter(|text| text.starts_with("com.atlassian.greenhopper.service.sprint")) {
        let name = printed.split_once(",name=")?.1;
        return [",startDate=", ",goal=", ",rapidViewId="]
            .into_iter()
            .filter_map(|next| Some(&name[..name.find(next)?]))
            .min();
    }
    text(&value["name"]).filter(|_| ["boardId", "originBoardId"].iter().any(|key| value.get(key).is_some()))
}

fn add_comments(item: &mut Item<'_>, field: &Value, ticket: &mut TicketRecord) -> Result<(), Unloaded> {
    let mut keys = ActivityKeys::default();
    for comment in listed(item, field, "comments") {
        let (author, account) = author(comment);
        let body = words("fields.comment.body", &comment["body"])?;
        let key = match clock(&comment["created"]) {
            Some(clock) => keys.comment(false, clock, account),
            None => keys.undated_comment(&body),
        };
        let is_reporter =
            author.as_ref().zip(ticket.customer.iter().flatten().next()).is_some_and(|(one, other)| one.is(other));
        let by_customer = is_reporter || comment["author"]["accountType"] == "customer";
        let event = EventRecord {
            key: Some(key),
            event_type: if by_customer { EventType::CustomerMessage } else { EventType::SupportNote },
            author,
            body,
            public: issue::is_public(comment),
            at: comment
                .get("created")
                .filter(|at| !at.is_null())
                .map(|at| item.time_of("fields.comment.created", at))
                .transpose()?
                .flatten(),
        };
        ticket.events.extend((!event.body.trim().is_empty()).then_some(event));
    }
    Ok(())
}

fn add_work_logs(item: &mut Item<'_>, field: &Value, ticket: &mut TicketRecord) -> Result<(), Unloaded> {
    let mut keys = ActivityKeys::default();
    for log in listed(item, field, "worklogs") {
        let ((author, account), started) = (author(log), clock(&log["started"]));
        let seconds = log["timeSpentSeconds"].as_u64().and_then(|seconds| seconds.try_into().ok());
        ticket.work_logs.push(WorkLogRecord {
            key: started.map(|clock| keys.work_log(clock, account)),
            author,
            seconds: seconds.unwrap_or_default(),
            note: words("fields.worklog.comment", &log["comment"])?,
            at: item.time_of("fields.worklog.started", &log["started"])?,
            date: started.map(|clock| clock.date()),
            billable: false,
        });
    }
    Ok(())
}

/// An issue comes with only some of its comments or work logs, if it has many.
fn listed<'v>(item: &mut Item<'_>, field: &'v Value, list: &str) -> &'v [Value] {
    let listed = items(field.get(list).unwrap_or(field));
    if field["total"].as_u64().is_some_and(|total| total > listed.len() as u64) {
        item.warnings.push(format!("the export counts {list} that it does not hold"));
    }
    listed
}

fn author(written: &Value) -> (Option<Person>, &str) {
    (issue::person(&written["author"]), issue::account(&written["author"]).unwrap_or_default())
}

/// The time on the exporter's clock, which is what their CSV export shows.
fn clock(time: &Value) -> Option<NaiveDateTime> {
    Calendar { order: DateOrder::Dmy, zone: chrono_tz::UTC }.local(dates::parse(text(time)?)?)
}
