//! Looks up a row's cells as headers, and tells which export they come from.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::formats::{Field, Format, Reading};
use super::rows::Row;
use super::spellings::COMMON;
use crate::exchange::import::vocabulary::{folded, simplified};

pub const MAX_COLUMNS: usize = 10_000;

pub struct Headers<'a> {
    row: &'a Row,
    by_simplified_name: HashMap<String, Vec<usize>>,
}

impl<'a> Headers<'a> {
    pub fn of(row: &'a Row) -> Self {
        let mut headers = Self { row, by_simplified_name: HashMap::new() };
        for (index, name) in headers.names() {
            headers.by_simplified_name.entry(simplified(name)).or_default().push(index);
        }
        headers
    }

    pub fn names(&self) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
        self.row.cells.iter().map(str::trim).enumerate().take(MAX_COLUMNS)
    }

    /// The columns with this name, whatever its case, spaces and punctuation.
    pub fn like(&self, name: &str) -> &[usize] {
        self.by_simplified_name.get(&simplified(name)).map_or(&[], Vec::as_slice)
    }

    /// As [`Self::like`], except that a `#` counts: it may be the whole name.
    pub fn called(&self, name: &str) -> impl Iterator<Item = usize> {
        let is_numbered = name.contains('#');
        self.like(name).iter().copied().filter(move |index| !is_numbered || self.row.cell(*index).contains('#'))
    }

    /// Most rows are not headers, and this saves holding them to every table.
    pub fn has_known_name(&self) -> bool {
        static NAMES: LazyLock<HashSet<String>> = LazyLock::new(|| {
            let tables = Reading::Current.formats().iter().flat_map(|format| [format.headers, format.more_headers]);
            let names = tables.chain([COMMON]).flatten().flat_map(|(_, names)| *names);
            names.map(|name| simplified(name)).filter(|name| !name.is_empty()).collect()
        });
        self.by_simplified_name.keys().any(|name| NAMES.contains(name))
    }

    /// The columns that a mapping means. Spelling tells `Cost $` from `Cost %` where a file has both.
    pub fn meant_by(&self, name: &str) -> Vec<usize> {
        let spelled = |same: &dyn Fn(&str) -> bool| {
            let columns: Vec<_> = self.like(name).iter().copied().filter(|index| same(self.row.cell(*index))).collect();
            (!columns.is_empty()).then_some(columns)
        };
        spelled(&|header| header == name.trim())
            .or_else(|| spelled(&|header| folded(header) == folded(name)))
            .or_else(|| spelled(&|header| !simplified(header).is_empty()))
            .unwrap_or_default()
    }

    /// The format that knows the most headers. `Id, Subject, Status` fits several, so a tie goes to the one that
    /// `--source` names, and then to one that spells every header just so.
    pub fn format(&self, source: Option<&str>, reading: Reading) -> &'static Format {
        let fit = |format: &'static Format| {
            let is_signed = reading == Reading::Current && self.has_sign_of(format);
            if !is_signed && !format.is_released() {
                return None;
            }
            let known = || known(format, is_signed);
            let mut columns: Vec<usize> = known().filter_map(|name| self.called(name).next()).collect();
            columns.sort_unstable();
            columns.dedup();
            // Only we write created_at, and only Jira writes Custom field (Region).
            let is_its_own = |header: &str| {
                format.marks_as_custom(header)
                    || (header.contains('_') && known().any(|name| name.eq_ignore_ascii_case(header)))
            };
            let has_its_style = self.names().any(|(_, header)| is_its_own(header));
            let is_untouched = self.names().all(|(_, header)| known().any(|name| name == header));
            let count = columns.len() + usize::from(has_its_style) + 2 * usize::from(is_signed);
            Some((count, source == Some(format.source), is_untouched))
        };
        let formats = reading.formats();
        formats.iter().rev().max_by_key(|format| fit(format)).unwrap_or(&formats[0])
    }

    /// Whether the file is that helpdesk's, and does not merely share words such as `Assignee` with it.
    pub fn is_export_of(&self, format: &'static Format, source: Option<&str>) -> bool {
        let ids = format.headers.iter().filter(|(field, _)| *field == Field::ExternalId).flat_map(|(_, names)| *names);
        let known: HashSet<usize> = known(format, false).flat_map(|name| self.called(name)).collect();
        let has_only_its_headers = self.names().all(|(index, header)| header.is_empty() || known.contains(&index));
        source == Some(format.source)
            || self.has_sign_of(format)
            || self.names().any(|(_, header)| format.marks_as_custom(header))
            || (has_only_its_headers && ids.into_iter().any(|name| !self.like(name).is_empty()))
    }

    fn has_sign_of(&self, format: &Format) -> bool {
        format.signs.iter().any(|sign| sign.iter().all(|name| !self.like(name).is_empty()))
    }
}

fn known(format: &'static Format, with_more: bool) -> impl Iterator<Item = &'static str> {
    let more = if with_more { format.more_headers } else { &[] };
    format.headers.iter().chain(more).flat_map(|(_, names)| *names).chain(format.telltales).copied()
}
