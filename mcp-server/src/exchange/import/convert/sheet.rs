//! A workbook's visible sheets as CSV. Each row starts with its number, so empty rows take no room.

use std::fs::File;
use std::io::{self, BufReader, Read};

use anyhow::{anyhow, ensure};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use chrono::SubsecRound;
use mcp_gate::values::error::quoted;
use zip::ZipArchive;

use super::xml::Xml;
use super::{Converted, Part, Sheet};

/// A cell further right is a stray, and does not widen the other rows.
const NEAR_COLUMNS: usize = 1000;
/// Excel's own limit.
const MAX_COLUMNS: usize = 16_384;

pub fn of_xlsx(file: &File, out: &mut Converted) -> anyhow::Result<Vec<Part>> {
    // The sizes that a zip states may be false, and a workbook's texts are held in memory.
    let mut zip = ZipArchive::new(BufReader::new(file))?;
    let mut room = out.limit;
    for index in 0..zip.len() {
        let unpacked = io::copy(&mut zip.by_index(index)?.take(room + 1), &mut io::sink())?;
        room = room.checked_sub(unpacked).ok_or_else(|| out.too_large())?;
    }

    let damaged = |error: XlsxError| anyhow!("the workbook is damaged: {}", quoted(&error.to_string()));
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
    let mut parts = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ != SheetType::WorkSheet || sheet.visible != SheetVisible::Visible {
            continue;
        }
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        let mut writer = Writer::new(sheet.name.clone(), out);
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            let (row, column) = cell.get_position();
            writer.cell(u64::from(row) + 1, column as usize, &text(cell.get_value()))?;
        }
        parts.extend(writer.finish()?);
    }
    Ok(parts)
}

/// SpreadsheetML, which Freshdesk and others save as `.xls`.
pub fn of_xml(mut xml: Xml<impl Read>, out: &mut Converted) -> anyhow::Result<Vec<Part>> {
    let mut parts = Vec::new();
    let mut next = xml.next_start()?;
    while let Some(tag) = next.take() {
        if tag.name != "Worksheet" {
            next = xml.next_start()?;
            continue;
        }
        let mut writer = Writer::new(tag.attribute("Name").unwrap_or_default().to_owned(), out);
        let mut number = 0;
        while let Some(tag) = xml.next_start()? {
            if tag.name == "Worksheet" {
                next = Some(tag);
                break;
            }
            if tag.name != "Row" {
                continue;
            }
            let row = xml.finish(tag, &["Data"])?;
            number = count(row.attribute("Index")).unwrap_or(number + 1);
            let mut column = 0;
            for cell in row.all("Cell") {
                column = count(cell.attribute("Index")).unwrap_or(column + 1);
                if let Some(data) = cell.child("Data") {
                    let text = match data.attribute("Type") {
                        Some("DateTime") => data.text.trim().trim_end_matches(".000").replace('T', " "),
                        _ => data.text.clone(),
                    };
                    writer.cell(number, column.saturating_sub(1) as usize, &text)?;
                }
                column += count(cell.attribute("MergeAcross")).unwrap_or(0);
            }
        }
        parts.extend(writer.finish()?);
    }
    Ok(parts)
}

fn count(attribute: Option<&str>) -> Option<u64> {
    attribute?.parse::<u32>().ok().map(u64::from)
}

fn text(value: &DataRef<'_>) -> String {
    /// A spreadsheet keeps 15 digits. Written as it shows a longer number, a rounded id is refused.
    const EXACT: f64 = 1e15;
    match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if number.abs() >= EXACT => format!("{number:E}").replace('E', "E+"),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(is_true) => is_true.to_string(),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(time) => date(time),
    }
}

fn date(time: &ExcelDateTime) -> String {
    /// The day after 31 December 9999.
    const LAST_DAY: f64 = 2_958_466.0;
    let days = time.as_f64();
    if !(0.0..LAST_DAY).contains(&days) {
        return days.to_string();
    }
    if time.is_duration() || days < 1.0 {
        let seconds = (days * 86_400.0).round() as u64;
        return format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let shape = if days.fract() == 0.0 { "%F" } else { "%F %T" };
    time.as_datetime().map_or_else(|| days.to_string(), |time| time.round_subsecs(0).format(shape).to_string())
}

struct Writer<'a> {
    csv: csv::Writer<&'a mut Converted>,
    start: u64,
    sheet: Sheet,
    /// The number of the row being written, and how many cells it has so far.
    row: Option<(u64, usize)>,
}

impl<'a> Writer<'a> {
    fn new(name: String, out: &'a mut Converted) -> Self {
        let start = out.written;
        let csv = csv::WriterBuilder::new().flexible(true).from_writer(out);
        Self { csv, start, sheet: Sheet { name, width: 0 }, row: None }
    }

    /// Rows count from 1, and columns from 0.
    fn cell(&mut self, number: u64, column: usize, text: &str) -> anyhow::Result<()> {
        if text.trim().is_empty() {
            return Ok(());
        }
        let filled = match self.row {
            Some((current, filled)) if current == number => filled,
            _ => {
                self.end_row()?;
                self.csv.write_field(number.to_string())?;
                0
            }
        };
        ensure!((filled..MAX_COLUMNS).contains(&column), "the workbook is damaged: row {number} has a misplaced cell");
        (filled..column).try_for_each(|_| self.csv.write_field(""))?;
        self.csv.write_field(text)?;
        self.row = Some((number, column + 1));
        if column < NEAR_COLUMNS {
            self.sheet.width = self.sheet.width.max(column + 1);
        }
        Ok(())
    }

    fn end_row(&mut self) -> csv::Result<()> {
        self.row.map_or(Ok(()), |_| self.csv.write_record(None::<&str>))
    }

    /// `None` for an empty sheet.
    fn finish(mut self) -> anyhow::Result<Option<Part>> {
        self.end_row()?;
        self.csv.flush()?;
        Ok(self.row.map(|_| self.csv.get_ref().part(self.start, Some(self.sheet))))
    }
}
