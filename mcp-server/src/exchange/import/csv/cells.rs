//! One row's cells, read by field and checked.

use std::borrow::Cow;

use mcp_gate::values::error::quoted;

use super::formats::Field;
use super::layout::Layout;
use super::rows::{ROW_BYTES, Row};
use crate::exchange::import::record::Person;
use crate::exchange::import::report::BadRow;
use crate::spreadsheet::inert;

pub use crate::exchange::import::fields::{NAME_CHARS, as_email};

/// The name, address and account columns of one person.
pub struct PersonFields(Field, Option<Field>, Field);

pub const CUSTOMER: PersonFields =
    PersonFields(Field::CustomerName, Some(Field::CustomerEmail), Field::CustomerAccount);
pub const ASSIGNEE: PersonFields =
    PersonFields(Field::AssigneeName, Some(Field::AssigneeEmail), Field::AssigneeAccount);
pub const CREATOR: PersonFields = PersonFields(Field::CreatorName, None, Field::CreatorAccount);

#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub layout: &'a Layout,
    pub row: &'a Row,
}

impl<'a> Cells<'a> {
    pub fn check_shape(self) -> Result<(), BadRow> {
        let (cells, columns) = (&self.row.cells, self.layout.header.cells.len());
        let (column, cause) = if self.row.unclosed {
            (Some(cells.len() - 1), "a quote is never closed, so the rest of the file fell into this cell".to_owned())
        } else if cells.as_slice().len() > ROW_BYTES && !self.layout.is_our_own {
            let longest = (0..cells.len()).max_by_key(|index| cells[*index].len());
            (longest, format!("the row is over the limit of {} MiB", ROW_BYTES >> 20))
        } else if cells.iter().skip(columns).any(|cell| !cell.trim().is_empty()) {
            let found = cells.len();
            (
                None,
                format!(
                    "{found} cells under {columns} headers; clear the stray one, or put quotes around a cell that holds the separator"
                ),
            )
        } else {
            return Ok(());
        };
        Err(self.bad_column(column, cause))
    }

    pub fn bad(self, field: Field, cause: String) -> BadRow {
        self.bad_column(self.layout.columns(field).first().copied(), cause)
    }

    pub fn bad_column(self, index: Option<usize>, cause: String) -> BadRow {
        let column = index.and_then(|index| self.layout.header.cells.get(index)).map(|name| name.trim().to_owned());
        BadRow { line: self.row.line, column, cause }
    }

    pub fn cell(self, index: usize) -> &'a str {
        let text = self.row.cell(index);
        let unguarded = text.strip_prefix('\'').filter(|rest| self.layout.is_our_own && inert(rest) != *rest);
        let text = unguarded.map_or(text, str::trim);
        if self.layout.empty.iter().any(|empty| empty.eq_ignore_ascii_case(text)) { "" } else { text }
    }

    /// `None` if the file has no such column.
    pub fn text(self, field: Field) -> Option<&'a str> {
        self.layout.columns(field).first().map(|index| self.cell(*index))
    }

    pub fn filled(self, field: Field) -> Option<&'a str> {
        self.text(field).filter(|text| !text.is_empty())
    }

    pub fn is_lenient(self, field: Field) -> bool {
        self.layout.columns(field).first().is_some_and(|index| self.layout.lenient.contains(index))
    }

    /// A time's cell, unless it is empty or, in a lenient column, a word such as `NULL` or `No`.
    pub fn time_text(self, index: usize) -> Option<Cow<'a, str>> {
        if let Some(split) = self.layout.split_times.iter().find(|date| (**date..=**date + 1).contains(&index)) {
            let (date, clock) = (self.cell(*split), self.cell(split + 1));
            let is_day = date.contains(|c: char| c.is_ascii_digit()) && !date.contains(':');
            if is_day && matches!(clock.find(':'), Some(1 | 2)) {
                return Some(format!("{date} {clock}").into());
            } else if is_day && clock.is_empty() {
                return Some(date.into());
            }
        }
        let text = self.cell(index);
        let is_word = || self.layout.lenient.contains(&index) && !text.contains(|c: char| c.is_ascii_digit());
        (!text.is_empty() && !is_word()).then_some(text.into())
    }

    pub fn all(self, field: Field) -> impl Iterator<Item = &'a str> {
        self.filled_in(self.layout.columns(field))
    }

    /// The items of cells that each hold a list.
    pub fn listed(self, field: Field) -> impl Iterator<Item = &'a str> {
        const SEPARATORS: [char; 3] = [',', ';', '|'];
        let items = self.all(field).flat_map(move |cell| {
            let by_spaces = self.layout.format.spaces_separate_tags && !cell.contains(SEPARATORS);
            cell.split(move |letter| SEPARATORS.contains(&letter) || (by_spaces && letter == ' '))
        });
        items.map(str::trim).filter(|item| !item.is_empty())
    }

    pub fn filled_in(self, columns: &'a [usize]) -> impl Iterator<Item = &'a str> {
        columns.iter().map(move |index| self.cell(*index)).filter(|text| !text.is_empty())
    }

    pub fn within(self, field: Field, text: &str, limit: usize) -> Result<String, BadRow> {
        if text.len() > limit && text.chars().count() > limit {
            return Err(self.bad(field, format!("{} is over the limit of {limit} characters", quoted(text))));
        }
        Ok(text.to_owned())
    }

    pub fn name(self, field: Field) -> Result<Option<Option<String>>, BadRow> {
        let name = self.filled(field).map(|name| self.within(field, name, NAME_CHARS)).transpose()?;
        Ok(self.layout.has(field).then_some(name))
    }

    pub fn id(self, field: Field) -> Result<Option<String>, BadRow> {
        self.filled(field).map(|id| self.as_id(field, id)).transpose()
    }

    pub fn as_id(self, field: Field, id: &str) -> Result<String, BadRow> {
        if is_rounded(id) && !self.layout.is_our_own {
            let cause = "was rounded by a spreadsheet, and its digits are lost. Import the file as it was exported";
            return Err(self.bad(field, format!("{} {cause}", quoted(id))));
        }
        if is_no_value(id) && !self.layout.is_our_own {
            return Err(self.bad(field, format!("{} is a spreadsheet's word for no value, not an id", quoted(id))));
        }
        // Data tools write the whole number 12 as 12.0.
        let whole = id.strip_suffix(".0").filter(|digits| digits.parse::<u64>().is_ok());
        self.within(field, whole.unwrap_or(id), NAME_CHARS)
    }

    pub fn person(self, PersonFields(name, email, account): PersonFields) -> Result<Option<Option<Person>>, BadRow> {
        if ![Some(name), email, Some(account)].into_iter().flatten().any(|field| self.layout.has(field)) {
            return Ok(None);
        }
        let given_email = email.and_then(|field| Some((field, self.filled(field)?)));
        let given_email = given_email.filter(|(field, text)| !self.is_lenient(*field) || as_email(text).is_some());
        let given_email = given_email.map(|(field, text)| {
            as_email(text).ok_or_else(|| self.bad(field, format!("{} is not an e-mail address", quoted(text))))
        });
        let name = self.name(name)?.flatten().filter(|name| !name.eq_ignore_ascii_case("unassigned"));
        // Freshdesk's Contact ID is the address, for a contact who has one.
        let email = given_email.transpose()?.or_else(|| as_email(self.filled(account)?));
        let email = email.or_else(|| as_email(name.as_deref()?));
        // The address says who this is even where a spreadsheet has rounded the account's id.
        let given = self.filled(account).filter(|id| !(is_no_value(id) || (email.is_some() && is_rounded(id))));
        let account = given.map(|id| self.as_id(account, id)).transpose()?;
        let name = name.or_else(|| Some(email.as_ref().or(account.as_ref())?.chars().take(NAME_CHARS).collect()));
        Ok(Some(name.map(|name| Person { name, email, account, ..Person::default() })))
    }
}

/// Taken for an id, one of these would join every row that has it.
pub fn is_no_value(id: &str) -> bool {
    ["nan", "null", "n/a", "#n/a", "#ref!", "#value!", "#name?", "#div/0!"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(id))
}

/// Such as 1.03006E+13.
fn is_rounded(id: &str) -> bool {
    (id.contains("E+") || id.contains("e+")) && id.replace(',', ".").parse::<f64>().is_ok()
}
