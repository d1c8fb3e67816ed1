//! `resources/templates/list`, `resources/list` and `resources/read`.

use percent_encoding::percent_decode_str;
use rmcp::model::{self, ListResourcesResult, ReadResourceResult, ResourceContents, ResourceTemplate};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Reader;
use crate::catalog::Resource;
use crate::values::error::Result;
use crate::values::paging::{Cursor, Limit};

const JSON: &str = "application/json";
/// Of each kind. Clients fetch every page when they connect, and find the other records by completion.
const MOST_LISTED: usize = 300;
/// What comes before the cursor in the address of a long record's later part.
const LATER_PART: &str = "?cursor=";

/// Where `resources/list` stopped.
#[derive(Default, Serialize, Deserialize)]
struct Place {
    /// Among the kinds that this caller can list.
    kind: usize,
    shown: usize,
    cursor: Option<String>,
}

pub(super) fn offered(reader: &Reader<'_>) -> Vec<&'static Resource> {
    reader.view().catalog().resources().iter().filter(|resource| reader.may_run(resource.read)).collect()
}

/// The address of a record and, if its read has pages, that of a later part.
pub(super) fn templates_of(resource: &Resource, reader: &Reader<'_>) -> Vec<ResourceTemplate> {
    let Resource { scheme, title, description, read, argument, .. } = *resource;
    let address = format!("{scheme}://{{{argument}}}");
    let mut templates = vec![ResourceTemplate::new(&address, scheme).with_title(title).with_description(description)];
    if reader.view().find(read).is_ok_and(|read| read.entry().definition().rules["properties"]["cursor"].is_object()) {
        let later = ResourceTemplate::new(format!("{address}{LATER_PART}{{cursor}}"), format!("{scheme}_continued"));
        let about = "The next part of one that says `has_more`. The cursor is its `next_cursor`.";
        templates.push(later.with_title(format!("{title}, continued")).with_description(about));
    }
    templates.into_iter().map(|template| template.with_mime_type(JSON)).collect()
}

pub fn templates(reader: &Reader<'_>) -> Vec<ResourceTemplate> {
    offered(reader).into_iter().flat_map(|resource| templates_of(resource, reader)).collect()
}

pub async fn list(reader: &Reader<'_>, cursor: Option<String>) -> Result<ListResourcesResult> {
    let listable = offered(reader).into_iter().filter_map(|resource| Some((resource.scheme, resource.listing?)));
    let kinds = Vec::from_iter(listable.filter(|(_, listing)| reader.may_run(listing.operation)));
    let place = cursor.map(|cursor| Cursor(cursor).position(&reader.method)).transpose()?;
    let Place { kind, shown, cursor } = place.unwrap_or_default();
    let Some(&(scheme, listing)) = kinds.get(kind) else { return Ok(ListResourcesResult::default()) };

    let limit = MOST_LISTED.saturating_sub(shown).min(Limit::MAX.get());
    let page = reader.read(listing.operation, json!({ "limit": limit, "cursor": cursor })).await?;
    let listed = |row: &Value| {
        let id = row["id"].as_str()?;
        let title = row[listing.title].as_str().unwrap_or(id);
        Some(model::Resource::new(format!("{scheme}://{id}"), id).with_title(title).with_mime_type(JSON))
    };
    let resources = Vec::from_iter(page[listing.rows].as_array().into_iter().flatten().filter_map(listed));

    let shown = shown.saturating_add(resources.len());
    let next = match page["next_cursor"].as_str().filter(|_| shown < MOST_LISTED) {
        Some(cursor) => Some(Place { kind, shown, cursor: Some(cursor.into()) }),
        None => (kind + 1 < kinds.len()).then(|| Place { kind: kind + 1, ..Place::default() }),
    };
    let next_cursor = next.map(|next| Cursor::new(&reader.method, &next)).transpose()?.map(|cursor| cursor.0);
    Ok(ListResourcesResult { next_cursor, ..ListResourcesResult::with_all_items(resources) })
}

/// Dispatch refuses a resource that is not offered.
pub async fn read(reader: &Reader<'_>, uri: &str) -> Result<ReadResourceResult> {
    let (scheme, rest) = uri.split_once("://").unwrap_or_default();
    let resource = reader.view().catalog().resources().iter().find(|it| it.scheme.eq_ignore_ascii_case(scheme));
    let Some(resource) = resource else { return reader.unknown().await };
    let (name, cursor) = rest.split_once(LATER_PART).map_or((rest, None), |(name, cursor)| (name, Some(cursor)));
    // Some clients' URL parsers add a slash.
    let name = percent_decode_str(name.strip_suffix('/').unwrap_or(name)).decode_utf8_lossy();
    let mut arguments = json!({ resource.argument: name });
    if let Some(cursor) = cursor {
        arguments["cursor"] = cursor.into();
    }
    let content = reader.read(resource.read, arguments).await?;
    Ok(ReadResourceResult::new(vec![ResourceContents::text(content.to_string(), uri).with_mime_type(JSON)]))
}
