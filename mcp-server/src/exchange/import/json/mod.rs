//! Reads JSON exports. A [`Format`] recognises a ticket and converts it; the rest is the same for all.

mod beside;
mod comments;
mod freshdesk;
mod github;
mod home_made;
mod item;
mod jira;
mod joined;
mod own;
mod records;
mod scan;
mod shape;
mod values;
mod zendesk;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Read};

use anyhow::ensure;
use item::{Item, Unloaded};
use joined::Joined;
pub use joined::{Kind, Name};
use mcp_gate::values::error::quoted;
use records::{Record, records};
use serde_json::{Map, Value};
use shape::{Shape, shape};

use super::Options;
use super::input::Input;
use super::intake::Row;
use super::load::Former;
use super::record::{TicketRecord, Time};
use super::report::{BadRow, Mapped, Report};
use super::survey::{Content, Edition};

type Object = Map<String, Value>;

pub struct Format {
    name: &'static str,
    /// The default for `--source`.
    source: &'static str,
    recognises: fn(&Object) -> bool,
    /// Where the ticket's id is unique, if that is less than the whole source. Spelled like a source.
    scope: fn(&Object) -> Option<String>,
    /// Each field's keys, best first. A dot reaches into an object. Any other key is a custom field.
    fields: &'static [(&'static str, &'static [&'static str])],
    /// Keys that only repeat another or point into the source's API.
    dropped: fn(&str) -> bool,
    convert: fn(&mut Item<'_>) -> Result<TicketRecord, Unloaded>,
}

/// The first that recognises a record reads it.
const FORMATS: &[&Format] =
    &[&own::FORMAT, &github::FORMAT, &freshdesk::FORMAT, &zendesk::FORMAT, &jira::FROM_XML, &jira::FORMAT];

/// How many different keys the report's mapping lists.
const MAPPED_KEYS: usize = 1000;
const ISSUES_SAMPLED: usize = 1000;
const MEMBERS_SAMPLED: usize = 20;
const GROUPS_SAMPLED: usize = 1000;

/// Whose JSON a ticket is.
#[derive(Clone, Copy)]
pub enum Api {
    GitHub,
    Zendesk,
}

/// Reads one ticket from a live API as an import would, so that either finds what the other loaded.
/// Its comments, people, group and organization must be inside it, as objects.
pub fn convert(api: Api, ticket: &Value) -> Result<TicketRecord, String> {
    let format = match api {
        Api::GitHub => &github::FORMAT,
        Api::Zendesk => &zendesk::FORMAT,
    };
    let mapping = super::Mapping::default();
    let options = Options { source: None, timezone: chrono_tz::UTC, date_order: None, mapping, dry_run: false };
    let reader = Reader::new(&options);
    let mut item = Item::new(format, ticket.as_object().ok_or("it is not a JSON object")?, &reader);
    (format.convert)(&mut item).map_err(|unloaded| match unloaded {
        Unloaded::Skipped(what) => format!("it is {what}"),
        // The cause quotes the value, which may be a customer's text.
        Unloaded::Bad { field, .. } => format!("its {} cannot be read", quoted(&field)),
        Unloaded::Failed(error) => error.to_string(),
    })
}

pub fn is_json(input: &mut Input) -> io::Result<bool> {
    let start = input.start()?;
    let mut start = start.trim_ascii_start();
    while ["```", "//", "#"].iter().any(|mark| start.starts_with(mark.as_bytes())) {
        start = start.splitn(2, |byte| matches!(byte, b'\r' | b'\n')).nth(1).unwrap_or_default();
    }
    // A CSV file may start with a title such as "[Export]".
    let mut marks = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    Ok(matches!((marks.next(), marks.next()), (Some(b'{'), _) | (Some(b'['), Some(b'{' | b'[' | b']') | None)))
}

/// Surveys every JSON file of an import, and then reads their tickets.
pub struct Reader<'a> {
    options: &'a Options,
    joined: Joined,
    formats: BTreeSet<&'static str>,
    sources: BTreeSet<String>,
    keys: HashSet<String>,
    mapping: Vec<Mapped>,
    joined_by_file_name: bool,
    unplaced_comments: u64,
    /// The first few numbers of GitHub issues that name no repository. `None` if there is no such issue.
    pub unplaced_issues: Option<Vec<String>>,
    /// By a group's id: the time and id of its tickets that were updated longest ago.
    members: HashMap<String, BTreeSet<(Time, String)>>,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            joined: Joined::default(),
            formats: BTreeSet::new(),
            sources: BTreeSet::new(),
            keys: HashSet::new(),
            mapping: Vec::new(),
            joined_by_file_name: false,
            unplaced_comments: 0,
            unplaced_issues: None,
            members: HashMap::new(),
        }
    }

    /// `file` is the file's name, in lower case.
    pub fn survey(&mut self, input: &mut Input, file: &str, editions: &mut Vec<Edition>) -> anyhow::Result<Content> {
        let (mut to_load, mut to_join, mut unknown) = (false, false, None);
        for (position, record) in records(input.text()?).enumerate() {
            let Ok(record) = record? else {
                to_load = true;
                continue;
            };
            match shape(&record, file) {
                Shape::Ticket(format) => {
                    to_load = true;
                    editions.extend(self.survey_ticket(format, &record, position)?);
                    continue;
                }
                Shape::Unknown => {
                    unknown.get_or_insert_with(|| not_a_ticket(&record));
                    continue;
                }
                Shape::Comment => self.join_comment(&record.object, file)?,
                Shape::Audit => {
                    shape::comments_in(&record.object).try_for_each(|comment| self.join_comment(&comment, file))?;
                }
                Shape::Named(kind) => self.join(kind, &record.object)?,
                Shape::Unused => {}
            }
            to_join = true;
        }
        Ok(match unknown {
            Some(BadRow { line, cause, .. }) if !to_load && !to_join => Content::Other(format!("line {line}: {cause}")),
            None if !to_load && to_join => Content::ToJoin,
            _ => Content::Tickets { is_json: true },
        })
    }

    fn survey_ticket(
        &mut self,
        format: &'static Format,
        record: &Record,
        position: usize,
    ) -> io::Result<Option<Edition>> {
        let is_home_made = home_made::is_it(format, &record.object);
        self.formats.insert(if is_home_made { home_made::NAME } else { format.name });
        let jira_fields = record.object.get("fields").filter(|_| format.source == jira::FORMAT.source);
        let inner_keys = jira_fields.and_then(Value::as_object).into_iter().flat_map(Map::keys);
        let inner_keys = Vec::from_iter(inner_keys.map(|key| format!("fields.{key}")));
        for key in record.object.keys().chain(&inner_keys) {
            if self.keys.len() < MAPPED_KEYS && !self.keys.contains(key) && !(format.dropped)(key) {
                self.keys.insert(key.clone());
                let other = || home_made::field_of(format, &record.object, key).filter(|_| is_home_made);
                self.mapping.push(Mapped { column: key.clone(), field: format.field_of(key).or_else(other) });
            }
        }
        // A comment gives only its author's id. Their name may be on any ticket.
        for key in ["requester", "submitter", "assignee", "collaborator"] {
            let Some(value) = record.object.get(key) else { continue };
            for person in values::items(Some(value)).iter().chain([value]).filter_map(Value::as_object) {
                let id = values::first_id(person, &["id"]).filter(|_| !person.contains_key("login"));
                if let Some(id) = id.filter(|id| !self.joined.knows(Kind::User, id)) {
                    self.joined.add(Kind::User, &id, person)?;
                }
            }
        }
        jira_fields.map_or(Ok(()), |fields| jira::note_people(fields, &mut self.joined))?;
        for (key, kind) in
            [("group", Kind::Group), ("organization", Kind::Organization), ("company", Kind::Organization)]
        {
            let Some(named) = record.object.get(key).and_then(Value::as_object) else { continue };
            if let Some((id, name)) = values::first_id(named, &["id"]).zip(values::text(named, &["name"])) {
                self.join_unless_known(kind, &id, name)?;
            }
        }
        let source = self.source(format, &record.object);
        if source == github::FORMAT.source && self.options.source.is_none() {
            let numbers = self.unplaced_issues.get_or_insert_default();
            numbers.extend(values::first_id(&record.object, &["number"]).filter(|_| numbers.len() < ISSUES_SAMPLED));
        }
        let item = Item::new(format, &record.object, self);
        let [created_at, updated_at] =
            ["created_at", "updated_at"].map(|field| item.time(field).ok().flatten().flatten());
        let id = item.id().ok().flatten();
        let edition =
            id.as_ref().map(|id| Edition::new(&source, id, updated_at, record.bytes, position).created(created_at));
        if let Some((group, member)) = values::first_id(&record.object, &["group_id"]).zip(updated_at.zip(id))
            && (self.members.len() < GROUPS_SAMPLED || self.members.contains_key(&group))
        {
            let members = self.members.entry(group).or_default();
            members.insert(member);
            if members.len() > MEMBERS_SAMPLED {
                members.pop_last();
            }
        }
        self.sources.insert(source);
        Ok(edition)
    }

    /// Each group that has no name yet, with the time and id of a ticket in it.
    pub fn members_of_unnamed_groups(&self) -> Vec<(String, Time, String)> {
        let unnamed = self.members.iter().filter(|(group, _)| !self.joined.knows(Kind::Group, group));
        unnamed.flat_map(|(group, members)| members.iter().map(|(at, id)| (group.clone(), *at, id.clone()))).collect()
    }

    pub fn join(&mut self, kind: Kind, record: &Object) -> io::Result<()> {
        values::first_id(record, &["id"]).map_or(Ok(()), |id| self.joined.add(kind, &id, record))
    }

    /// For a name from a weaker source than a file of such records.
    pub fn join_unless_known(&mut self, kind: Kind, id: &str, name: &str) -> io::Result<()> {
        let record = Map::from_iter([("name".to_owned(), name.into())]);
        if self.joined.knows(kind, id) { Ok(()) } else { self.joined.add(kind, id, &record) }
    }

    /// The source whose tickets give teams, companies and fields by id, and the names that the files have for those.
    pub fn take_names(&mut self) -> Option<(&'a str, Vec<Name>)> {
        let format = [&zendesk::FORMAT, &freshdesk::FORMAT, &jira::FORMAT]
            .into_iter()
            .find(|format| self.formats.contains(format.name))?;
        Some((self.options.source.as_deref().unwrap_or(format.source), std::mem::take(&mut self.joined.names)))
    }

    /// Joins the other files to a ticket from CSV.
    pub fn complete(
        &self,
        line: u64,
        mut ticket: TicketRecord,
        warnings: &mut Vec<String>,
    ) -> io::Result<Result<TicketRecord, BadRow>> {
        // What finds a ticket without an id again must not depend on the files beside it.
        if self.joined.is_empty() || ticket.external_id.is_none() {
            return Ok(Ok(ticket));
        }
        let nothing = Object::new();
        let mut item = Item::new(&zendesk::FORMAT, &nothing, self);
        let completed = beside::complete(&mut item, &mut ticket);
        item.warnings.dedup();
        warnings.append(&mut item.warnings);
        match completed {
            Err(Unloaded::Failed(error)) => Err(error),
            Err(Unloaded::Bad { field, cause }) => Ok(Err(BadRow { line, column: Some(field), cause })),
            _ => Ok(Ok(ticket)),
        }
    }

    pub fn join_comment(&mut self, comment: &Object, file: &str) -> io::Result<()> {
        if let Some((scope, ticket)) = shape::ticket_of(comment) {
            return self.joined.add_comment(&scope, &ticket, comment);
        }
        let Some(ticket) = shape::ticket_in_name(file) else {
            self.unplaced_comments += 1;
            return Ok(());
        };
        self.joined_by_file_name = true;
        self.joined.add_comment("", ticket, comment)
    }

    pub fn finish_survey(&mut self) -> anyhow::Result<()> {
        ensure!(
            !self.formats.contains(zendesk::FORMAT.name) || !self.formats.contains(freshdesk::FORMAT.name),
            "these are tickets of both Zendesk and Freshdesk, whose user ids could be confused; import them apart"
        );
        Ok(self.joined.seal()?)
    }

    /// Each row comes with its line. `superseded` is [`super::survey::Page::superseded`].
    pub fn rows<'r>(
        &'r self,
        text: impl Read,
        file: &str,
        superseded: &[u32],
    ) -> impl Iterator<Item = anyhow::Result<(u64, Row<'r>)>> {
        records(text).enumerate().filter_map(move |(position, record)| {
            let record = match record {
                Ok(Ok(record)) => record,
                Ok(Err(bad)) => return Some(Ok((bad.line, Row::Bad(bad)))),
                Err(error) => return Some(Err(error.into())),
            };
            let row = match shape(&record, file) {
                Shape::Ticket(_) if superseded.binary_search(&(position as u32)).is_ok() => Ok(Row::Superseded),
                Shape::Ticket(format) => self.row(format, &record),
                Shape::Unknown => Ok(Row::Bad(not_a_ticket(&record))),
                _ => return None,
            };
            Some(row.map(|row| (record.line, row)))
        })
    }

    fn row(&self, format: &'static Format, record: &Record) -> anyhow::Result<Row<'_>> {
        let mut item = Item::new(format, &record.object, self);
        if record.had_nul {
            item.warnings.push("NUL replaced with U+FFFD, because PostgreSQL cannot store it".to_owned());
        }
        Ok(match (format.convert)(&mut item) {
            Ok(mut ticket) => {
                let mut former = Former::default();
                if home_made::is_it(format, &record.object) {
                    (former.source, former.ticket) = (Some(format.source), Some(Box::new(ticket.clone())));
                    home_made::complete(&mut item, &mut ticket);
                }
                let surveyed = || self.sources.get(&self.source(format, &record.object)).map(String::as_str);
                let source = self.only_source().or_else(surveyed);
                let source = source.ok_or_else(|| anyhow::anyhow!("the file changed while it was being read"))?;
                // Copies of one ticket never get this far, so a repeated id is another ticket.
                let content = ticket.created_at.map_or(0, |at| at.timestamp() as u64);
                item.warnings.dedup();
                Row::Ticket { source, ticket: Box::new(ticket), content, former, warnings: item.warnings }
            }
            Err(Unloaded::Skipped(what)) => Row::Skipped(what),
            Err(Unloaded::Bad { field, cause }) => Row::Bad(BadRow { line: record.line, column: Some(field), cause }),
            Err(Unloaded::Failed(error)) => return Err(error.into()),
        })
    }

    fn source(&self, format: &Format, ticket: &Object) -> String {
        const SOURCE_CHARS: usize = 100;
        let default = if home_made::is_it(format, ticket) { home_made::SOURCE } else { format.source };
        let source = self.options.source.as_deref().unwrap_or(default);
        let Some(scope) = (format.scope)(ticket) else { return source.to_owned() };
        let whole = format!("{source}.{scope}");
        if whole.chars().count() <= SOURCE_CHARS {
            return whole;
        }
        format!("{}-{:x}", whole.chars().take(SOURCE_CHARS - 17).collect::<String>(), super::digest([whole.as_str()]))
    }

    /// `--source` is taken as typed, unless scopes have to be kept apart under it.
    fn only_source(&self) -> Option<&'a str> {
        self.options.source.as_deref().filter(|_| self.sources.len() == 1)
    }

    pub fn describe(&self, report: &mut Report) {
        for format in &self.formats {
            report.add_format(format);
        }
        for source in &self.sources {
            report.add_source(self.only_source().unwrap_or(source));
        }
        report.add_mapping(self.mapping.clone());
    }

    /// What can only be said once every ticket has been read.
    pub fn conclude(&self, report: &mut Report) {
        if self.joined_by_file_name {
            report.note("comments that name no ticket went to the ticket whose id is in their file's name".to_owned());
        }
        if self.unplaced_comments > 0 {
            report.note(format!(
                "comments left out because they name no ticket: {}. Name each file after its ticket, as in comments/51.json",
                self.unplaced_comments
            ));
        }
        match self.joined.missing_tickets() {
            0 => {}
            count => report.note(format!("left out comments on tickets that were not imported; such tickets: {count}")),
        }
    }
}

impl Format {
    fn keys(&self, field: &str) -> &'static [&'static str] {
        self.fields.iter().find(|(name, _)| *name == field).map_or(&[], |(_, keys)| keys)
    }

    fn field_of(&self, key: &str) -> Option<&'static str> {
        self.fields.iter().find(|(_, keys)| keys.contains(&key)).map(|(field, _)| *field)
    }
}

fn not_a_ticket(record: &Record) -> BadRow {
    let keys = record.object.keys().take(30).map(|key| quoted(key)).collect::<Vec<_>>().join(", ");
    let cause = format!(
        "this is not a ticket in the JSON of Jira, Zendesk, Freshdesk, GitHub or tickets-mcp. Its keys are [{keys}]. \
         Other tickets load from CSV, with --mapping"
    );
    BadRow { line: record.line, column: None, cause }
}
