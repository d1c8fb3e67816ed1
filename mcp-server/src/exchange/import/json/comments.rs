//! A ticket's comments, from inside it and from other files.

use std::collections::HashMap;

use serde_json::Value;

use super::Object;
use super::item::{Item, Unloaded, bad};
use super::scan::RECORD_BYTES;
use super::values::{at, first_id, items, text};
use crate::exchange::import::digest;
use crate::exchange::import::fields::from_html;
use crate::exchange::import::record::{EventRecord, Person, TicketRecord};
use crate::types::EventType;

/// What each format spells its own way.
pub struct Comment {
    pub body: String,
    pub author: Option<Person>,
    pub public: bool,
}

pub type ReadComment = fn(&mut Item<'_>, &Object) -> Result<Comment, Unloaded>;

/// Sets the events, oldest first.
pub fn add(item: &mut Item<'_>, ticket: &mut TicketRecord, read: ReadComment) -> Result<(), Unloaded> {
    let joined = joined(item, ticket)?;
    let mut comments = Vec::new();
    if let Some((key, value)) = item.get("comment") {
        if value.as_u64().is_some_and(|count| count > 0) && joined.is_empty() {
            item.warnings.push("the export counts comments that it does not hold".to_owned());
        }
        for comment in items(Some(value)).iter().chain(value.is_string().then_some(value)) {
            comments
                .push(comment.as_object().ok_or_else(|| bad(key, comment, "is not a comment, which starts with {"))?);
        }
    }
    comments.extend(&joined);
    let mut files: Vec<Value> = attachments(item.object).collect();

    let mut positions: HashMap<String, usize> = HashMap::new();
    let mut repeats: HashMap<u64, u32> = HashMap::new();
    for comment in comments {
        let Comment { body, author, public } = read(item, comment)?;
        let written = at(comment, "created_at").or(at(comment, "createdAt"));
        let time = written.map(|written| item.time_of("comments.created_at", written)).transpose()?.flatten();
        // GitHub's REST `node_id` is what `gh` calls `id`.
        let key = first_id(comment, &["node_id", "id"]).unwrap_or_else(|| {
            let when = written.map_or_else(|| body.clone(), Value::to_string);
            let who = author.as_ref().and_then(Person::external_id).unwrap_or_default();
            let identity = digest([when.as_str(), &who, if public { "public" } else { "internal" }]);
            format!("{identity:x}-{}", repeats.entry(identity).and_modify(|count| *count += 1).or_default())
        });
        let customer = ticket.customer.as_ref().and_then(Option::as_ref);
        let by_customer = author.as_ref().zip(customer).is_some_and(|(author, customer)| author.is(customer));
        let event_type = if by_customer { EventType::CustomerMessage } else { EventType::SupportNote };
        let event = EventRecord { key: Some(key.clone()), event_type, author, body, public, at: time };
        // Pages overlap. If two copies disagree on who may see a comment, it is internal.
        if let Some(earlier) = positions.get(&key).map(|position| &mut ticket.events[*position]) {
            *earlier = EventRecord { public: public && earlier.public, ..event };
        } else {
            files.extend(attachments(comment));
            positions.insert(key, ticket.events.len());
            ticket.events.push(event);
        }
    }
    ticket.events.retain(|event| !event.body.is_empty());
    ticket.events.sort_by_key(|event| event.at);
    if !files.is_empty() {
        ticket.custom_fields.insert("attachments".to_owned(), files.into());
    }
    Ok(())
}

fn joined(item: &Item<'_>, ticket: &TicketRecord) -> Result<Vec<Object>, Unloaded> {
    let Some(id) = &ticket.external_id else { return Ok(Vec::new()) };
    let scope = (item.format.scope)(item.object).unwrap_or_default();
    item.reader.joined.take_comments(&scope, id, RECORD_BYTES)?.ok_or_else(|| Unloaded::Bad {
        field: "comments".to_owned(),
        cause: format!("the ticket's comments are over the limit of {} MiB", RECORD_BYTES >> 20),
    })
}

/// An export holds no attachment's content, so its name is what can be kept.
fn attachments(object: &Object) -> impl Iterator<Item = Value> {
    let files = items(object.get("attachments")).iter().filter_map(Value::as_object);
    files.filter_map(|file| text(file, &["file_name", "name"])).map(Value::from)
}

/// Plain text if the record has it, or else the text of its HTML.
pub fn plain(object: &Object, text_keys: &[&str], html_key: &str) -> Option<String> {
    text(object, text_keys).map(str::to_owned).or_else(|| text(object, &[html_key]).map(from_html))
}

/// Whether the first comment only says the description again.
pub fn first_repeats_description(ticket: &TicketRecord) -> bool {
    let pair = ticket.events.first().zip(ticket.description.as_ref());
    pair.is_some_and(|(first, description)| first.body.split_whitespace().eq(description.split_whitespace()))
}
