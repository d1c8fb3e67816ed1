//! Comments and work logs, which Jira packs into one cell each.

use chrono::NaiveDateTime;
use serde_json::Value;

use super::formats::Field;
use super::ticket::Converter;
use crate::exchange::import::dates::Written;
use crate::exchange::import::jira::ActivityKeys;
use crate::exchange::import::record::{EventRecord, TicketRecord, WorkLogRecord};
use crate::types::EventType;

const COMMENTS: [(Field, bool); 2] = [(Field::Comment, false), (Field::PublicComment, true)];

/// `time;author;body`, where the body may hold semicolons of its own.
pub fn split_comment(cell: &str) -> Option<(&str, &str, &str)> {
    let mut parts = cell.splitn(3, ';').map(str::trim);
    Some((parts.next()?, parts.next()?, parts.next()?))
}

/// `note;time;author;seconds`, where the note may hold semicolons of its own.
pub fn split_work_log(cell: &str) -> Option<(&str, &str, &str, u32)> {
    let mut parts = cell.rsplitn(4, ';').map(str::trim);
    let (seconds, author, time) = (parts.next()?.parse().ok()?, parts.next()?, parts.next()?);
    Some((parts.next().unwrap_or_default(), time, author, seconds))
}

impl Converter<'_> {
    /// Each comment's key, with those that it has if it was imported while its date could not be read, or under a
    /// mapping that gave it the other audience.
    pub fn other_comment_keys(&self) -> Vec<(String, [String; 2])> {
        let (mut own, mut undated, mut opposite) = <(ActivityKeys, ActivityKeys, ActivityKeys)>::default();
        let mut keys = Vec::new();
        for (field, public) in COMMENTS {
            for cell in self.cells.all(field) {
                let Some((_, clock, author, _)) = self.dated_comment(cell) else { continue };
                let others = [undated.undated_comment(cell), opposite.comment(!public, clock, author)];
                keys.push((own.comment(public, clock, author), others));
            }
        }
        keys
    }

    fn dated_comment<'c>(&self, cell: &'c str) -> Option<(Written, NaiveDateTime, &'c str, &'c str)> {
        let (time, author, body) = split_comment(cell)?;
        let written = self.mapping.dates.parse(time)?;
        Some((written, self.calendar.local(written)?, author, body))
    }

    pub fn add_comments(&self, ticket: &mut TicketRecord) {
        let mut keys = ActivityKeys::default();
        for (field, public) in COMMENTS {
            for cell in self.cells.all(field) {
                let (key, at, author, body) = match self.dated_comment(cell) {
                    Some((written, clock, author, body)) => {
                        let key = keys.comment(public, clock, author);
                        (key, self.calendar.time(written), self.survey.people.author(author), body)
                    }
                    None => (keys.undated_comment(cell), None, None, cell),
                };
                let customer = ticket.customer.as_ref().and_then(Option::as_ref);
                let by_customer = author.as_ref().zip(customer).is_some_and(|(author, customer)| author.is(customer));
                ticket.events.push(EventRecord {
                    key: Some(key),
                    event_type: if by_customer { EventType::CustomerMessage } else { EventType::SupportNote },
                    author,
                    body: body.to_owned(),
                    public,
                    at,
                });
            }
        }
    }

    pub fn add_work_logs(&mut self, ticket: &mut TicketRecord) {
        let mut keys = ActivityKeys::default();
        let mut unread = Vec::new();
        for cell in self.cells.all(Field::WorkLog) {
            let log = split_work_log(cell).and_then(|(note, time, author, seconds)| {
                let written = self.mapping.dates.parse(time)?;
                let local = self.calendar.local(written)?;
                Some(WorkLogRecord {
                    key: Some(keys.work_log(local, author)),
                    author: self.survey.people.author(author),
                    seconds,
                    note: note.to_owned(),
                    at: self.calendar.time(written),
                    date: Some(local.date()),
                    billable: false,
                })
            });
            match log {
                Some(log) => ticket.work_logs.push(log),
                None => unread.push(Value::from(cell)),
            }
        }
        if !unread.is_empty() {
            self.warnings.push("a work log is not note;time;author;seconds; kept in \"Original work log\"".to_owned());
            ticket.custom_fields.insert("Original work log".to_owned(), unread.into());
        }
    }
}
