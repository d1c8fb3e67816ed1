//! Our own export. Unlike any other format, it is taken exactly as written: nothing is trimmed or guessed.

use chrono::{Datelike, NaiveTime, SubsecRound};
use serde_json::Value;

use super::Format;
use super::item::{Item, Unloaded, bad};
use crate::exchange::export::line::{self, Line, SOURCE, VERSION};
use crate::exchange::import::fields::{NAME_CHARS, SUBJECT_CHARS, TAG_CHARS};
use crate::exchange::import::record::{
    DETAILS, EventRecord, LinkKind, LinkRecord, Origin, Person, TicketRecord, Time, WorkLogRecord,
};

pub const FORMAT: Format = Format {
    name: "tickets-mcp JSON Lines",
    source: SOURCE,
    recognises: |object| object.contains_key("tickets_mcp"),
    scope: |_| None,
    fields: &[
        ("external_id", &["id"]),
        ("old id", &["source", "external_id"]),
        ("subject", &["subject"]),
        ("description", &["description"]),
        ("status", &["status"]),
        ("priority", &["priority"]),
        ("customer", &["customer"]),
        ("assigned_to", &["assignee"]),
        ("organization", &["organization"]),
        ("team", &["team"]),
        ("tags", &["tags"]),
        ("created_at", &["created_at"]),
        ("updated_at", &["updated_at"]),
        ("resolved_at", &["resolved_at"]),
        ("due_at", &["due_at"]),
        ("details", &["details"]),
        ("custom_fields", &["custom_fields"]),
        ("links", &["parent", "links"]),
        ("comments", &["events"]),
        ("work_logs", &["work_logs"]),
    ],
    dropped: |key| key == "tickets_mcp",
    convert,
};

/// Later tickets are numbered on from the highest, so there has to be room above it.
const HIGHEST_NUMBER: i64 = 1_000_000_000_000;
const SOURCE_CHARS: usize = 100;
/// An account may be a whole name after a prefix, or an address.
const ID_CHARS: usize = 500;
const EMAIL_CHARS: usize = 254;

fn convert(item: &mut Item<'_>) -> Result<TicketRecord, Unloaded> {
    let version = &item.object["tickets_mcp"];
    if version.as_i64().is_some_and(|version| version > VERSION.into()) {
        let problem = format!("is a newer export format than this release reads ({VERSION}); upgrade tickets-mcp");
        return Err(bad("tickets_mcp", version, &problem));
    }
    let line: Line = serde_path_to_error::deserialize(item.object).map_err(|error| Unloaded::Bad {
        field: error.path().to_string(),
        cause: error.inner().to_string().chars().take(300).flat_map(char::escape_debug).collect(),
    })?;
    if line.tickets_mcp != VERSION {
        return Err(bad("tickets_mcp", version, "is not a version of the export format"));
    }
    if !(1..=HIGHEST_NUMBER).contains(&line.id.0) {
        return Err(bad("id", &item.object["id"], &format!("needs a number from 1 to {HIGHEST_NUMBER}")));
    }

    // What a line leaves out is empty, not unknown.
    let mut details = line.details;
    for name in DETAILS {
        details.entry(*name).or_insert(Value::Null);
    }
    let links = line.links.into_iter().map(|link| (link.link_type, link.ticket));
    let links = links.chain(line.parent.map(|parent| (LinkKind::Parent, parent)));
    Ok(TicketRecord {
        key: None,
        external_id: Some(line.id.to_string()),
        origin: Some(Origin { number: line.id.0, old_id: old_id("", line.source, line.external_id, NAME_CHARS)? }),
        subject: Some(within("subject", line.subject, SUBJECT_CHARS)?),
        description: Some(line.description),
        status: Some(line.status),
        priority: Some(line.priority),
        customer: Some(person("customer", line.customer)?),
        assignee: Some(person("assignee", line.assignee)?),
        organization: Some(name("organization", line.organization)?),
        team: Some(name("team", line.team)?),
        tags: Some(line.tags.into_iter().map(|tag| within("tags", tag, TAG_CHARS)).collect::<Result<_, _>>()?),
        created_at: Some(storable("created_at", line.created_at)?),
        updated_at: Some(storable("updated_at", line.updated_at)?),
        resolved_at: Some(line.resolved_at.map(|at| storable("resolved_at", at)).transpose()?),
        due_at: Some(line.due_at.map(|at| storable("due_at", at)).transpose()?),
        custom_fields: line.custom_fields,
        details,
        events: line.events.into_iter().map(event).collect::<Result<_, _>>()?,
        links: links.map(|(kind, target)| LinkRecord { kind, target: target.to_string() }).collect(),
        work_logs: line.work_logs.into_iter().map(work_log).collect::<Result<_, _>>()?,
    })
}

fn event(event: line::Event) -> Result<EventRecord, Unloaded> {
    Ok(EventRecord {
        key: Some(within("events.key", event.key, ID_CHARS)?),
        event_type: event.event_type,
        author: person("events.author", event.author)?,
        body: event.body,
        public: event.public,
        at: Some(storable("events.created_at", event.created_at)?),
    })
}

fn work_log(log: line::WorkLog) -> Result<WorkLogRecord, Unloaded> {
    storable("work_logs.date", log.date.and_time(NaiveTime::MIN).and_utc())?;
    Ok(WorkLogRecord {
        key: None,
        author: person("work_logs.author", log.author)?,
        seconds: u32::from(log.minutes) * 60,
        note: log.note.unwrap_or_default(),
        at: Some(storable("work_logs.created_at", log.created_at)?),
        date: Some(log.date),
        billable: log.billable,
    })
}

fn person(field: &str, person: Option<line::Person>) -> Result<Option<Person>, Unloaded> {
    let Some(person) = person else { return Ok(None) };
    let (source, account) = old_id(&format!("{field}."), person.source, person.external_id, ID_CHARS)?.unzip();
    if person.email.is_none() && account.is_none() {
        return Err(bad(field, &person.name.into(), "needs an email, or a source and an external_id"));
    }
    let email = person.email.map(|email| within(&format!("{field}.email"), email.to_lowercase(), EMAIL_CHARS));
    Ok(Some(Person {
        name: within(&format!("{field}.name"), person.name, NAME_CHARS)?,
        email: email.transpose()?,
        account,
        source,
        staff: person.staff,
        inactive: !person.active,
        organization: name(&format!("{field}.organization"), person.organization)?,
    }))
}

fn old_id(
    prefix: &str,
    source: Option<String>,
    id: Option<String>,
    limit: usize,
) -> Result<Option<(String, String)>, Unloaded> {
    let (source_field, id_field) = (format!("{prefix}source"), format!("{prefix}external_id"));
    match (source, id) {
        (Some(source), Some(id)) => {
            Ok(Some((within(&source_field, source, SOURCE_CHARS)?, within(&id_field, id, limit)?)))
        }
        (Some(source), None) => Err(bad(&source_field, &source.into(), "needs an external_id")),
        (None, Some(id)) => Err(bad(&id_field, &id.into(), "needs a source")),
        (None, None) => Ok(None),
    }
}

fn name(field: &str, name: Option<String>) -> Result<Option<String>, Unloaded> {
    name.map(|name| within(field, name, NAME_CHARS)).transpose()
}

fn within(field: &str, text: String, limit: usize) -> Result<String, Unloaded> {
    if (1..=limit).contains(&text.chars().count()) {
        return Ok(text);
    }
    Err(bad(field, &text.into(), &format!("must have from 1 to {limit} characters")))
}

fn storable(field: &str, time: Time) -> Result<Time, Unloaded> {
    if (1..=9999).contains(&time.year()) {
        return Ok(time.trunc_subsecs(6));
    }
    Err(bad(field, &time.to_rfc3339().into(), "must be in the years 1 to 9999"))
}
