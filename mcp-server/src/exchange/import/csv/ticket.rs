//! Turns a row into a [`TicketRecord`].

use mcp_gate::values::error::quoted;
use serde_json::Value;

use super::cells::{ASSIGNEE, CUSTOMER, Cells};
use super::formats::{Field, Reading};
use super::mapping::Mapping;
use super::survey::Survey;
use crate::exchange::import::dates::Calendar;
use crate::exchange::import::fields::{self, MAX_TAGS, TAG_CHARS};
use crate::exchange::import::planning::{self, Planning};
use crate::exchange::import::record::{Person, TicketRecord, Time};
use crate::exchange::import::report::BadRow;
use crate::exchange::import::{jira, vocabulary};
use crate::types::Status;

/// What Freshdesk, Jira and a plain file call the time of the first response.
const FIRST_RESPONSE: &[&str] = &["Initial response time", "[CHART] Date of First Response", "first_responded_at"];

pub struct Converter<'a> {
    pub cells: Cells<'a>,
    pub calendar: Calendar,
    pub mapping: &'a Mapping,
    pub survey: &'a Survey,
    pub warnings: &'a mut Vec<String>,
}

impl<'a> Converter<'a> {
    pub fn ticket(&mut self) -> Result<TicketRecord, BadRow> {
        let cells = self.cells;
        cells.check_shape()?;
        // A ticket that came by e-mail or phone may have no subject. A line such as "Total" under the table is none.
        let is_remark = |id: &str| {
            let is_words = id.contains(' ') || !id.contains(|c: char| c.is_ascii_digit());
            is_words && cells.row.cells.as_slice().trim() == id
        };
        let needs_subject = cells.text(Field::ExternalId).is_none_or(is_remark);
        for (field, needed) in [(Field::ExternalId, true), (Field::Subject, needs_subject)] {
            if needed && cells.text(field) == Some("") {
                let formula = ". If it is a formula, open the workbook and save it again, so that it has a value";
                let hint = if cells.layout.is_sheet { formula } else { "" };
                return Err(cells.bad(field, format!("it is empty, and every ticket needs one{hint}")));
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
        self.set_wording(&mut ticket);
        self.set_details(&mut ticket);
        self.planning().add_to(&mut ticket, self.warnings);
        self.add_comments(&mut ticket);
        self.add_work_logs(&mut ticket);
        if cells.layout.reading == Reading::Current {
            jira::name_mentions(&mut ticket, |account| self.survey.people.name_of(account).map(str::to_owned));
        }
        Ok(ticket)
    }

    fn time(&self, field: Field) -> Result<Option<Option<Time>>, BadRow> {
        self.cells.layout.columns(field).first().map(|index| self.time_in(*index)).transpose()
    }

    fn time_in(&self, index: usize) -> Result<Option<Time>, BadRow> {
        let Some(text) = self.cells.time_text(index) else { return Ok(None) };
        let layout = self.cells.layout;
        let header = if layout.lenient.contains(&index) { layout.header.cell(index) } else { "" };
        let cause = match self.mapping.dates.parse(&text).map(|written| self.calendar.time(written.under(header))) {
            Some(Some(time)) => return Ok(Some(time)),
            Some(None) => "has its day and month in the other order",
            None => "is not a date; write it like 2025-08-20 09:38 or 20/Aug/25 9:38 AM, or describe it with --mapping",
        };
        Err(self.cells.bad_column(Some(index), format!("{} {cause}", quoted(&text))))
    }

    /// These columns stay custom fields too, so a cell that is no date costs nothing.
    fn any_time(&self, field: Field) -> Option<Time> {
        self.cells.layout.columns(field).iter().find_map(|index| self.time_in(*index).ok()?)
    }

    fn tags(&self) -> Result<Option<Vec<String>>, BadRow> {
        let tags = self.cells.listed(Field::Tags).map(|name| self.cells.within(Field::Tags, name, TAG_CHARS));
        let most = if self.cells.layout.is_our_own { usize::MAX } else { MAX_TAGS };
        let tags: Vec<String> = tags.take(most.saturating_add(1)).collect::<Result<_, _>>()?;
        if tags.len() > most {
            return Err(self.cells.bad(Field::Tags, format!("a ticket takes at most {MAX_TAGS} tags")));
        }
        Ok(self.cells.layout.has(Field::Tags).then_some(tags))
    }

    fn set_wording(&mut self, ticket: &mut TicketRecord) {
        let (cells, mapping) = (self.cells, self.mapping);
        if let Some(subject) = cells.filled(Field::Subject) {
            fields::set_subject(ticket, subject, self.warnings);
        }
        let (status, category) = (cells.filled(Field::Status), cells.filled(Field::StatusCategory));
        // A closing time says that a ticket of an unknown status is done, though Redmine keeps it on one that is
        // reopened. The time of the last move says nothing.
        let stated = ticket.resolved_at;
        let ended = stated.flatten().or_else(|| self.any_time(Field::ClosedAt));
        let is_reopened = status.and_then(vocabulary::usual_status).is_some_and(|status| !status.is_done());
        ticket.resolved_at = if is_reopened { stated } else { Some(ended) };
        let helpdesk = cells.layout.helpdesk;
        let mapped = |word: &str| {
            mapping.statuses.get(word).or_else(|| vocabulary::status(vocabulary::decoded(helpdesk.status_codes, word)?))
        };
        fields::set_status(ticket, status, category, mapped, self.warnings);
        let is_done = ticket.status.is_some_and(Status::is_done);
        let ended = is_done.then(|| ended.or_else(|| self.any_time(Field::StatusChangedAt))).flatten();
        ticket.resolved_at = ended.map(Some).or(stated);
        if let Some(priority) = cells.filled(Field::Priority) {
            let coded = || vocabulary::priority(vocabulary::decoded(helpdesk.priority_codes, priority)?);
            fields::set_priority(ticket, priority, mapping.priorities.get(priority).or_else(coded), self.warnings);
        }
    }

    fn planning(&self) -> Planning<'a> {
        let (cells, layout) = (self.cells, self.cells.layout);
        let estimate = |field| {
            let index = *layout.columns(field).first()?;
            let unit = layout.words_of(index).find_map(|word| planning::unit(&word));
            Some((cells.cell(index), unit.or(layout.helpdesk.estimate_unit)))
        };
        Planning {
            project_key: cells.text(Field::ProjectKey),
            project_name: cells.text(Field::Project),
            // A ticket that was carried over lists each sprint that it has been in.
            sprint: cells.all(Field::Sprint).last().or(cells.text(Field::Sprint)),
            story_points: cells.all(Field::StoryPoints).next().or(cells.text(Field::StoryPoints)),
            estimates: [Field::OriginalEstimate, Field::RemainingEstimate].map(estimate),
            environment: cells.text(Field::Environment),
        }
    }

    fn set_details(&self, ticket: &mut TicketRecord) {
        let ticket_type = self.cells.text(Field::Type).map(|text| ("type", vocabulary::ticket_type(text)));
        let channel = self.cells.text(Field::Channel).map(|text| ("channel", vocabulary::channel(text)));
        for (name, value) in ticket_type.into_iter().chain(channel) {
            ticket.details.insert(name.to_owned(), value.into());
        }
        // These stay custom fields too, so one that is no date costs nothing.
        let written = FIRST_RESPONSE.iter().find_map(|name| ticket.custom_fields.get(*name)?.as_str());
        if let Some(time) = written.and_then(|text| self.calendar.time(self.mapping.dates.parse(text)?)) {
            ticket.details.insert("first_responded_at".to_owned(), time.to_rfc3339().into());
        }
    }
}
