//! Jira's XML export, an RSS feed, as issues in the JSON of its API: each on the line that it had.

use std::io::{Read, Write};

use serde_json::{Map, Value, json};

use super::xml::{Element, Xml};
use super::{Converted, Part};
use crate::exchange::import::dates::{self, Calendar, DateOrder};
use crate::exchange::import::fields::from_html;

/// What stands for nobody, and for no resolution.
const NONE: &str = "-1";

/// `None` for a feed whose first item is no issue.
pub fn issues(mut xml: Xml<impl Read>, out: &mut Converted) -> anyhow::Result<Option<Part>> {
    let (start, mut line) = (out.written, 1);
    while let Some(tag) = xml.next_start()? {
        if tag.name != "item" {
            continue;
        }
        let item_line = xml.line;
        let item = xml.finish(tag, &["description", "environment", "comment", "customfieldvalue"])?;
        if item.child("key").is_none() && out.written == start {
            return Ok(None);
        }
        (line..item_line).try_for_each(|_| out.write_all(b"\n"))?;
        line = item_line;
        serde_json::to_writer(&mut *out, &issue(&item))?;
    }
    out.write_all(b"[]")?;
    Ok(Some(out.part(start, None)))
}

fn issue(item: &Element) -> Value {
    let (mut fields, mut names) = (Map::new(), Map::new());
    for element in &item.children {
        let text = element.text.trim();
        let each = |name, read: fn(&Element) -> Value| Value::from_iter(element.all(name).map(read));
        let (name, value) = match element.name.as_str() {
            "key" | "title" | "statusCategory" | "subtasks" => continue,
            "type" => ("issuetype", json!({ "name": text })),
            "status" => {
                let category = item.child("statusCategory").and_then(|category| category.attribute("key"));
                ("status", json!({ "name": text, "statusCategory": { "key": category } }))
            }
            "project" => ("project", json!({ "key": element.attribute("key"), "name": text })),
            "parent" => ("parent", json!({ "key": text })),
            "resolution" if element.attribute("id") == Some(NONE) => ("resolution", Value::Null),
            "resolved" => ("resolutiondate", text.into()),
            "due" => ("duedate", day(text).into()),
            "labels" => ("labels", each("label", |label| label.text.trim().into())),
            "attachments" => ("attachment", each("attachment", |file| json!({ "filename": file.attribute("name") }))),
            "comments" => ("comment", json!({ "comments": each("comment", comment) })),
            "issuelinks" => ("issuelinks", element.all("issuelinktype").flat_map(links).collect()),
            name @ ("assignee" | "reporter") => (name, user(element)),
            name @ ("description" | "environment") => (name, plain(text).into()),
            name @ ("component" | "version" | "fixVersion") => {
                let list = fields.entry(format!("{name}s")).or_insert(json!([]));
                list.as_array_mut().into_iter().for_each(|list| list.push(text.into()));
                continue;
            }
            "customfields" => {
                for field in element.all("customfield") {
                    let name = field.child("customfieldname").map(|name| name.text.trim());
                    let Some(id) = field.attribute("id").or(name) else { continue };
                    names.insert(id.to_owned(), name.into());
                    fields.insert(id.to_owned(), custom_value(field));
                }
                continue;
            }
            name => (name, element.attribute("seconds").unwrap_or(text).into()),
        };
        fields.insert(name.to_owned(), value);
    }
    // XML leaves this out where JSON has null.
    if fields.contains_key("resolution") {
        fields.entry("resolutiondate").or_insert(Value::Null);
    }
    let key = item.child("key");
    let id = key.and_then(|key| key.attribute("id"));
    json!({ "id": id, "key": key.map(|key| key.text.trim()), "from_xml": true, "fields": fields, "names": names })
}

/// A mention is a link to its person's profile, which says nothing that their name does not.
fn plain(html: &str) -> String {
    let text = from_html(html);
    let mut pieces = text.split(" (http");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let mention = piece.split_once(')').filter(|(address, _)| address.contains("/secure/ViewProfile.jspa"));
        plain.extend(mention.map_or([" (http", piece], |(_, rest)| ["", rest]));
    }
    plain
}

fn user(element: &Element) -> Value {
    match element.attribute("accountid").or(element.attribute("username")) {
        Some(NONE) => Value::Null,
        account => json!({ "accountId": account, "displayName": element.text.trim() }),
    }
}

fn comment(element: &Element) -> Value {
    let (author, created) = (element.attribute("author"), element.attribute("created"));
    json!({ "author": { "accountId": author }, "created": created, "body": plain(&element.text) })
}

fn links(link_type: &Element) -> impl Iterator<Item = Value> {
    let name = link_type.child("name").map(|name| name.text.trim());
    [("outwardlinks", "outwardIssue"), ("inwardlinks", "inwardIssue")].into_iter().flat_map(move |(list, end)| {
        let keys = link_type.all(list).flat_map(|list| list.all("issuelink")).filter_map(|link| link.child("issuekey"));
        keys.map(move |key| json!({ "type": { "name": name }, end: { "key": key.text.trim() } }))
    })
}

fn custom_value(field: &Element) -> Value {
    let values = field.all("customfieldvalues").flat_map(|values| &values.children);
    values
        .map(|value| match value.attribute("displayname") {
            Some(name) => json!({ "accountId": value.text.trim(), "displayName": name }),
            None => value.text.trim().into(),
        })
        .collect()
}

/// A due date is written as midnight in the exporter's zone.
fn day(text: &str) -> String {
    let calendar = Calendar { order: DateOrder::Dmy, zone: chrono_tz::UTC };
    let local = dates::parse(text).and_then(|written| calendar.local(written));
    local.map_or_else(|| text.to_owned(), |local| local.date().to_string())
}
