//! Reads CSV exports. [`formats`] has each one's headers; the rest is the same for all.

mod activity;
mod cells;
mod formats;
mod guess;
mod headers;
mod layout;
mod links;
mod mapping;
mod rows;
pub mod side;
mod spellings;
mod survey;
mod ticket;
mod unknown;

use super::dates::{Calendar, OrderEvidence};
use super::input::Input;
use super::load::Former;
use super::{Entry, Export, Options};
use crate::types::TicketId;
use cells::Cells;
use formats::Field;
pub use layout::Layout;
pub use mapping::Mapping;
use rows::{Row, Rows};
use survey::Survey;
use ticket::Converter;

pub fn layout(input: &mut Input, options: &Options) -> anyhow::Result<Layout> {
    Layout::find(input, &options.mapping, options.source.as_deref())
}

/// Reads the file once to its end, so that whatever stops the whole import does so before a write.
/// `may_repeat` is whether the tenant has had an import before.
pub fn open<'a>(
    input: &'a mut Input,
    mut layout: Layout,
    options: &Options,
    may_repeat: bool,
) -> anyhow::Result<Export<'a>> {
    let mapping = options.mapping.clone();
    let (mut dates, mut survey) = (OrderEvidence::default(), Survey::new(&layout));
    each_row(input, &layout, |cells| survey.observe(cells, &mapping.dates, &mut dates))?;
    survey.drop_false_times(&mut layout);
    if survey.targets.are_wanted() {
        each_row(input, &layout, |cells| survey.targets.observe(cells))?;
    }
    let calendar = Calendar { order: options.date_order.map_or_else(|| dates.decide(), Ok)?, zone: options.timezone };

    let (helpdesk, columns, notes) = (layout.helpdesk, layout.mapping(), std::mem::take(&mut layout.notes));
    let named_accounts = survey.people.named_accounts();
    let released = layout.released.take().filter(|released| may_repeat && layout.identifies_otherwise(released));
    let mut rows = Rows::new(input, layout.separator, layout.is_our_own)?;
    let entries = std::iter::from_fn(move || {
        let mut warnings = Vec::new();
        let row = next_ticket_row(&mut rows, &layout, &mut warnings).transpose()?;
        Some(row.map(|row| {
            let (cells, mapping, survey) = (Cells { layout: &layout, row: &row }, &mapping, &survey);
            let mut converter = Converter { cells, calendar, mapping, survey, warnings: &mut warnings };
            let ticket = converter.ticket();
            let mut former = Former {
                comments: if may_repeat { converter.other_comment_keys() } else { Vec::new() },
                number: layout.is_our_own.then(|| own_number(&row)).flatten(),
                ..Former::default()
            };
            if let Some(layout) = released.as_deref() {
                former.source = Some(layout.helpdesk.source);
                former.other_id = cells.id(Field::OtherId).ok().flatten();
                let (cells, warnings) = (Cells { layout, row: &row }, &mut Vec::new());
                let read =
                    layout.names_tickets().then(|| Converter { cells, calendar, mapping, survey, warnings }.ticket());
                former.ticket = read.and_then(Result::ok).map(Box::new);
            }
            let content = super::digest(row.cells.iter().map(str::trim));
            Entry { line: row.line, content, ticket, former, warnings }
        }))
    });
    let entries = Box::new(entries);
    Ok(Export { format: helpdesk.name, source: helpdesk.source, mapping: columns, notes, named_accounts, entries })
}

fn own_number(row: &Row) -> Option<i64> {
    serde_json::from_value::<TicketId>(row.cell(1).into()).ok().map(|id| id.0)
}

fn each_row(input: &mut Input, layout: &Layout, mut observe: impl FnMut(Cells<'_>)) -> anyhow::Result<()> {
    let mut rows = Rows::new(input, layout.separator, layout.is_our_own)?;
    while let Some(row) = next_ticket_row(&mut rows, layout, &mut Vec::new())? {
        observe(Cells { layout, row: &row });
    }
    Ok(())
}

/// Passes over titles and the header, and what pasting leaves behind: the header again, or a code fence.
fn next_ticket_row(rows: &mut Rows<'_>, layout: &Layout, warnings: &mut Vec<String>) -> anyhow::Result<Option<Row>> {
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
