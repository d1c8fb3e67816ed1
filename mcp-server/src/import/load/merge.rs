//! Decides what a record changes. An update is a three-way merge of the record, the ticket as it is
//! now and the baseline left by the last import, so work done here is never undone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::directory::Directory;
use crate::import::digest;
use crate::import::record::{EventRecord, Person, TicketRecord, Time};
use crate::types::{Priority, Status};

/// Values by column or custom field name.
pub type Fields = Map<String, Value>;

/// Digests of the fields that were not null.
type Digests = BTreeMap<String, u64>;

/// What the source said last time.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    created_at: Option<Time>,
    updated_at: Option<Time>,
    columns: Digests,
    custom_fields: Digests,
    tags: BTreeSet<i64>,
    /// Digests of the bodies, by key.
    events: Digests,
}

impl Baseline {
    pub fn is_another_ticket(&self, record: &TicketRecord) -> bool {
        let subject = record.subject.as_deref().map(|subject| digest([subject]));
        self.created_at.zip(record.created_at).is_some_and(|(last, this)| this != last)
            && subject.is_some_and(|subject| self.columns.get("subject") != Some(&subject))
    }

    pub fn is_newer_than(&self, record: &TicketRecord) -> bool {
        self.updated_at.zip(record.updated_at).is_some_and(|(last, this)| this < last)
    }
}

/// A ticket as it is in the database.
#[derive(Deserialize)]
pub struct Stored {
    id: i64,
    #[serde(flatten)]
    columns: Columns,
    custom_fields: Fields,
    updated_at: Time,
    customer_name: Option<String>,
    assignee_name: Option<String>,
}

/// The columns that an import sets. Passing through here spells each value as [`given_columns`] does.
#[derive(Serialize, Deserialize)]
struct Columns {
    subject: String,
    description: String,
    status: Status,
    priority: Priority,
    customer_id: Option<i64>,
    assignee_id: Option<i64>,
    organization_id: Option<i64>,
    team_id: Option<i64>,
    created_at: Time,
    resolved_at: Option<Time>,
    due_at: Option<Time>,
}

/// What to write for one ticket. It serializes as a row of `tickets`.
#[derive(Serialize)]
pub struct Version<'a> {
    pub id: i64,
    external_id: Option<&'a str>,
    #[serde(flatten)]
    columns: Fields,
    custom_fields: Fields,
    updated_at: Time,
    #[serde(skip)]
    pub is_new: bool,
    /// False when only the baseline moves on.
    #[serde(skip)]
    pub changes_ticket: bool,
    #[serde(skip)]
    pub added_tags: Vec<i64>,
    #[serde(skip)]
    pub removed_tags: Vec<i64>,
    #[serde(skip)]
    pub added_events: Vec<(&'a EventRecord, Time)>,
    #[serde(skip)]
    pub edited_events: Vec<&'a EventRecord>,
    #[serde(skip)]
    pub baseline: Option<(&'a str, Baseline)>,
}

pub struct Merged<'a> {
    /// `None` when the record says nothing new.
    pub version: Option<Version<'a>>,
    pub conflicts: Vec<String>,
}

pub fn create<'a>(record: &'a TicketRecord, id: i64, directory: &Directory<'_>, now: Time) -> Version<'a> {
    let times = || record.events.iter().filter_map(|event| event.at).chain(record.resolved_at.flatten());
    let created_at = record.created_at.or_else(|| times().chain(record.updated_at).min()).unwrap_or(now);
    let updated_at = record.updated_at.unwrap_or_else(|| times().fold(created_at, Time::max));

    let mut columns = given_columns(record, directory);
    columns.entry("subject").or_insert_with(|| json!("(no subject)"));
    columns.entry("description").or_insert_with(|| json!(""));
    columns.entry("status").or_insert_with(|| json!(Status::Open));
    columns.entry("priority").or_insert_with(|| json!(Priority::Medium));
    columns.entry("created_at").or_insert_with(|| json!(created_at));
    let set = record.custom_fields.iter().filter(|(_, value)| !value.is_null());
    let custom_fields: Fields = set.map(|(name, value)| (name.clone(), value.clone())).collect();
    let tags = given_tags(record, directory).unwrap_or_default();

    let baseline = record.key.as_deref().map(|key| {
        let baseline = Baseline {
            created_at: record.created_at,
            updated_at: record.updated_at,
            columns: digests(&columns),
            custom_fields: digests(&custom_fields),
            tags: tags.clone(),
            events: record.events.iter().filter_map(event_digest).collect(),
        };
        (key, baseline)
    });
    Version {
        id,
        external_id: record.external_id.as_deref(),
        columns,
        custom_fields,
        updated_at,
        is_new: true,
        changes_ticket: true,
        added_tags: tags.into_iter().collect(),
        removed_tags: Vec::new(),
        added_events: record.events.iter().map(|event| (event, event.at.unwrap_or(created_at))).collect(),
        edited_events: Vec::new(),
        baseline,
    }
}

pub fn update<'a>(
    record: &'a TicketRecord,
    ticket: Stored,
    last: Baseline,
    directory: &Directory<'_>,
    now: Time,
) -> Merged<'a> {
    let mut given = given_columns(record, directory);
    // An export without the id or address column says less about the same person, not that it is another.
    let same_name = |person: &Option<Option<Person>>, name: &Option<String>| {
        person.iter().flatten().any(|person| person.is_only_a_name() && Some(&person.name) == name.as_ref())
    };
    if same_name(&record.customer, &ticket.customer_name) {
        given.remove("customer_id");
    }
    if same_name(&record.assignee, &ticket.assignee_name) {
        given.remove("assignee_id");
    }

    let mut next = Baseline {
        created_at: record.created_at.or(last.created_at),
        updated_at: record.updated_at.or(last.updated_at),
        ..last.clone()
    };
    let mut conflicts = Vec::new();
    let mut columns: Fields = json!(ticket.columns).as_object().cloned().unwrap_or_default();
    let mut custom_fields = ticket.custom_fields;
    let columns_changed = merge_fields(&mut columns, &given, &mut next.columns, &mut conflicts);
    // The resolution time goes with whichever status won.
    if conflicts.iter().any(|name| name == "status") {
        columns.insert("resolved_at".into(), json!(ticket.columns.resolved_at));
    } else if columns["status"] != json!(ticket.columns.status)
        && !matches!(record.status, Some(Status::Resolved | Status::Closed))
    {
        columns.swap_remove("resolved_at");
        next.columns.remove("resolved_at");
    }
    let custom_changed =
        merge_fields(&mut custom_fields, &record.custom_fields, &mut next.custom_fields, &mut conflicts);

    next.tags = given_tags(record, directory).unwrap_or(next.tags);
    let (mut added_events, mut edited_events) = (Vec::new(), Vec::new());
    for event in &record.events {
        let Some((key, body)) = event_digest(event) else { continue };
        match next.events.insert(key, body) {
            None => added_events.push((event, event.at.unwrap_or(ticket.columns.created_at))),
            Some(last) if last != body => edited_events.push(event),
            Some(_) => {}
        }
    }
    if next == last {
        return Merged { version: None, conflicts };
    }

    let updated_at = record.updated_at.unwrap_or(now).max(ticket.updated_at);
    let touched = record.updated_at.is_some_and(|at| at > ticket.updated_at);
    let version = Version {
        id: ticket.id,
        external_id: record.external_id.as_deref(),
        columns,
        custom_fields,
        updated_at,
        is_new: false,
        changes_ticket: touched
            || columns_changed
            || custom_changed
            || next.tags != last.tags
            || next.events != last.events,
        added_tags: next.tags.difference(&last.tags).copied().collect(),
        removed_tags: last.tags.difference(&next.tags).copied().collect(),
        added_events,
        edited_events,
        baseline: record.key.as_deref().map(|key| (key, next)),
    };
    Merged { version: Some(version), conflicts }
}

/// Takes each value that changed at the source but not here, and says whether there was one.
fn merge_fields(ours: &mut Fields, theirs: &Fields, baseline: &mut Digests, conflicts: &mut Vec<String>) -> bool {
    let mut changed = false;
    for (name, value) in theirs {
        let given = value_digest(value);
        let last = match given {
            Some(given) => baseline.insert(name.clone(), given),
            None => baseline.remove(name),
        };
        let current = ours.get(name).and_then(value_digest);
        if given == last || given == current {
            continue;
        }
        if current != last {
            conflicts.push(name.clone());
            continue;
        }
        changed = true;
        if value.is_null() {
            ours.swap_remove(name);
        } else {
            ours.insert(name.clone(), value.clone());
        }
    }
    changed
}

fn given_columns(record: &TicketRecord, directory: &Directory<'_>) -> Fields {
    let user = |person: &Option<Person>| json!(person.as_ref().map(|person| directory.people[person]));
    let organization = |name: &Option<String>| json!(name.as_deref().map(|name| directory.organizations[name]));
    let team = |name: &Option<String>| json!(name.as_deref().map(|name| directory.teams[name]));
    let columns = [
        ("subject", record.subject.as_deref().map(Value::from)),
        ("description", record.description.as_deref().map(Value::from)),
        ("status", record.status.map(|status| json!(status))),
        ("priority", record.priority.map(|priority| json!(priority))),
        ("customer_id", record.customer.as_ref().map(user)),
        ("assignee_id", record.assignee.as_ref().map(user)),
        ("organization_id", record.organization.as_ref().map(organization)),
        ("team_id", record.team.as_ref().map(team)),
        ("created_at", record.created_at.map(|at| json!(at))),
        ("resolved_at", record.resolved_at.map(|at| json!(at))),
        ("due_at", record.due_at.map(|at| json!(at))),
    ];
    columns.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

fn given_tags(record: &TicketRecord, directory: &Directory<'_>) -> Option<BTreeSet<i64>> {
    Some(record.tags.as_ref()?.iter().map(|name| directory.tags[name.as_str()]).collect())
}

fn digests(fields: &Fields) -> Digests {
    fields.iter().filter_map(|(name, value)| Some((name.clone(), value_digest(value)?))).collect()
}

fn event_digest(event: &EventRecord) -> Option<(String, u64)> {
    Some((event.key.clone()?, digest([event.body.as_str()])))
}

fn value_digest(value: &Value) -> Option<u64> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(digest([text.as_str()])),
        other => Some(digest([other.to_string().as_str()])),
    }
}
