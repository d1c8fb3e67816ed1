//! A ticket as any export or seed describes it, before it has ids here.

use chrono::{DateTime, NaiveDate, Utc};
use serde_json::{Map, Value};

use crate::types::{EventType, Priority, Status, choice};

pub type Time = DateTime<Utc>;

/// The columns of `tickets` that [`TicketRecord::details`] may name: those that hold no other record's id.
pub const DETAILS: &[&str] = &[
    "type",
    "channel",
    "severity",
    "category",
    "language",
    "order_reference",
    "environment",
    "steps_to_reproduce",
    "original_estimate_minutes",
    "remaining_estimate_minutes",
    "story_points",
    "start_date",
    "resolution",
    "resolution_note",
    "satisfaction_rating",
    "workflow_status",
    "reopen_count",
    "first_response_due_at",
    "resolution_due_at",
    "first_responded_at",
];

/// In [`TicketRecord::details`]: `{"key": …, "name": …}`, of which the key may be null.
pub const PROJECT: &str = "project";
/// In [`TicketRecord::details`]: the name of a sprint of that project.
pub const SPRINT: &str = "sprint";

/// `None` in a field means that the source does not say, so an existing ticket keeps what it has.
/// `Some(None)` means that the source says it is empty.
#[derive(Clone, Debug, Default, Hash)]
pub struct TicketRecord {
    /// What finds this ticket again in a later import. A record without one is always new.
    pub key: Option<String>,
    pub external_id: Option<String>,
    /// Only our own export has one.
    pub origin: Option<Origin>,
    pub subject: Option<String>,
    pub description: Option<String>,
    pub status: Option<Status>,
    pub priority: Option<Priority>,
    pub customer: Option<Option<Person>>,
    pub assignee: Option<Option<Person>>,
    pub organization: Option<Option<String>>,
    pub team: Option<Option<String>>,
    pub tags: Option<Vec<String>>,
    pub created_at: Option<Time>,
    pub updated_at: Option<Time>,
    pub resolved_at: Option<Option<Time>>,
    pub due_at: Option<Option<Time>>,
    /// A null value empties that field.
    pub custom_fields: Map<String, Value>,
    /// Values by name from [`DETAILS`], as `ticket_create` takes them. A null empties the column, and a
    /// value that the column cannot hold is kept in the custom field `Original NAME` instead.
    /// [`PROJECT`] and [`SPRINT`] are found or made by name.
    pub details: Map<String, Value>,
    pub events: Vec<EventRecord>,
    pub links: Vec<LinkRecord>,
    pub work_logs: Vec<WorkLogRecord>,
}

/// What a ticket was called in the tenant that exported it.
#[derive(Clone, Debug, Hash)]
pub struct Origin {
    pub number: i64,
    /// The source and the id that it had been imported under.
    pub old_id: Option<(String, String)>,
}

impl TicketRecord {
    pub fn people(&self) -> impl Iterator<Item = &Person> {
        let on_ticket = [&self.customer, &self.assignee].into_iter().flatten().flatten();
        let authors = self.events.iter().filter_map(|event| event.author.as_ref());
        on_ticket.chain(authors).chain(self.work_logs.iter().filter_map(|log| log.author.as_ref()))
    }

    pub fn people_mut(&mut self) -> impl Iterator<Item = &mut Person> {
        let on_ticket = [&mut self.customer, &mut self.assignee].into_iter().flatten().flatten();
        let authors = self.events.iter_mut().filter_map(|event| event.author.as_mut());
        on_ticket.chain(authors).chain(self.work_logs.iter_mut().filter_map(|log| log.author.as_mut()))
    }

    /// Roughly the memory that the record takes.
    pub fn bytes(&self) -> usize {
        const OVERHEAD: usize = 100;
        fn size(value: &Value) -> usize {
            match value {
                Value::String(text) => OVERHEAD + text.len(),
                Value::Array(items) => OVERHEAD + items.iter().map(size).sum::<usize>(),
                Value::Object(object) => object.iter().map(|(key, value)| key.len() + size(value)).sum(),
                _ => OVERHEAD,
            }
        }
        self.description.as_ref().map_or(0, String::len)
            + self.tags.as_ref().map_or(0, |tags| tags.len() * OVERHEAD)
            + self.events.iter().map(|event| OVERHEAD + event.body.len()).sum::<usize>()
            + self.work_logs.iter().map(|log| OVERHEAD + log.note.len()).sum::<usize>()
            + self.links.len() * OVERHEAD
            + self.details.values().map(size).sum::<usize>()
            + self.custom_fields.iter().map(|(name, value)| name.len() + size(value)).sum::<usize>()
    }
}

#[derive(Clone, Debug, Hash)]
pub struct EventRecord {
    /// Unique within the ticket, and the same in every export of it.
    pub key: Option<String>,
    pub event_type: EventType,
    pub author: Option<Person>,
    pub body: String,
    pub public: bool,
    /// `None` takes the ticket's creation time.
    pub at: Option<Time>,
}

impl EventRecord {
    pub fn is_team_response(&self) -> bool {
        self.public && self.event_type != EventType::CustomerMessage && !self.event_type.is_change()
    }
}

choice! {
    /// What a ticket is to a link's target, except that `Parent` and `Child` say what the target is.
    pub enum LinkKind {
        RelatesTo = "relates_to",
        Blocks = "blocks",
        BlockedBy = "blocked_by",
        Duplicates = "duplicates",
        DuplicatedBy = "duplicated_by",
        Causes = "causes",
        CausedBy = "caused_by",
        Parent = "parent",
        Child = "child",
    }
}

/// Either end may state a link, or both. It is made once both tickets have been imported.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LinkRecord {
    pub kind: LinkKind,
    /// The other ticket's external id, at the same source.
    pub target: String,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct WorkLogRecord {
    /// Unique within the ticket, and the same in every export of it. Without one, its time identifies it.
    pub key: Option<String>,
    pub author: Option<Person>,
    pub seconds: u32,
    pub note: String,
    /// `None` takes the ticket's creation time.
    pub at: Option<Time>,
    /// The day worked. `None` takes the day of `at`, in UTC.
    pub date: Option<NaiveDate>,
    pub billable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Person {
    pub name: String,
    /// In lower case.
    pub email: Option<String>,
    /// Their id at the source.
    pub account: Option<String>,
    /// The source of `account`, if it is not the one being imported.
    pub source: Option<String>,
    /// These three describe a user that has to be created. An existing one is never changed.
    pub staff: bool,
    pub inactive: bool,
    pub organization: Option<String>,
}

impl Person {
    pub fn is_only_a_name(&self) -> bool {
        self.email.is_none() && self.account.is_none()
    }

    pub fn is_named_by_account(&self) -> bool {
        self.account.as_ref() == Some(&self.name)
    }

    pub fn is(&self, other: &Self) -> bool {
        let agree = |one: &Option<String>, other: &Option<String>| one.is_some() && one == other;
        agree(&self.email, &other.email) || agree(&self.external_id(), &other.external_id())
    }

    /// A bare name gets a stand-in of its own, so it never matches someone with an address or an account.
    pub fn external_id(&self) -> Option<String> {
        if self.is_only_a_name() { Some(format!("name:{}", self.name)) } else { self.account.clone() }
    }
}
