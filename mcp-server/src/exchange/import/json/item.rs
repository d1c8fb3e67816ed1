//! One ticket's JSON, read by field and checked.

use std::io;

use chrono::{DateTime, SubsecRound};
use mcp_gate::values::error::quoted;
use serde_json::Value;

use super::joined::Kind;
use super::values::{self, at, items};
use super::{Format, Object, Reader};
use crate::exchange::import::dates::{self, Calendar, DateOrder};
use crate::exchange::import::fields::{self, MAX_TAGS, TAG_CHARS, as_email};
use crate::exchange::import::record::{LinkKind, LinkRecord, Person, TicketRecord, Time};
use crate::exchange::import::vocabulary;

/// Why a record gave no ticket.
pub enum Unloaded {
    /// Says what it was.
    Skipped(&'static str),
    Bad {
        field: String,
        cause: String,
    },
    Failed(io::Error),
}

impl From<io::Error> for Unloaded {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

pub fn bad(field: &str, value: &Value, problem: &str) -> Unloaded {
    let shown = value.as_str().map_or_else(|| quoted(&value.to_string()), quoted);
    Unloaded::Bad { field: field.to_owned(), cause: format!("{shown} {problem}") }
}

pub struct Item<'a> {
    pub format: &'static Format,
    pub object: &'a Object,
    pub reader: &'a Reader<'a>,
    pub warnings: Vec<String>,
}

impl<'a> Item<'a> {
    pub fn new(format: &'static Format, object: &'a Object, reader: &'a Reader<'a>) -> Self {
        Self { format, object, reader, warnings: Vec::new() }
    }

    /// What every format spells alike. People, text and comments are left to the format.
    pub fn ticket(&mut self) -> Result<TicketRecord, Unloaded> {
        let is_custom = |key: &str| self.format.field_of(key).is_none() && !(self.format.dropped)(key);
        let custom = self.object.iter().filter(|(key, _)| is_custom(key));
        let mut ticket = TicketRecord {
            external_id: self.id()?,
            description: self.text("description")?.map(str::to_owned),
            tags: self.tags()?,
            created_at: self.time("created_at")?.flatten(),
            updated_at: self.time("updated_at")?.flatten(),
            resolved_at: self.time("resolved_at")?,
            due_at: self.time("due_at")?,
            custom_fields: custom.map(|(key, value)| (key.clone(), or_null(value))).collect(),
            ..TicketRecord::default()
        };
        if let Some(subject) = self.text("subject")?.filter(|subject| !subject.is_empty()) {
            fields::set_subject(&mut ticket, subject, &mut self.warnings);
        }
        Ok(ticket)
    }

    pub fn keys(&self, field: &str) -> &'static [&'static str] {
        self.format.keys(field)
    }

    /// The key and value of a field that is there and not null.
    pub fn get(&self, field: &str) -> Option<(&'static str, &'a Value)> {
        self.keys(field).iter().find_map(|key| Some((*key, at(self.object, key)?)))
    }

    /// Whether the export has the field at all, if only as null.
    pub fn has(&self, field: &str) -> bool {
        self.get(field).is_some() || values::has_any(self.object, self.keys(field))
    }

    pub fn id(&self) -> Result<Option<String>, Unloaded> {
        let Some((key, value)) = self.get("external_id") else { return Ok(None) };
        let problem = "is not an id, which is a whole number or up to 200 characters";
        values::id(value).map(Some).ok_or_else(|| bad(key, value, problem))
    }

    /// Empty if the field is null.
    pub fn text(&self, field: &str) -> Result<Option<&'a str>, Unloaded> {
        let Some((key, value)) = self.get(field) else { return Ok(self.has(field).then_some("")) };
        value.as_str().map(|text| Some(text.trim())).ok_or_else(|| bad(key, value, "is not text; put it in quotes"))
    }

    pub fn time(&self, field: &str) -> Result<Option<Option<Time>>, Unloaded> {
        let Some((key, value)) = self.get(field) else { return Ok(self.has(field).then_some(None)) };
        self.time_of(key, value).map(Some)
    }

    pub fn time_of(&self, key: &str, value: &Value) -> Result<Option<Time>, Unloaded> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        // The second is how programs written in Go say "never".
        if text.is_empty() || text.starts_with("0001-01-01") {
            return Ok(None);
        }
        if let Ok(time) = DateTime::parse_from_rfc3339(&text) {
            return Ok(Some(time.to_utc().trunc_subsecs(0)));
        }
        let options = self.reader.options;
        let written = dates::parse(&text);
        let read =
            |order| Calendar { order: options.date_order.unwrap_or(order), zone: options.timezone }.time(written?);
        match (read(DateOrder::Dmy), read(DateOrder::Mdy)) {
            (None, None) => Err(bad(key, value, "is not a date; write it like 2025-08-20T09:38:00Z")),
            (Some(one), Some(other)) if one != other => {
                Err(bad(key, value, "is ambiguous; say which with --date-order dmy or --date-order mdy"))
            }
            (one, other) => Ok(one.or(other)),
        }
    }

    fn tags(&self) -> Result<Option<Vec<String>>, Unloaded> {
        let Some((key, value)) = self.get("tags") else { return Ok(self.has("tags").then(Vec::new)) };
        let names: Option<Vec<&str>> = match value {
            Value::String(text) => Some(text.split(',').collect()),
            Value::Array(_) | Value::Object(_) => {
                items(Some(value)).iter().map(|tag| tag.get("name").unwrap_or(tag).as_str()).collect()
            }
            _ => None,
        };
        let names = names.ok_or_else(|| bad(key, value, "is not a list of names"))?;
        if names.len() > MAX_TAGS || names.iter().any(|name| name.chars().count() > TAG_CHARS) {
            return Err(bad(key, value, &format!("is over the limit of {MAX_TAGS} tags of {TAG_CHARS} characters")));
        }
        Ok(Some(names.into_iter().map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()))
    }

    pub fn set_status(&mut self, ticket: &mut TicketRecord, text: &str) {
        fields::set_status(ticket, Some(text).filter(|text| !text.is_empty()), None, |_| None, &mut self.warnings);
    }

    pub fn set_priority(&mut self, ticket: &mut TicketRecord, text: &str) {
        if !text.is_empty() {
            fields::set_priority(ticket, text, None, &mut self.warnings);
        }
    }

    /// The customer, assignee, company and team, for a helpdesk that gives them as objects or by id.
    pub fn set_people(&mut self, ticket: &mut TicketRecord) -> Result<(), Unloaded> {
        let mut person = |field| match self.get(field) {
            Some((key, value)) => self.person(key, value).map(Some),
            None => Ok(self.has(field).then_some(None)),
        };
        ticket.customer = person("customer")?;
        ticket.assignee = person("assigned_to")?.map(|person| person.map(|person| Person { staff: true, ..person }));
        ticket.organization = self.name("organization", Kind::Organization, ticket)?;
        ticket.team = self.name("team", Kind::Group, ticket)?;
        Ok(())
    }

    pub fn person(&mut self, key: &str, value: &Value) -> Result<Option<Person>, Unloaded> {
        let account = values::id(value.get("id").unwrap_or(value));
        if account.is_none() && !value.is_object() && value != "" {
            return Err(bad(key, value, "is not a user or a user's id"));
        }
        let joined = &self.reader.joined;
        let listed = account.as_ref().map(|id| joined.find(Kind::User, id)).transpose()?.flatten();
        let users = || value.as_object().into_iter().chain(&listed);
        let text = |paths: &[&str]| users().find_map(|user| values::text(user, paths));
        let email = text(&["email", "contact.email", "primary_email"]).or(value.as_str()).and_then(as_email);
        let name = text(&["name", "contact.name"]).or(email.as_deref());
        if name.is_none() && account.is_some() {
            self.warnings
                .push("people are named by their ids, because no file of users in the export has them".to_owned());
        }
        let Some(name) = name.or(account.as_deref()).map(values::name) else { return Ok(None) };
        let staff =
            matches!(text(&["role"]), Some("agent" | "admin")) || users().any(|user| user.contains_key("contact"));
        let employer = users().find_map(|user| values::first_id(user, &["organization_id", "company_id"]));
        let organization = employer.map(|id| self.joined_name(Kind::Organization, &id)).transpose()?.flatten();
        Ok(Some(Person { name, email, account, staff, organization, ..Person::default() }))
    }

    /// An id that no file names is kept as a custom field.
    fn name(&mut self, field: &str, kind: Kind, ticket: &mut TicketRecord) -> io::Result<Option<Option<String>>> {
        let Some((key, value)) = self.get(field) else { return Ok(self.has(field).then_some(None)) };
        let embedded = value.as_object().and_then(|object| values::text(object, &["name"]));
        let name = match values::id(value.get("id").unwrap_or(value)) {
            Some(id) if embedded.is_none() => self.joined_name(kind, &id)?,
            _ => embedded.map(values::name),
        };
        if name.is_none() && values::id(value).is_some() {
            let way_out = "Put the file that names it in one folder with the tickets";
            self.warnings.push(format!("no import has named this {key}, so the {field} is not set from it. {way_out}"));
        }
        ticket.custom_fields.insert(key.to_owned(), if name.is_some() { Value::Null } else { or_null(value) });
        Ok(name.map(Some))
    }

    pub fn joined_name(&self, kind: Kind, id: &str) -> io::Result<Option<String>> {
        let record = self.reader.joined.find(kind, id)?;
        Ok(record.and_then(|record| values::text(&record, &["name", "title"]).map(values::name)))
    }

    /// Links to the id, or each of the ids, at a path.
    pub fn link(&self, ticket: &mut TicketRecord, kind: LinkKind, path: &str) {
        let value = at(self.object, path);
        let targets = items(value).iter().chain(value).filter_map(values::id);
        ticket.links.extend(targets.map(|target| LinkRecord { kind, target }));
    }

    /// The source's word stays in the custom fields.
    pub fn set_type(&self, ticket: &mut TicketRecord) {
        let Some((key, value)) = self.get("type") else { return };
        let word = value.get("name").unwrap_or(value);
        ticket.details.insert("type".to_owned(), word.as_str().and_then(vocabulary::ticket_type).into());
        ticket.custom_fields.insert(key.to_owned(), or_null(word));
    }
}

/// An empty text, list or object says no more than a field that is not set.
pub fn or_null(value: &Value) -> Value {
    let is_empty =
        value == "" || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Object::is_empty);
    if is_empty { Value::Null } else { value.clone() }
}

/// Adds one of the source's own custom fields, without replacing a field of the same name.
pub fn add_custom(ticket: &mut TicketRecord, name: String, value: &Value) {
    let name = if ticket.custom_fields.contains_key(&name) { format!("{name} (custom)") } else { name };
    ticket.custom_fields.insert(name, or_null(value));
}
