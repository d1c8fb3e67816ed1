//! Decides what a record changes. An update is a three-way merge of the record, the ticket as it is
//! now and the baseline left by the last import, so an import never undoes work done here.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::baseline::{Baseline, Digests, Parts, UNSEEN, digests, value_digest};
use super::directory::Directory;
use crate::exchange::import::fields::NO_SUBJECT;
use crate::exchange::import::record::{DETAILS, EventRecord, LinkRecord, Person, TicketRecord, Time, WorkLogRecord};
use crate::types::{Priority, Status};

/// Values by column or custom field name.
pub type Fields = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Import,
    DryRun,
    /// A live source's first load. Every edit made here is kept, and counts as a conflict.
    Adopt,
    /// Its later loads. The source wins a conflict, and triggers write the history.
    Mirror,
}

impl Mode {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Adopt | Self::Mirror)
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
    #[serde(flatten)]
    others: Fields,
}

impl Stored {
    /// Its customer and its assignee, each with whom the record gives in that role.
    pub fn people_in<'a>(&self, record: &'a TicketRecord) -> impl Iterator<Item = (i64, &'a Person)> {
        let roles = [(self.columns.customer_id, &record.customer), (self.columns.assignee_id, &record.assignee)];
        roles.into_iter().filter_map(|(user, person)| Some((user?, person.as_ref()?.as_ref()?)))
    }

    /// The columns that an import sets, spelled as [`given_columns`] spells them.
    fn fields(&self) -> Fields {
        let mut fields = json!(self.columns).as_object().cloned().unwrap_or_default();
        fields.extend(DETAILS.iter().filter_map(|name| Some(detail(name, self.others.get(*name)?))));
        fields
    }
}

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
    project_id: Option<i64>,
    sprint_id: Option<i64>,
    created_at: Time,
    resolved_at: Option<Time>,
    due_at: Option<Time>,
}

/// What to write for one ticket. It serializes as a row of `tickets`.
#[derive(Serialize)]
pub struct Version<'a> {
    pub id: i64,
    /// Its id in the file.
    #[serde(skip)]
    pub external_id: Option<&'a str>,
    #[serde(flatten)]
    pub old_id: OldId<'a>,
    #[serde(flatten)]
    columns: Fields,
    custom_fields: Fields,
    pub updated_at: Time,
    #[serde(skip)]
    pub is_new: bool,
    /// False when only the baseline moves on.
    #[serde(skip)]
    pub changes_ticket: bool,
    /// The team that this puts it in, unless it is there already.
    #[serde(skip)]
    pub joined_team: Option<i64>,
    #[serde(skip)]
    pub added_tags: Vec<i64>,
    #[serde(skip)]
    pub removed_tags: Vec<i64>,
    #[serde(skip)]
    pub added_events: Vec<(&'a EventRecord, Time)>,
    #[serde(skip)]
    pub edited_events: Vec<&'a EventRecord>,
    #[serde(skip)]
    pub added_work_logs: Vec<(&'a WorkLogRecord, Time)>,
    #[serde(skip)]
    pub added_links: Vec<&'a LinkRecord>,
    #[serde(skip)]
    pub history: Vec<Change>,
    #[serde(skip)]
    pub baseline: Option<(&'a str, Baseline)>,
}

impl Version<'_> {
    pub fn may_change_a_sprint(&self) -> bool {
        let is_in_one = self.columns.get("sprint_id").is_some_and(|sprint| !sprint.is_null());
        self.changes_ticket && (is_in_one || self.history.iter().any(|change| change.field == "sprint_id"))
    }
}

/// What a new ticket is stored under. Without a source, it is the one being imported.
#[derive(Default, Serialize)]
pub struct OldId<'a> {
    pub source: Option<&'a str>,
    pub external_id: Option<&'a str>,
}

pub struct Change {
    pub field: String,
    pub was: Value,
    pub is_now: Value,
}

pub struct Merged<'a> {
    pub version: Version<'a>,
    pub conflicts: Vec<String>,
    pub work_log_edited: bool,
}

pub fn create<'a>(record: &'a TicketRecord, id: i64, directory: &Directory<'_>, now: Time) -> Version<'a> {
    let times = || record.events.iter().filter_map(|event| event.at).chain(record.resolved_at.flatten());
    let created_at = record.created_at.or_else(|| times().chain(record.updated_at).min()).unwrap_or(now);
    let updated_at = record.updated_at.unwrap_or_else(|| times().fold(created_at, Time::max));

    let mut columns = given_columns(record, directory);
    columns.entry("subject").or_insert_with(|| json!(NO_SUBJECT));
    columns.entry("description").or_insert_with(|| json!(""));
    columns.entry("status").or_insert_with(|| json!(Status::Open));
    columns.entry("priority").or_insert_with(|| json!(Priority::Medium));
    columns.entry("created_at").or_insert_with(|| json!(created_at));
    let set = record.custom_fields.iter().filter(|(_, value)| !value.is_null());
    let custom_fields: Fields = set.map(|(name, value)| (name.clone(), value.clone())).collect();
    let tags = given_tags(record, directory).unwrap_or_default();

    let baseline = record.key.as_deref().map(|key| {
        let mut baseline = Baseline::default();
        baseline.advance(record);
        baseline.columns = digests(&columns);
        baseline.custom_fields = digests(&custom_fields);
        baseline.tags = tags.clone();
        (key, baseline)
    });
    // The database would derive this too, but by writing the row again. It stays out of the baseline: the source did not say it.
    let replies = record.events.iter().filter(|event| event.is_team_response());
    if columns.get("first_responded_at").is_none_or(Value::is_null) {
        let first = replies.map(|event| event.at.unwrap_or(created_at)).min();
        columns.insert("first_responded_at".into(), json!(first));
    }
    Version {
        id,
        old_id: OldId { source: None, external_id: record.external_id.as_deref() },
        external_id: record.external_id.as_deref(),
        joined_team: columns.get("team_id").and_then(Value::as_i64),
        columns,
        custom_fields,
        updated_at,
        is_new: true,
        changes_ticket: true,
        added_tags: tags.into_iter().collect(),
        removed_tags: Vec::new(),
        added_events: record.events.iter().map(|event| (event, event.at.unwrap_or(created_at))).collect(),
        edited_events: Vec::new(),
        added_work_logs: record.work_logs.iter().map(|log| (log, log.at.unwrap_or(created_at))).collect(),
        added_links: record.links.iter().collect(),
        history: Vec::new(),
        baseline,
    }
}

pub fn update<'a>(
    record: &'a TicketRecord,
    ticket: Stored,
    mut next: Baseline,
    directory: &Directory<'_>,
    now: Time,
    mode: Mode,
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

    let mut conflicts = Vec::new();
    let before = ticket.fields();
    let (mut columns, mut custom_fields) = (before.clone(), ticket.custom_fields);
    let columns_changed = merge_fields(&mut columns, &given, &mut next.columns, &mut conflicts, mode);
    // The resolution time goes with whichever status won.
    if mode != Mode::Mirror && conflicts.iter().any(|name| name == "status") {
        columns.insert("resolved_at".into(), json!(ticket.columns.resolved_at));
    } else if columns["status"] != json!(ticket.columns.status) && !record.status.is_some_and(Status::is_done) {
        columns.swap_remove("resolved_at");
        next.columns.remove("resolved_at");
    }
    // A sprint is of one project, so it goes with whichever project won.
    if given.get("project_id").is_some_and(|project| columns.get("project_id").unwrap_or(&Value::Null) != project) {
        columns.insert("sprint_id".into(), json!(ticket.columns.sprint_id));
    }
    // A ticket that came without times got the import's own, which give way to the source's.
    let is_undated = next.has_no_times() && ticket.updated_at == ticket.columns.created_at;
    let updated_at = match record.updated_at {
        Some(at) if is_undated && record.created_at.is_some() => at,
        at => at.unwrap_or(now).max(ticket.updated_at),
    };
    let given_custom = spelled_as_before(&record.custom_fields, &next.custom_fields);
    let custom_changed = merge_fields(&mut custom_fields, &given_custom, &mut next.custom_fields, &mut conflicts, mode);

    let last_tags = next.tags.clone();
    next.tags = given_tags(record, directory).unwrap_or(next.tags);
    let Parts { added_events, edited_events, added_work_logs, work_log_edited, added_links } = next.advance(record);
    let parts = [
        ("custom_fields", custom_changed),
        ("tags", next.tags != last_tags),
        ("links", !added_links.is_empty()),
        ("work_logs", !added_work_logs.is_empty()),
    ];
    let changed_parts: Vec<&str> = parts.iter().filter(|(_, changed)| *changed).map(|(name, _)| *name).collect();
    // Our own export brings the history of its changes with it.
    let is_history = |event: &&EventRecord| event.event_type.is_change();
    let is_told = mode == Mode::Mirror || added_events.iter().any(is_history);

    let created_at = ticket.columns.created_at;
    let version = Version {
        id: ticket.id,
        old_id: OldId::default(),
        external_id: record.external_id.as_deref(),
        history: if is_told { Vec::new() } else { history(before, &columns, &changed_parts) },
        joined_team: columns.get("team_id").and_then(Value::as_i64).filter(|id| Some(*id) != ticket.columns.team_id),
        columns,
        custom_fields,
        updated_at,
        is_new: false,
        changes_ticket: record.updated_at.is_some_and(|at| at > ticket.updated_at)
            || columns_changed
            || !(changed_parts.is_empty() && added_events.is_empty() && edited_events.is_empty()),
        added_tags: next.tags.difference(&last_tags).copied().collect(),
        removed_tags: last_tags.difference(&next.tags).copied().collect(),
        added_events: added_events.into_iter().map(|event| (event, event.at.unwrap_or(created_at))).collect(),
        edited_events,
        added_work_logs: added_work_logs.into_iter().map(|log| (log, log.at.unwrap_or(created_at))).collect(),
        added_links,
        baseline: record.key.as_deref().map(|key| (key, next)),
    };
    Merged { version, conflicts, work_log_edited }
}

fn history(before: Fields, after: &Fields, changed_parts: &[&str]) -> Vec<Change> {
    // These only follow from other changes.
    const UNTOLD: &[&str] =
        &["resolved_at", "first_response_due_at", "resolution_due_at", "first_responded_at", "reopen_count"];
    let columns = before.into_iter().filter_map(|(field, was)| {
        let is_now = after.get(&field).unwrap_or(&Value::Null);
        (was != *is_now && !UNTOLD.contains(&field.as_str())).then(|| Change { field, was, is_now: is_now.clone() })
    });
    let parts = changed_parts.iter().map(|part| Change { field: part.to_string(), was: json!(""), is_now: json!("") });
    columns.chain(parts).collect()
}

/// A header saved again in another letter case is still the same field.
fn spelled_as_before(given: &Fields, known: &Digests) -> Fields {
    let renamed = known.keys().filter(|name| !given.contains_key(*name));
    let earlier: HashMap<String, &String> = renamed.map(|name| (name.to_lowercase(), name)).collect();
    let spelling = |name: &String| match earlier.get(&name.to_lowercase()) {
        Some(&earlier) if !known.contains_key(name) => earlier.clone(),
        _ => name.clone(),
    };
    given.iter().map(|(name, value)| (spelling(name), value.clone())).collect()
}

/// Takes each value that changed at the source but not here, and says whether there was one.
fn merge_fields(
    ours: &mut Fields,
    theirs: &Fields,
    baseline: &mut Digests,
    conflicts: &mut Vec<String>,
    mode: Mode,
) -> bool {
    let mut changed = false;
    for (name, value) in theirs {
        let given = value_digest(value);
        let last = match given {
            Some(given) => baseline.insert(name.clone(), given),
            None => baseline.remove(name),
        };
        let current = ours.get(name).and_then(value_digest);
        if given == current || given == last && mode != Mode::Adopt {
            continue;
        }
        if current != last {
            conflicts.push(name.clone());
            if mode != Mode::Mirror && last != Some(UNSEEN) {
                continue;
            }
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
    let [project, sprint] = directory.projects.ids(record);
    let columns = [
        ("subject", record.subject.as_deref().map(Value::from)),
        ("description", record.description.as_deref().map(Value::from)),
        ("status", record.status.map(|status| json!(status))),
        ("priority", record.priority.map(|priority| json!(priority))),
        ("customer_id", record.customer.as_ref().map(user)),
        ("assignee_id", record.assignee.as_ref().map(user)),
        ("organization_id", record.organization.as_ref().map(organization)),
        ("team_id", record.team.as_ref().map(team)),
        ("project_id", project),
        ("sprint_id", sprint),
        ("created_at", record.created_at.map(|at| json!(at))),
        ("resolved_at", record.resolved_at.map(|at| json!(at))),
        ("due_at", record.due_at.map(|at| json!(at))),
    ];
    let columns = columns.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let details = record.details.iter().filter(|(name, _)| DETAILS.contains(&name.as_str()));
    columns.chain(details.map(|(name, value)| detail(name, value))).collect()
}

/// One spelling for a detail, whether it comes from a record or from the database.
fn detail(name: &str, value: &Value) -> (String, Value) {
    let value = match name {
        "reopen_count" if *value == 0 => Value::Null,
        _ if name.ends_with("_at") => json!(Time::deserialize(value).ok()),
        _ => value.clone(),
    };
    (name.to_owned(), value)
}

fn given_tags(record: &TicketRecord, directory: &Directory<'_>) -> Option<BTreeSet<i64>> {
    Some(record.tags.as_ref()?.iter().map(|name| directory.tags[name.as_str()]).collect())
}
