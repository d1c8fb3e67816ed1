//! Finds the operation that a request in plain words asks for. `docs/tool-search.md` has the method and figures.
//!
//! Only this file knows the catalog. The others work on plain text.

mod clues;
mod fields;
mod index;
mod request;
mod vocabulary;
mod words;

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::catalog::{self, Entry};
pub use fields::relevant_fields;
pub use index::{Document, Index};

static INDEX: LazyLock<Index> = LazyLock::new(|| Index::new(&catalog::all().iter().map(document).collect::<Vec<_>>()));

/// The candidates that match the query at all, best first.
pub fn rank(query: &str, candidates: &[&'static Entry]) -> Vec<&'static Entry> {
    let mut allowed: HashMap<&str, &'static Entry> = candidates.iter().map(|entry| (entry.spec.name, *entry)).collect();
    INDEX.search(query).into_iter().filter_map(|name| allowed.remove(name)).collect()
}

/// What the ranking reads of an operation.
pub fn document(entry: &Entry) -> Document<'_> {
    let definition = entry.definition();
    Document {
        name: entry.spec.name,
        category: entry.spec.category,
        description: &definition.description,
        arguments: definition.input_schema.get("properties").and_then(|properties| properties.as_object()),
        writes: entry.spec.effect.is_write(),
    }
}
