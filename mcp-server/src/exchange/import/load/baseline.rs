//! What the source said about a ticket last time, as digests.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::exchange::import::digest;
use crate::exchange::import::fields::NO_SUBJECT;
use crate::exchange::import::record::{EventRecord, LinkKind, LinkRecord, TicketRecord, Time, WorkLogRecord};

/// By name or key. A null field has none.
pub type Digests = BTreeMap<String, u64>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    record: u64,
    created_at: Option<Time>,
    updated_at: Option<Time>,
    pub columns: Digests,
    pub custom_fields: Digests,
    pub tags: BTreeSet<i64>,
    events: Digests,
    /// By digest of the key, which may hold any character.
    work_logs: BTreeMap<u64, u64>,
    links: BTreeSet<u64>,
    parent: Option<u64>,
}

/// What a record adds to the ticket's other tables, or changes in them.
#[derive(Default)]
pub struct Parts<'a> {
    pub added_events: Vec<&'a EventRecord>,
    pub edited_events: Vec<&'a EventRecord>,
    pub added_work_logs: Vec<&'a WorkLogRecord>,
    pub work_log_edited: bool,
    pub added_links: Vec<&'a LinkRecord>,
}

/// Stands for the digest of something that was never seen at the source.
pub const UNSEEN: u64 = 0;

/// What a write to a live source has taught us, outside any load.
pub enum Amendment {
    /// The next load must take the source's value of this column, changed or not.
    Doubt(&'static str),
    /// Whether a tag is on the ticket here, so that the next load makes any difference good.
    Tag(i64, bool),
    /// The key that a comment of ours has there.
    OwnComment(String),
}

impl Baseline {
    pub fn amend(&mut self, amendment: Amendment) {
        self.record = UNSEEN;
        match amendment {
            Amendment::Doubt(column) => drop(self.columns.insert(column.to_owned(), UNSEEN)),
            Amendment::Tag(tag, true) => drop(self.tags.insert(tag)),
            Amendment::Tag(tag, false) => drop(self.tags.remove(&tag)),
            Amendment::OwnComment(key) => drop(self.events.entry(key).or_insert(UNSEEN)),
        }
    }

    /// For a ticket that came by way of another tenant: what it has is known, but not what the source said.
    pub fn secondhand(record: &TicketRecord) -> Self {
        let mut baseline = Self::default();
        baseline.advance(record);
        baseline.events.values_mut().for_each(|content| *content = UNSEEN);
        Self {
            created_at: baseline.created_at,
            events: baseline.events,
            work_logs: baseline.work_logs,
            ..Self::default()
        }
    }

    pub fn is_another_ticket(&self, record: &TicketRecord) -> bool {
        let subject = record.subject.as_deref().map(|subject| digest([subject]));
        self.created_at.zip(record.created_at).is_some_and(|(last, this)| this != last)
            && subject.is_some_and(|subject| self.columns.get("subject") != Some(&subject))
    }

    /// Whether the subject or the creation time agrees. Of a purged ticket nothing is left to disagree.
    pub fn may_be_of(&self, record: &TicketRecord) -> bool {
        let subject = digest([record.subject.as_deref().unwrap_or(NO_SUBJECT)]);
        self.columns.get("subject").is_none_or(|last| *last == subject)
            || (self.created_at.is_some() && self.created_at == record.created_at)
    }

    /// Whether the times of the ticket are only those of the import that made it.
    pub fn has_no_times(&self) -> bool {
        self.created_at.or(self.updated_at).is_none()
    }

    pub fn has_event(&self, key: &str) -> bool {
        self.events.contains_key(key)
    }

    pub fn is_newer_than(&self, record: &TicketRecord) -> bool {
        self.updated_at.zip(record.updated_at).is_some_and(|(last, this)| this < last)
    }

    pub fn is_from(&self, record: &TicketRecord) -> bool {
        self.record == fingerprint(record)
    }

    /// Takes in a record's times and parts, and returns the parts that are news.
    pub fn advance<'a>(&mut self, record: &'a TicketRecord) -> Parts<'a> {
        self.record = fingerprint(record);
        self.created_at = record.created_at.or(self.created_at);
        self.updated_at = record.updated_at.or(self.updated_at);
        let mut parts = Parts::default();
        for event in &record.events {
            let Some(key) = event.key.clone() else { continue };
            let content = digest([event.body.as_str(), if event.public { "public" } else { "internal" }]);
            match self.events.insert(key, content) {
                None => parts.added_events.push(event),
                Some(last) if last != content && last != UNSEEN => parts.edited_events.push(event),
                Some(_) => {}
            }
        }
        for log in &record.work_logs {
            let content = digest([log.seconds.to_string().as_str(), log.note.as_str()]);
            match self.work_logs.insert(digest(log.key.as_deref()), content) {
                None => parts.added_work_logs.push(log),
                Some(last) => parts.work_log_edited |= last != content,
            }
        }
        for link in &record.links {
            let content = digest([link.kind.as_str(), link.target.as_str()]);
            let is_news = match link.kind {
                LinkKind::Parent => self.parent.replace(content) != Some(content),
                _ => self.links.insert(content),
            };
            parts.added_links.extend(is_news.then_some(link));
        }
        parts
    }
}

/// It may differ in another release, which only costs a merge that finds nothing to do.
fn fingerprint(record: &TicketRecord) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(record)
}

pub fn digests(fields: &Map<String, Value>) -> Digests {
    fields.iter().filter_map(|(name, value)| Some((name.clone(), value_digest(value)?))).collect()
}

pub fn value_digest(value: &Value) -> Option<u64> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(digest([text.as_str()])),
        other => {
            // jsonb does not keep the order of keys.
            let mut sorted = other.clone();
            sorted.sort_all_objects();
            Some(digest([sorted.to_string().as_str()]))
        }
    }
}
