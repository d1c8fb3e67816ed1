//! Turns a row into a [`TicketRecord`].

use std::collections::HashMap;

use serde_json::Value;

use super::cells::{ASSIGNEE, CUSTOMER, Cells};
use super::formats::Field;
use super::survey::{People, split_comment};
use crate::import::dates::{self, Calendar};
use crate::import::record::{EventRecord, Person, TicketRecord, Time};
use crate::import::report::{BadRow, quoted};
use crate::import::{digest, vocabulary};
use crate::types::{EventType, Status};

const SUBJECT_CHARS: usize = 500;
const TAG_CHARS: usize = 100;
const MAX_TAGS: usize = 1000;

pub struct Converter<'a> {
    pub cells: Cells<'a>,
    pub calendar: Calendar,
    pub people: &'a People,
    pub warnings: &'a mut Vec<String>,
}

impl Converter<'_> {
    pub fn ticket(mut self) -> Result<TicketRecord, BadRow> {
        let cells = self.cells;
        cells.check_shape()?;
        for field in [Field::ExternalId, Field::Subject] {
            if cells.text(field) == Some("") {
                return Err(cells.bad(field, "it is empty, and every ticket needs one".to_owned()));
            }
        }
        let organization = cells.name(Field::Organization)?;
        let employed = |person| Person { organization: organization.clone().flatten(), ..person };
        let mut ticket = TicketRecord {
            external_id: cells.id(Field::ExternalId)?,
            description: cells.text(Field::Description).map(str::to_owned),
            customer: cells.person(CUSTOMER)?.map(|person| person.map(employed)),
            assignee: cells.person(ASSIGNEE)?.map(|person| person.map(|person| Person { staff: true, ..person })),
            organization,
            team: cells.name(Field::Team)?,
            tags: self.tags()?,
            created_at: self.time(Field::CreatedAt)?.flatten(),
            updated_at: self.time(Field::UpdatedAt)?.flatten(),
            resolved_at: self.time(Field::ResolvedAt)?,
            due_at: self.time(Field::DueAt)?,
            ..TicketRecord::default()
        };
        for (name, columns) in &cells.layout.custom {
            let mut values: Vec<Value> = cells.filled_in(columns).map(Value::from).collect();
            let value = if values.len() > 1 { Value::Array(values) } else { values.pop().unwrap_or_default() };
            ticket.custom_fields.insert(name.clone(), value);
        }
        self.set_subject(&mut ticket);
        self.set_status(&mut ticket);
        self.set_priority(&mut ticket);
        self.add_comments(&mut ticket);
        Ok(ticket)
    }

    fn time(&self, field: Field) -> Result<Option<Option<Time>>, BadRow> {
        let Some(text) = self.cells.filled(field) else { return Ok(self.cells.text(field).map(|_| None)) };
        let cause = match dates::parse(text).map(|written| self.calendar.time(written)) {
            Some(Some(time)) => return Ok(Some(Some(time))),
            Some(None) => "has its day and month in the other order",
            None => "is not a date; write it like 2025-08-20 09:38 or 20/Aug/25 9:38 AM",
        };
        Err(self.cells.bad(field, format!("{} {cause}", quoted(text))))
    }

    fn tags(&self) -> Result<Option<Vec<String>>, BadRow> {
        let names = self.cells.all(Field::Tags).flat_map(|cell| cell.split([',', ';', '|'])).map(str::trim);
        let tags = names.filter(|name| !name.is_empty()).map(|name| self.cells.within(Field::Tags, name, TAG_CHARS));
        let tags: Vec<String> = tags.take(MAX_TAGS + 1).collect::<Result<_, _>>()?;
        if tags.len() > MAX_TAGS {
            return Err(self.cells.bad(Field::Tags, format!("a ticket takes at most {MAX_TAGS} tags")));
        }
        Ok(self.cells.layout.has(Field::Tags).then_some(tags))
    }

    fn set_subject(&mut self, ticket: &mut TicketRecord) {
        let Some(whole) = self.cells.text(Field::Subject) else { return };
        let subject: String = whole.chars().take(SUBJECT_CHARS).collect();
        let was_cut = subject.len() < whole.len();
        if was_cut {
            self.warnings
                .push(format!("the subject was cut to {SUBJECT_CHARS} characters; \"Original subject\" has it all"));
        }
        keep_original(ticket, "Original subject", was_cut.then_some(whole));
        ticket.subject = Some(subject);
    }

    fn set_status(&mut self, ticket: &mut TicketRecord) {
        let category = self.cells.filled(Field::StatusCategory);
        let resolved = ticket.resolved_at.flatten().is_some();
        let Some(text) = self.cells.filled(Field::Status).or(category) else {
            ticket.status = resolved.then_some(Status::Resolved);
            return;
        };
        let status = vocabulary::status(text).unwrap_or_else(|| {
            let guess = vocabulary::guess_status(text, category.unwrap_or_default(), resolved);
            self.warnings.push(format!("guessed {guess} for the status {}, kept in \"Original status\"", quoted(text)));
            guess
        });
        keep_original(ticket, "Original status", reworded(text, status.as_str()));
        ticket.status = Some(status);
    }

    fn set_priority(&mut self, ticket: &mut TicketRecord) {
        let Some(text) = self.cells.filled(Field::Priority) else { return };
        let priority = vocabulary::priority(text).unwrap_or_else(|| {
            let guess = vocabulary::guess_priority(text);
            self.warnings
                .push(format!("guessed {guess} for the priority {}, kept in \"Original priority\"", quoted(text)));
            guess
        });
        keep_original(ticket, "Original priority", reworded(text, priority.as_str()));
        ticket.priority = Some(priority);
    }

    fn add_comments(&self, ticket: &mut TicketRecord) {
        let mut repeats: HashMap<u64, u32> = HashMap::new();
        for (field, public) in [(Field::Comment, false), (Field::PublicComment, true)] {
            for cell in self.cells.all(field) {
                // Comments have no ids. Known by author and clock time, they survive an edit or another --timezone.
                let dated = split_comment(cell).and_then(|(time, author, body)| {
                    let written = dates::parse(time)?;
                    let local = self.calendar.local(written)?.format("%F %R").to_string();
                    let identity = digest([field.as_str(), &local, author]);
                    Some((identity, self.calendar.time(written), self.people.author(author), body))
                });
                let (identity, at, author, body) = dated.unwrap_or_else(|| (digest([cell]), None, None, cell));
                let repeat = repeats.entry(identity).and_modify(|count| *count += 1).or_default();
                let customer = ticket.customer.as_ref().and_then(Option::as_ref);
                let by_customer = author.as_ref().zip(customer).is_some_and(|(author, customer)| author.is(customer));
                ticket.events.push(EventRecord {
                    key: Some(format!("{identity:x}-{repeat}")),
                    event_type: if by_customer { EventType::CustomerMessage } else { EventType::SupportNote },
                    author,
                    body: body.to_owned(),
                    public,
                    at,
                });
            }
        }
    }
}

fn reworded<'t>(text: &'t str, ours: &str) -> Option<&'t str> {
    (vocabulary::simplified(text) != vocabulary::simplified(ours)).then_some(text)
}

fn keep_original(ticket: &mut TicketRecord, name: &str, original: Option<&str>) {
    ticket.custom_fields.entry(name).or_insert(original.into());
}
