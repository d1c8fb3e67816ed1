//! Finds a CSV file's separator and header, and what each column holds.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{anyhow, bail, ensure};

use super::formats::{CUSTOM_FIELD_PREFIXES, FORMATS, Field, Format};
use super::rows::{Row, Rows};
use crate::import::input::Input;
use crate::import::report::{Mapped, quoted};
use crate::import::vocabulary::simplified;

const SEPARATORS: &[u8] = b",;\t|";
const ROWS_SEARCHED: usize = 20;
const MAX_COLUMNS: usize = 10_000;
const HEADER_BYTES: usize = 1000;

pub struct Layout {
    pub format: &'static Format,
    pub separator: u8,
    pub header: Row,
    fields: BTreeMap<Field, Vec<usize>>,
    /// Every other column, under its custom field's name.
    pub custom: BTreeMap<String, Vec<usize>>,
}

impl Layout {
    /// The header is the row near the top that names the most fields, whichever separator that takes.
    pub fn find(input: &mut Input) -> anyhow::Result<Self> {
        let mut best: Option<Self> = None;
        let mut widest: Option<Row> = None;
        let mut failure = None;
        for &separator in SEPARATORS {
            let mut rows = Rows::new(input.text()?, separator);
            for _ in 0..ROWS_SEARCHED {
                let Some(row) = rows.next_row().unwrap_or_else(|error| failure.replace(error).and(None)) else { break };
                let layout = Self::of(row, separator);
                if layout.has(Field::Subject) || layout.has(Field::ExternalId) {
                    best = best.filter(|best| best.fields.len() >= layout.fields.len()).or(Some(layout));
                } else {
                    widest = widest.filter(|row| row.cells.len() >= layout.header.cells.len()).or(Some(layout.header));
                }
            }
        }
        let Some(layout) = best else { return Err(failure.unwrap_or_else(|| unknown_file(widest))) };
        let Row { line, cells, unclosed } = &layout.header;
        ensure!(cells.len() <= MAX_COLUMNS, "line {line} has {} columns; the limit is {MAX_COLUMNS}", cells.len());
        if *unclosed || cells.iter().any(|name| name.len() > HEADER_BYTES || name.contains('\0')) {
            bail!("line {line} has a header with an unclosed quote, a NUL character or over {HEADER_BYTES} bytes");
        }
        Ok(layout)
    }

    fn of(header: Row, separator: u8) -> Self {
        let names = || header.cells.iter().map(str::trim).enumerate().take(MAX_COLUMNS);
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, name) in names() {
            by_name.entry(simplified(name)).or_default().push(index);
        }
        let columns_named = |names: &[&str]| names.iter().find_map(|name| by_name.get(&simplified(name)));
        let matches = |format: &&Format| format.headers.iter().filter_map(|(_, names)| columns_named(names)).count();
        let format = FORMATS.iter().rev().max_by_key(matches).unwrap_or(&FORMATS[0]);

        // People add columns by hand, so every format's headers count, after the file's own.
        let mut fields = BTreeMap::new();
        for (field, names) in [format].into_iter().chain(FORMATS).flat_map(|format| format.headers) {
            if let Some(columns) = columns_named(names) {
                fields
                    .entry(*field)
                    .or_insert_with(|| if field.repeats() { columns.clone() } else { vec![columns[0]] });
            }
        }
        let used: HashSet<&usize> =
            fields.iter().filter(|(field, _)| !field.is_also_custom()).flat_map(|(_, columns)| columns).collect();
        let mut custom: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, name) in names().filter(|(index, _)| !used.contains(index)) {
            custom.entry(custom_field_name(name, index)).or_default().push(index);
        }
        Self { format, separator, header, fields, custom }
    }

    pub fn has(&self, field: Field) -> bool {
        self.fields.contains_key(&field)
    }

    pub fn columns(&self, field: Field) -> &[usize] {
        self.fields.get(&field).map_or(&[], Vec::as_slice)
    }

    pub fn mapping(&self) -> Vec<Mapped> {
        let fields = self.fields.iter().filter(|(field, _)| !field.is_also_custom());
        let fields = fields.map(|(field, columns)| (columns[0], Some(field.as_str())));
        let in_order: BTreeMap<_, _> = fields.chain(self.custom.values().map(|columns| (columns[0], None))).collect();
        in_order
            .into_iter()
            .map(|(index, field)| Mapped { column: self.header.cell(index).to_owned(), field })
            .collect()
    }
}

fn custom_field_name(header: &str, index: usize) -> String {
    let inside = CUSTOM_FIELD_PREFIXES.iter().find_map(|prefix| {
        let (start, rest) = header.split_at_checked(prefix.len())?;
        rest.strip_suffix(')').filter(|_| start.eq_ignore_ascii_case(prefix))
    });
    match inside.unwrap_or(header) {
        "" => format!("Column {}", index + 1),
        name => name.to_owned(),
    }
}

fn unknown_file(widest: Option<Row>) -> anyhow::Error {
    let Some(row) = widest else { return anyhow!("the file is empty") };
    let found = row.cells.iter().take(30).map(quoted).collect::<Vec<_>>().join(", ");
    anyhow!(
        "this is not a Jira CSV export or a CSV of our field names: none of its first {ROWS_SEARCHED} rows has a \
         Summary, Issue key, subject or id header. Line {} has: {found}. Rename the headers to subject, id, \
         description, status, priority, customer_name, customer_email, assigned_to, tags, created_at and so on",
        row.line
    )
}
