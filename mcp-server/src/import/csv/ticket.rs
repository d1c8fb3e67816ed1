//! Turns a row into a [`TicketRecord`].

use serde_json::Value;

use super::cells::{ASSIGNEE, CUSTOMER, Cells};
use super::formats::Field;
use super::mapping::Mapping;
use super::survey::Survey;
use crate::import::dates::Calendar;
use crate::import::record::{Person, TicketRecord, Time};
use crate::import::report::{BadRow, quoted};
use crate::import::vocabulary;
use crate::types::Status;

const SUBJECT_CHARS: usize = 500;
const TAG_CHARS: usize = 100;
const MAX_TAGS: usize = 1000;

pub struct Converter<'a> {
    pub cells: Cells<'a>,
    pub calendar: Calendar,
    pub mapping: &'a Mapping,
    pub survey: &'a Survey,
    pub warnings: &'a mut Vec<String>,
}

impl Converter<'_> {
    pub fn ticket(mut self) -> Result<TicketRecord, BadRow> {
        let cells = self.cells;
        cells.check_shape()?;
        let needs_subject = !cells.layout.format.subject_may_be_empty || !cells.layout.has(Field::ExternalId);
        for (field, needed) in [(Field::ExternalId, true), (Field::Subject, needs_subject)] {
            if needed && cells.text(field) == Some("") {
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
            links: self.survey.targets.links(cells)?,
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
        self.set_details(&mut ticket);
        self.add_comments(&mut ticket);
        self.add_work_logs(&mut ticket);
        Ok(ticket)
    }

    fn time(&self, field: Field) -> Result<Option<Option<Time>>, BadRow> {
        let Some(text) = self.cells.filled(field) else { return Ok(self.cells.text(field).map(|_| None)) };
        let cause = match self.mapping.dates.parse(text).map(|written| self.calendar.time(written)) {
            Some(Some(time)) => return Ok(Some(Some(time))),
            Some(None) => "has its day and month in the other order",
            None => "is not a date; write it like 2025-08-20 09:38 or 20/Aug/25 9:38 AM, or describe it with --mapping",
        };
        Err(self.cells.bad(field, format!("{} {cause}", quoted(text))))
    }

    fn tags(&self) -> Result<Option<Vec<String>>, BadRow> {
        let tags = self.cells.listed(Field::Tags).map(|name| self.cells.within(Field::Tags, name, TAG_CHARS));
        let tags: Vec<String> = tags.take(MAX_TAGS + 1).collect::<Result<_, _>>()?;
        if tags.len() > MAX_TAGS {
            return Err(self.cells.bad(Field::Tags, format!("a ticket takes at most {MAX_TAGS} tags")));
        }
        Ok(self.cells.layout.has(Field::Tags).then_some(tags))
    }

    fn set_subject(&mut self, ticket: &mut TicketRecord) {
        let Some(whole) = self.cells.filled(Field::Subject) else { return };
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
        let status = self.mapping.statuses.get(text).or_else(|| vocabulary::status(text)).unwrap_or_else(|| {
            let mapped = category.and_then(|category| self.mapping.statuses.get(category));
            let guess =
                mapped.unwrap_or_else(|| vocabulary::guess_status(text, category.unwrap_or_default(), resolved));
            self.warnings.push(format!("guessed {guess} for the status {}, kept in \"Original status\"", quoted(text)));
            guess
        });
        keep_original(ticket, "Original status", reworded(text, status.as_str()));
        ticket.status = Some(status);
    }

    fn set_priority(&mut self, ticket: &mut TicketRecord) {
        let Some(text) = self.cells.filled(Field::Priority) else { return };
        let priority = self.mapping.priorities.get(text).or_else(|| vocabulary::priority(text)).unwrap_or_else(|| {
            let guess = vocabulary::guess_priority(text);
            self.warnings
                .push(format!("guessed {guess} for the priority {}, kept in \"Original priority\"", quoted(text)));
            guess
        });
        keep_original(ticket, "Original priority", reworded(text, priority.as_str()));
        ticket.priority = Some(priority);
    }

    fn set_details(&self, ticket: &mut TicketRecord) {
        let ticket_type = self.cells.text(Field::Type).map(|text| ("type", vocabulary::ticket_type(text)));
        let channel = self.cells.text(Field::Channel).map(|text| ("channel", vocabulary::channel(text)));
        for (name, value) in ticket_type.into_iter().chain(channel) {
            ticket.details.insert(name.to_owned(), value.into());
        }
    }
}

fn reworded<'t>(text: &'t str, ours: &str) -> Option<&'t str> {
    (!text.eq_ignore_ascii_case(ours) && vocabulary::simplified(text) != vocabulary::simplified(ours)).then_some(text)
}

fn keep_original(ticket: &mut TicketRecord, name: &str, original: Option<&str>) {
    ticket.custom_fields.entry(name).or_insert(original.into());
}
