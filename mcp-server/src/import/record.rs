//! A ticket as any export or seed describes it, before it has ids here.

use chrono::{DateTime, Utc};
use serde_json::{Map, Value};

use crate::types::{EventType, Priority, Status};

pub type Time = DateTime<Utc>;

/// `None` in a field means that the source does not say, so an existing ticket keeps what it has.
/// `Some(None)` means that the source says it is empty.
#[derive(Debug, Default)]
pub struct TicketRecord {
    /// What finds this ticket again in a later import. A record without one is always new.
    pub key: Option<String>,
    pub external_id: Option<String>,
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
    pub events: Vec<EventRecord>,
}

impl TicketRecord {
    pub fn people(&self) -> impl Iterator<Item = &Person> {
        let on_ticket = [&self.customer, &self.assignee].into_iter().flatten().flatten();
        on_ticket.chain(self.events.iter().filter_map(|event| event.author.as_ref()))
    }

    /// Roughly the memory that the record takes.
    pub fn bytes(&self) -> usize {
        const OVERHEAD: usize = 100;
        fn size(value: &Value) -> usize {
            match value {
                Value::String(text) => OVERHEAD + text.len(),
                Value::Array(items) => items.iter().map(size).sum(),
                _ => OVERHEAD,
            }
        }
        self.description.as_ref().map_or(0, String::len)
            + self.tags.as_ref().map_or(0, |tags| tags.len() * OVERHEAD)
            + self.events.iter().map(|event| OVERHEAD + event.body.len()).sum::<usize>()
            + self.custom_fields.iter().map(|(name, value)| name.len() + size(value)).sum::<usize>()
    }
}

#[derive(Debug)]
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Person {
    pub name: String,
    /// In lower case.
    pub email: Option<String>,
    /// Their id at the source.
    pub account: Option<String>,
    /// These two describe a user that has to be created. An existing one is never changed.
    pub staff: bool,
    pub organization: Option<String>,
}

impl Person {
    pub fn is_only_a_name(&self) -> bool {
        self.email.is_none() && self.account.is_none()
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
