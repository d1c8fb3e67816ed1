//! The links that a row states.

use std::collections::HashMap;

use super::cells::{Cells, is_no_value};
use super::formats::{Field, LINKS};
use crate::exchange::import::record::{LinkKind, LinkRecord};
use crate::exchange::import::report::BadRow;

const MAX_LINKS: usize = 1000;

/// Jira names a parent by its number, 10007, where the ticket's id is its key, HELP-7.
/// Holds only the numbers that some row points to.
#[derive(Default)]
pub struct Targets(HashMap<u64, Option<Box<str>>>);

impl Targets {
    pub fn want(&mut self, cells: Cells<'_>) {
        if cells.layout.has(Field::OtherId) {
            self.0.extend(written(cells).take(MAX_LINKS).filter_map(|(_, _, target)| Some((number(target)?, None))));
        }
    }

    pub fn are_wanted(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn observe(&mut self, cells: Cells<'_>) {
        if let Some(id) = cells.filled(Field::OtherId).and_then(|other| self.0.get_mut(&number(other)?)) {
            *id = cells.id(Field::ExternalId).ok().flatten().map(Into::into);
        }
    }

    pub fn links(&self, cells: Cells<'_>) -> Result<Vec<LinkRecord>, BadRow> {
        let mut links = Vec::new();
        for (field, kind, target) in written(cells) {
            if links.len() == MAX_LINKS {
                return Err(cells.bad(field, format!("a ticket takes at most {MAX_LINKS} links")));
            }
            let known = number(target).and_then(|number| self.0.get(&number)?.as_deref());
            links.push(LinkRecord { kind, target: cells.as_id(field, known.unwrap_or(target))? });
        }
        Ok(links)
    }
}

fn written(cells: Cells<'_>) -> impl Iterator<Item = (Field, LinkKind, &str)> {
    LINKS.into_iter().flat_map(move |(field, kind)| {
        cells.listed(field).filter(|target| !is_no_value(target)).map(move |target| (field, kind, target))
    })
}

fn number(text: &str) -> Option<u64> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}
