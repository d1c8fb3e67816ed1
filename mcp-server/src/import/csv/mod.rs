//! Reads CSV exports. [`formats`] has each one's headers; the rest is the same for all.

mod cells;
mod formats;
mod layout;
mod rows;
mod survey;
mod ticket;

use std::io::Read;

use super::dates::{Calendar, OrderEvidence};
use super::input::Input;
use super::{Entry, Export, Options};
use cells::Cells;
use layout::Layout;
use rows::{Row, Rows};
use survey::People;
use ticket::Converter;

/// Reads the file once to its end, so that whatever stops the whole import does so before a write.
pub fn open<'a>(input: &'a mut Input, options: &Options) -> anyhow::Result<Export<'a>> {
    let layout = Layout::find(input)?;
    let (mut dates, mut people) = (OrderEvidence::default(), People::default());
    {
        let mut rows = Rows::new(input.text()?, layout.separator);
        while let Some(row) = next_ticket_row(&mut rows, &layout, &mut Vec::new())? {
            survey::observe(Cells { layout: &layout, row: &row }, &mut dates, &mut people);
        }
    }
    let calendar = Calendar { order: options.date_order.map_or_else(|| dates.decide(), Ok)?, zone: options.timezone };

    let (format, mapping) = (layout.format, layout.mapping());
    let mut rows = Rows::new(input.text()?, layout.separator);
    let entries = std::iter::from_fn(move || {
        let mut warnings = Vec::new();
        let row = next_ticket_row(&mut rows, &layout, &mut warnings).transpose()?;
        Some(row.map(|row| {
            let cells = Cells { layout: &layout, row: &row };
            let ticket = Converter { cells, calendar, people: &people, warnings: &mut warnings }.ticket();
            let content = super::digest(row.cells.iter().map(str::trim));
            Entry { line: row.line, content, ticket, warnings }
        }))
    });
    Ok(Export { format: format.name, source: format.source, mapping, entries: Box::new(entries) })
}

/// Passes over titles and the header, and what pasting leaves behind: the header again, or a code fence.
fn next_ticket_row(
    rows: &mut Rows<impl Read>,
    layout: &Layout,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Option<Row>> {
    while let Some(mut row) = rows.next_row()? {
        let names = row.cells.iter().map(|cell| cell.trim_start_matches('\u{feff}'));
        if row.line <= layout.header.line || names.eq(&layout.header.cells) || row.cells.as_slice() == "```" {
            continue;
        }
        if row.cells.as_slice().contains('\0') {
            row.cells = row.cells.iter().map(|cell| cell.replace('\0', "\u{fffd}")).collect();
            warnings.push("NUL replaced with U+FFFD, because PostgreSQL cannot store it".to_owned());
        }
        return Ok(Some(row));
    }
    Ok(None)
}
