//! CSV files of users, groups, companies and comments, read into the shapes that JSON files of them have.

use anyhow::{Context, bail};
use mcp_gate::values::error::quoted;
use serde_json::{Map, Value, json};

use super::cells::Cells;
use super::formats::Field;
use super::headers::Headers;
use super::layout::Layout;
use super::rows::Rows;
use super::{Mapping, each_row, next_ticket_row};
use crate::exchange::import::Options;
use crate::exchange::import::dates::{Calendar, OrderEvidence};
use crate::exchange::import::input::Input;
use crate::exchange::import::jira::ActivityKeys;
use crate::exchange::import::json::{Kind, Reader};
use crate::exchange::import::vocabulary::simplified;

/// Each key of the JSON, with its headers.
type Keys = &'static [(&'static str, &'static [&'static str])];

#[rustfmt::skip]
const COMMENT: Keys = &[
    ("ticket_id", &["Ticket ID", "Issue key", "Ticket number", "Ticket", "Issue id"]),
    ("body", &["Body text", "Plain body", "Body", "Comment body", "Comment text", "Comment", "Text", "Message", "Content", "Note"]),
    ("id", &["Comment ID", "ID"]),
    ("author_id", &["Author ID", "User ID", "Account ID"]),
    ("name", &["Author name", "Author", "User", "From"]),
    ("email", &["Author email", "Email"]),
    ("public", &["Public", "Is public"]),
    ("private", &["Private", "Is private", "Internal"]),
    ("created_at", &["Created at", "Created", "Created time", "Created date", "Date", "Timestamp", "Time"]),
];

#[rustfmt::skip]
const NAMED: Keys = &[
    ("id", &["ID", "User ID", "Account ID", "Contact ID", "Agent ID", "Customer ID", "Group ID", "Organization ID", "Company ID"]),
    ("name", &["Name", "Full name", "Display name", "User name", "Group name", "Organization name", "Company name"]),
    ("email", &["Email", "Email address"]),
    ("role", &["Role"]),
    ("organization_id", &["Organization ID", "Company ID"]),
];

const FILE_NAMES: [(Kind, &[&str]); 3] = [
    (Kind::User, &["user", "contact", "agent", "people", "requester", "customer"]),
    (Kind::Organization, &["organi", "compan"]),
    (Kind::Group, &["group"]),
];

/// Hands the file's rows to `reader`, if it is such a file. `file` is its name, in lower case, and `tickets` its
/// layout as a file of tickets, if it has one.
pub fn join(
    input: &mut Input,
    file: &str,
    tickets: Option<&Layout>,
    options: &Options,
    reader: &mut Reader<'_>,
) -> anyhow::Result<bool> {
    let Ok(layout) = Layout::likeliest(input, &Mapping::default(), None) else { return Ok(false) };
    let headers = Headers::of(&layout.header);
    let has_any = |names: &[&str]| names.iter().any(|name| !headers.like(name).is_empty());
    let has = |keys: Keys, key| keys.iter().any(|(name, names)| *name == key && has_any(names));
    let says_tickets =
        tickets.is_some_and(|layout| layout.has(Field::Subject)) || has_any(&["Status", "State", "Priority"]);

    if has(COMMENT, "ticket_id") && has(COMMENT, "body") && !says_tickets && !has_any(&["Description"]) {
        return comments(input, &layout, file, options, reader).map(|()| true);
    }
    // A list of people may have a title and a status too, so there the file's name decides.
    let base = file.rsplit(['/', '\\']).next().filter(|base| !base.contains("ticket") && !base.contains("issue"));
    let by_name =
        FILE_NAMES.iter().find(|(_, words)| base.is_some_and(|base| words.iter().any(|word| base.contains(word))));
    let by_name = by_name.map(|(kind, _)| *kind).filter(|_| !has_any(&["Subject", "Summary", "Priority"]));
    let by_headers = (has(NAMED, "email") && !says_tickets && !has_any(&["Description"])).then_some(Kind::User);
    let Some(kind) = by_name.or(by_headers).filter(|_| has(NAMED, "id") && (has(NAMED, "name") || has(NAMED, "email")))
    else {
        return Ok(false);
    };
    each_object(input, &layout, NAMED, |mut named| {
        if let Some(Value::String(role)) = named.get_mut("role") {
            role.make_ascii_lowercase();
        }
        Ok(reader.join(kind, &named)?)
    })?;
    Ok(true)
}

fn comments(
    input: &mut Input,
    layout: &Layout,
    file: &str,
    options: &Options,
    reader: &mut Reader<'_>,
) -> anyhow::Result<()> {
    let (spelling, mut evidence) = (&options.mapping.dates, OrderEvidence::default());
    let times = columns(layout, COMMENT).into_iter().find(|(key, _)| *key == "created_at");
    each_row(input, layout, |Cells { row, .. }| {
        let text = times.map_or("", |(_, index)| row.cell(index));
        spelling.parse(text).into_iter().for_each(|written| evidence.observe(row.line, text, written));
    })?;
    let calendar =
        Calendar { order: options.date_order.map_or_else(|| evidence.decide(), Ok)?, zone: options.timezone };

    let mut keys = ActivityKeys::default();
    each_object(input, layout, COMMENT, |row| {
        let text = |key| row.get(key).and_then(Value::as_str);
        let says = |key, words: [&str; 5]| text(key).is_some_and(|text| words.contains(&simplified(text).as_str()));
        let public = says("public", ["true", "t", "yes", "y", "1"]) || says("private", ["false", "f", "no", "n", "0"]);
        let time = text("created_at").map(|text| {
            let time = spelling.parse(text).and_then(|written| calendar.time(written));
            time.with_context(|| format!("{} is not a date; write it like 2025-08-20 09:38", quoted(text)))
        });
        let who = text("author_id").or(text("email")).or(text("name"));
        let id = text("id").map_or_else(
            || {
                let parts = [text("ticket_id"), who, text("created_at").or(text("body"))];
                keys.undated_comment(&parts.map(Option::unwrap_or_default).join("\0"))
            },
            str::to_owned,
        );
        let author = json!({ "id": text("author_id"), "name": text("name"), "email": text("email") });
        // In the words of Zendesk and of Freshdesk, since either's tickets may be beside this file.
        let comment = json!({
            "id": id, "ticket_id": text("ticket_id"), "created_at": time.transpose()?,
            "body": text("body"), "author": author, "public": public,
            "body_text": text("body"), "user_id": author, "private": !public,
        });
        Ok(comment.as_object().map_or(Ok(()), |comment| reader.join_comment(comment, file))?)
    })
}

fn columns(layout: &Layout, keys: Keys) -> Vec<(&'static str, usize)> {
    let headers = Headers::of(&layout.header);
    keys.iter()
        .filter_map(|(key, names)| Some((*key, names.iter().find_map(|name| headers.called(name).next())?)))
        .collect()
}

/// Each row's filled cells, by key. A bad row stops the import, since the ticket that needs it would load without it.
fn each_object(
    input: &mut Input,
    layout: &Layout,
    keys: Keys,
    mut take: impl FnMut(Map<String, Value>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (columns, mut rows) = (columns(layout, keys), Rows::new(input, layout.separator, false)?);
    while let Some(row) = next_ticket_row(&mut rows, layout, &mut Vec::new())? {
        if let Err(bad) = (Cells { layout, row: &row }).check_shape() {
            bail!("line {}: {}", bad.line, bad.cause);
        }
        let cells = columns.iter().map(|(key, index)| (*key, row.cell(*index))).filter(|(_, text)| !text.is_empty());
        // Data tools write the id 12 as 12.0.
        let cells =
            cells.map(|(key, text)| (key, text.strip_suffix(".0").filter(|_| key.ends_with("id")).unwrap_or(text)));
        take(cells.map(|(key, text)| (key.to_owned(), text.into())).collect())
            .with_context(|| format!("line {}", row.line))?;
    }
    Ok(())
}
