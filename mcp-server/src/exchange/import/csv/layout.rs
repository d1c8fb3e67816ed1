//! Finds a CSV file's separator and header, and what each column holds.

use std::collections::{BTreeMap, HashSet};

use anyhow::{bail, ensure};
use mcp_gate::values::error::quoted;

use super::formats::{Field, Format, JIRA, PLAIN, Reading, TIMES, Table, jira_link};
use super::guess::TOPICS;
use super::headers::{Headers, MAX_COLUMNS};
use super::mapping::{Mapping, Target};
use super::rows::{Row, Rows};
use super::spellings::{COMMON, STORY_POINTS};
use super::unknown;
use crate::exchange::import::input::Input;
use crate::exchange::import::report::Mapped;
use crate::exchange::import::vocabulary::{simplified, words};

const SEPARATORS: &[u8] = b",;\t|";
const ROWS_SEARCHED: usize = 20;
const HEADER_BYTES: usize = 1000;

pub struct Layout {
    /// Whose headers and habits the file is read by.
    pub format: &'static Format,
    /// Whose export it is: the same, or plain CSV if it only resembles one.
    pub helpdesk: &'static Format,
    pub reading: Reading,
    pub separator: u8,
    pub header: Row,
    /// The columns of each of [`Field::ALL`].
    fields: Vec<Vec<usize>>,
    /// Every other column, under its custom field's name.
    pub custom: BTreeMap<String, Vec<usize>>,
    /// What stands for no value.
    pub empty: Vec<String>,
    /// Our own export, which put an apostrophe before every cell that looks like a formula.
    pub is_our_own: bool,
    pub is_sheet: bool,
    /// Columns that release 0.1.0 took for custom fields. They may hold anything, and a row still loads.
    pub lenient: HashSet<usize>,
    /// Neighbours such as `Created date` and `Created time`, by the column of the date.
    pub split_times: Vec<usize>,
    /// What was guessed, or could not be.
    pub notes: Vec<String>,
    /// What that release made of the same header.
    pub released: Option<Box<Layout>>,
    ignored: Vec<usize>,
    /// Headers that the mapping names and this row lacks.
    missing: Vec<String>,
    /// How many rows near the top are as wide as this one.
    rows_alike: usize,
}

impl Layout {
    pub fn find(input: &mut Input, mapping: &Mapping, source: Option<&str>) -> anyhow::Result<Self> {
        let Self { mut header, separator, .. } = Self::likeliest(input, mapping, source)?;
        for _ in header.cells.len()..input.sheet_width.unwrap_or(0) {
            header.cells.push_field("");
        }
        let released = Self::of(header.clone(), separator, mapping, source, Reading::Released);
        let mut layout = Self::of(header, separator, mapping, source, Reading::Current);
        layout.is_sheet = input.sheet_width.is_some();
        layout.guess(mapping);
        if !layout.has(Field::Subject) {
            layout.notes.push("no column is the subject. If one has it, name it as subject with --mapping".to_owned());
        }
        let was_read = released.check(mapping).is_ok();
        if !was_read {
            layout.check(mapping)?;
        }
        let mapped = layout.mapped_by_hand(mapping);
        layout.lenient = released.custom.values().flatten().copied().filter(|index| !mapped.contains(index)).collect();
        let columns = TIMES.iter().flat_map(|field| layout.columns(*field));
        let dates = columns.flat_map(|index| [index.saturating_sub(1), *index]);
        layout.split_times = dates.filter(|date| layout.is_split_at(*date)).collect();
        if was_read {
            // Its custom fields stay, also where a column now fills a field of ours.
            let kept: HashSet<usize> = released.custom.values().flatten().copied().collect();
            layout.custom.retain(|_, columns| !columns.iter().any(|index| kept.contains(index)));
            layout.custom.extend(released.custom.clone());
        }
        layout.released = Some(Box::new(released));
        Ok(layout)
    }

    /// The header is the row near the top that names the most fields, whichever separator that takes.
    pub fn likeliest(input: &mut Input, mapping: &Mapping, source: Option<&str>) -> anyhow::Result<Self> {
        let mut best: Option<Self> = None;
        let mut failure = None;
        for &separator in if input.sheet_width.is_some() { &SEPARATORS[..1] } else { SEPARATORS } {
            let mut rows = Rows::new(input, separator, false)?;
            let next_row = || rows.next_row().unwrap_or_else(|error| failure.replace(error).and(None));
            let mut widths = Vec::new();
            let mut best_here: Option<Self> = None;
            for row in std::iter::from_fn(next_row).take(ROWS_SEARCHED) {
                widths.push(row.cells.len());
                let layout = Self::of(row, separator, mapping, source, Reading::Current);
                best_here = best_here.filter(|best| best.rank(mapping) >= layout.rank(mapping)).or(Some(layout));
            }
            let Some(mut layout) = best_here else { continue };
            layout.rows_alike =
                widths.iter().filter(|width| **width > 1 && **width == layout.header.cells.len()).count();
            best = best.filter(|best| best.rank(mapping) >= layout.rank(mapping)).or(Some(layout));
        }
        match (best, failure) {
            (Some(layout), failure) if failure.is_none() || layout.names_tickets() => Ok(layout),
            (_, Some(failure)) => Err(failure),
            _ => bail!("the file is empty"),
        }
    }

    /// A row that names no field may still be the header of an unknown file: then the first full row is.
    fn rank(&self, mapping: &Mapping) -> (usize, usize, usize, usize) {
        let mapped = mapping.columns.len() - self.missing.len();
        let filled = self.header.cells.iter().filter(|name| !name.trim().is_empty()).count();
        let width = if filled * 3 >= self.header.cells.len() * 2 { self.header.cells.len() } else { filled };
        if self.names_tickets() {
            (mapped, self.field_count(), self.rows_alike, 0)
        } else {
            (mapped, 0, self.rows_alike, width)
        }
    }

    fn field_count(&self) -> usize {
        self.fields.iter().filter(|columns| !columns.is_empty()).count()
    }

    pub fn names_tickets(&self) -> bool {
        self.has(Field::Subject) || self.has(Field::ExternalId)
    }

    fn check(&self, mapping: &Mapping) -> anyhow::Result<()> {
        let Row { line, cells, unclosed } = &self.header;
        ensure!(cells.len() <= MAX_COLUMNS, "line {line} has {} columns; the limit is {MAX_COLUMNS}", cells.len());
        if *unclosed || cells.iter().any(|name| name.len() > HEADER_BYTES || name.contains('\0')) {
            bail!("line {line} has a header with an unclosed quote, a NUL character or over {HEADER_BYTES} bytes");
        }
        if !self.missing.is_empty() {
            let missing = self.missing.iter().take(10).map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
            bail!("the mapping names columns that the file lacks: {missing}. {}", unknown::headers_found(self));
        }
        if mapping.columns.is_empty() {
            // Most languages have ID and Status. Loading only those would make tickets without a subject.
            let is_foreign =
                self.helpdesk.name == PLAIN.name && !self.has(Field::Subject) && self.custom.len() > self.field_count();
            ensure!(self.names_tickets() && !is_foreign, unknown::explain(self));
        }
        ensure!(self.names_tickets(), "no column is the subject or the external_id. Name one in the mapping's columns");
        Ok(())
    }

    fn of(header: Row, separator: u8, mapping: &Mapping, source: Option<&str>, reading: Reading) -> Self {
        let headers = Headers::of(&header);
        let is_known = reading == Reading::Released || headers.has_known_name();
        let format = if is_known { headers.format(source, reading) } else { &PLAIN };
        let is_export = reading == Reading::Released || (is_known && headers.is_export_of(format, source));
        let helpdesk = if is_export { format } else { &PLAIN };
        let mut fields = vec![Vec::new(); Field::ALL.len()];
        let (mut ignored, mut missing) = (Vec::new(), Vec::new());
        let (mut taken, mut also_custom) = (HashSet::new(), HashSet::new());

        for (name, target) in &mapping.columns {
            let columns = headers.meant_by(name);
            if columns.is_empty() {
                missing.push(name.clone());
            }
            taken.extend(columns.iter().copied());
            match target {
                Target::Field(field) => fields[*field as usize].extend(columns),
                Target::Ignore => ignored.extend(columns),
                Target::Custom => {}
            }
        }
        for (field, names) in tables(format, helpdesk, reading).into_iter().filter(|_| is_known).flatten() {
            let columns = &mut fields[*field as usize];
            for name in *names {
                if columns.is_empty() || field.repeats() {
                    columns.extend(headers.called(name).filter(|index| taken.insert(*index)));
                }
            }
        }
        let is_jira = reading == Reading::Current && helpdesk.name == JIRA.name;
        for (index, name) in headers.names().filter(|(index, _)| !taken.contains(index)) {
            if let Some((field, says_it_all)) = jira_link(name, reading) {
                fields[field as usize].push(index);
                also_custom.extend((!says_it_all).then_some(index));
            } else if let Some(field) = reading.custom_field(name).filter(|_| is_jira).and_then(jira_software_field) {
                fields[field as usize].push(index);
            }
        }

        let mut used: HashSet<usize> = ignored.iter().copied().collect();
        for (field, columns) in Field::ALL.iter().zip(&mut fields) {
            columns.sort_unstable();
            columns.dedup();
            columns.truncate(if field.repeats() { MAX_COLUMNS } else { 1 });
            used.extend(columns.iter().filter(|index| !field.is_also_custom() && !also_custom.contains(index)));
        }
        let mut custom: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, name) in headers.names().filter(|(index, _)| !used.contains(index)) {
            let name = match reading.custom_field(name).unwrap_or(name) {
                "" => format!("Column {}", index + 1),
                name => name.to_owned(),
            };
            custom.entry(name).or_default().push(index);
        }
        let empty = format.empty.iter().map(|text| (*text).to_owned()).chain(mapping.empty.iter().cloned()).collect();
        let is_our_own = headers.like("external_id") == [0] && headers.like("ticket_id") == [1];
        Self {
            format,
            helpdesk,
            reading,
            separator,
            header,
            fields,
            custom,
            empty,
            is_our_own,
            is_sheet: false,
            ignored,
            missing,
            lenient: HashSet::new(),
            split_times: Vec::new(),
            notes: Vec::new(),
            released: None,
            rows_alike: 0,
        }
    }

    fn mapped_by_hand(&self, mapping: &Mapping) -> HashSet<usize> {
        let headers = Headers::of(&self.header);
        mapping.columns.iter().flat_map(|(name, _)| headers.meant_by(name)).collect()
    }

    /// Takes the one header that speaks of a field that has no column yet.
    fn guess(&mut self, mapping: &Mapping) {
        let mut taken = self.mapped_by_hand(mapping);
        let place = self.state_in_address().filter(|index| !taken.contains(index));
        taken.extend(self.fields.iter().flatten());
        for topic in &TOPICS {
            let is_settled = match topic.field {
                Field::Status => (self.has(Field::Status) && place.is_none()) || self.has(Field::StatusCategory),
                // A known export's closing time is in its table.
                Field::ClosedAt => {
                    self.has(Field::ClosedAt) || self.has(Field::ResolvedAt) || self.helpdesk.name != PLAIN.name
                }
                field => self.has(field),
            };
            if is_settled {
                continue;
            }
            let columns = self.custom.values().flatten().copied().filter(|index| !taken.contains(index));
            let mut columns: Vec<usize> = columns.filter(|index| topic.is_in(self.header.cell(*index))).collect();
            if columns.is_empty() {
                let is_vague = |index: &usize| topic.vague.contains(&simplified(self.header.cell(*index)).as_str());
                columns.extend(
                    self.custom.values().flatten().copied().filter(is_vague).filter(|index| !taken.contains(index)),
                );
            }
            columns.sort_unstable();
            let headers = Vec::from_iter(columns.iter().take(10).map(|index| quoted(self.header.cell(*index))));
            let (what, headers, field) = (topic.what, headers.join(", "), topic.field);
            match columns[..] {
                [] => {}
                [index] => {
                    if let Some(place) = place.filter(|_| field == Field::Status) {
                        self.make_custom(field, place);
                    }
                    self.fields[field as usize].push(index);
                    taken.insert(index);
                    self.notes.push(format!("took the column {headers} for the {what}; if it is not, use --mapping"));
                }
                _ => {
                    self.notes.push(format!("any of {headers} could be the {what}; name one as {field} with --mapping"))
                }
            }
        }
    }

    /// The status column, if it is a `State` that stands next to a part of an address.
    fn state_in_address(&self) -> Option<usize> {
        const PARTS: &[&str] = &["city", "town", "county", "country", "zip", "zipcode", "postal", "postcode"];
        let index = *self.columns(Field::Status).first()?;
        let mut beside = [index.saturating_sub(1), index + 1].into_iter().flat_map(|other| self.words_of(other));
        (self.words_of(index).eq(["state"]) && beside.any(|word| PARTS.contains(&word.as_str()))).then_some(index)
    }

    fn is_split_at(&self, date: usize) -> bool {
        let as_time = self.words_of(date).map(|word| if word == "date" { "time".to_owned() } else { word });
        self.lenient.contains(&date)
            && self.words_of(date).any(|word| word == "date")
            && as_time.eq(self.words_of(date + 1))
    }

    fn make_custom(&mut self, field: Field, index: usize) {
        self.fields[field as usize].retain(|column| *column != index);
        if !self.custom.values().flatten().any(|column| *column == index) {
            self.custom.entry(self.header.cell(index).to_owned()).or_default().push(index);
        }
    }

    /// For a column whose header promised times.
    pub fn give_up(&mut self, field: Field, index: usize) {
        self.make_custom(field, index);
        let header = self.header.cell(index);
        self.notes.retain(|note| !note.starts_with(&format!("took the column {}", quoted(header))));
        let way_out = format!("if it is {field}, describe its dates with --mapping");
        self.notes
            .push(format!("{} holds no dates that can be read, so it is a custom field; {way_out}", quoted(header)));
    }

    /// The words of a column's header, in lower case.
    pub fn words_of(&self, index: usize) -> impl Iterator<Item = String> {
        words(self.header.cell(index)).map(simplified)
    }

    /// Whether a row may get another source or key than it did under `released`.
    pub fn identifies_otherwise(&self, released: &Self) -> bool {
        self.helpdesk.source != released.helpdesk.source
            || self.columns(Field::ExternalId) != released.columns(Field::ExternalId)
            || (!self.has(Field::ExternalId) && (self.fields != released.fields || self.format.name != PLAIN.name))
    }

    pub fn has(&self, field: Field) -> bool {
        !self.columns(field).is_empty()
    }

    pub fn columns(&self, field: Field) -> &[usize] {
        &self.fields[field as usize]
    }

    /// Where each header goes, in the file's order.
    pub fn mapping(&self) -> Vec<Mapped> {
        let fields = Field::ALL.iter().filter(|field| !field.is_only_a_hint());
        let fields = fields.flat_map(|field| self.columns(*field).iter().map(|index| (*index, Some(field.as_str()))));
        let ignored = self.ignored.iter().map(|index| (*index, Some("ignore")));
        let in_order: BTreeMap<_, _> =
            self.custom.values().flatten().map(|index| (*index, None)).chain(fields).chain(ignored).collect();
        let mut seen = HashSet::new();
        let named = in_order.into_iter().map(|(index, field)| (self.header.cell(index), field));
        named
            .filter(|entry| seen.insert(*entry))
            .map(|(name, field)| Mapped { column: name.to_owned(), field })
            .collect()
    }
}

/// The tables that a file's headers are looked up in, best first.
fn tables(format: &'static Format, helpdesk: &Format, reading: Reading) -> Vec<Table> {
    let released = || Reading::Released.formats().iter().map(|format| format.headers);
    // People add columns by hand: our field names to an export, and any helpdesk's to a sheet of their own.
    let others = released().take(if format.name == PLAIN.name { usize::MAX } else { 1 });
    let is_plain = helpdesk.name == PLAIN.name;
    match reading {
        Reading::Released => [format.headers].into_iter().chain(others).collect(),
        Reading::Current if is_plain => {
            [format.headers].into_iter().chain(others).chain(released()).chain([COMMON]).collect()
        }
        Reading::Current if !format.is_released() => {
            [format.more_headers].into_iter().chain(released()).chain([COMMON]).collect()
        }
        Reading::Current => vec![format.headers, format.more_headers, PLAIN.headers, COMMON],
    }
}

/// Jira exports these two as custom fields.
fn jira_software_field(name: &str) -> Option<Field> {
    let name = simplified(name);
    let is_points = STORY_POINTS.iter().any(|points| simplified(points) == name);
    is_points.then_some(Field::StoryPoints).or((name == "sprint").then_some(Field::Sprint))
}
