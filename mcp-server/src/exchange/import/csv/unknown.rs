//! What to tell someone whose CSV is in no format that we know.

use std::collections::HashSet;

use mcp_gate::values::error::quoted;

use super::formats::Field;
use super::layout::Layout;

const HEADERS_LISTED: usize = 30;
/// A header left out of the mapping is a custom field anyway.
const HEADERS_MAPPED: usize = 200;
/// YAML's limit for a key.
const KEY_BYTES: usize = 1024;

pub fn headers_found(layout: &Layout) -> String {
    let cells = &layout.header.cells;
    let found = cells.iter().take(HEADERS_LISTED).map(quoted).collect::<Vec<_>>().join(", ");
    format!("Line {} has: {found}{}", layout.header.line, if cells.len() > HEADERS_LISTED { " and more" } else { "" })
}

/// Ends in a mapping, so that everything from its first comment on can be saved as a file.
pub fn explain(layout: &Layout) -> String {
    let mut seen = HashSet::new();
    let columns: String = (layout.mapping().iter())
        .filter(|mapped| !mapped.column.is_empty() && seen.insert(mapped.column.clone()))
        .map(|mapped| (yaml_string(&mapped.column), mapped.field.unwrap_or("custom")))
        .filter(|(key, _)| key.len() < KEY_BYTES)
        .take(HEADERS_MAPPED)
        .map(|(key, field)| format!("  {key}: {field}\n"))
        .collect();
    let fields: Vec<&str> = Field::ALL.iter().map(|field| field.as_str()).collect();
    let fields = fields.chunks(9).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n#   ");
    format!(
        "this is not a helpdesk's export that we know, or a table of our field names: no header is a subject. {}.
Save the lines below as mapping.yaml, make the edit marked EDIT, and add --mapping mapping.yaml

# EDIT: replace `custom` with `subject` for the column that holds the subject, and name any other fields:
#   {fields}, ignore
columns:
{columns}# The file's own words, as in `status: {{offen: open, erledigt: resolved}}`.
values:
  status: {{}} # open, in_progress, waiting, resolved, closed
  priority: {{}} # low, medium, high, urgent",
        headers_found(layout)
    )
}

/// Escapes what YAML would misread, and what could steer a terminal.
fn yaml_string(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter == '\'' || letter.escape_debug().len() == 1 => letter.to_string(),
        _ => format!("\\U{:08x}", u32::from(letter)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
