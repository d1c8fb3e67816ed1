//! How resources and suggestions are declared. Each is another way to call a read operation, and reaches nothing more.

use serde_json::Value;

/// A read operation and its arguments.
pub type Read = (&'static str, Value);

/// A kind of record that clients can read by address.
#[derive(Clone, Copy)]
pub struct Resource {
    /// `book` gives addresses such as `book://BOK-7`.
    pub scheme: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    /// The operation whose result is the content. The resource is offered to those who may run it.
    pub read: &'static str,
    /// Its argument that takes the rest of the address.
    pub argument: &'static str,
    pub listing: Option<Listing>,
    pub suggestions: Option<Suggestions>,
}

/// Where `resources/list` finds records.
#[derive(Clone, Copy)]
pub struct Listing {
    /// It is called with `limit` and `cursor` alone.
    pub operation: &'static str,
    /// The field of its result that has the rows, each with an `id`.
    pub rows: &'static str,
    /// The field of a row that a person knows it by.
    pub title: &'static str,
}

/// How an argument is completed while a person types it.
#[derive(Clone, Copy)]
pub struct Suggestions {
    pub operation: &'static str,
    /// From what was typed.
    pub arguments: fn(&str) -> Value,
    /// From what was typed and the operation's result, best first.
    pub values: fn(&str, &Value) -> Vec<String>,
}

impl Suggestions {
    /// For `values`: those of `all` that start with what was typed, in any letter case.
    pub fn starting_with<'a>(typed: &str, all: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
        let typed = typed.to_lowercase();
        let texts = all.into_iter().filter_map(Value::as_str);
        texts.filter(|text| text.to_lowercase().starts_with(&typed)).map(String::from).collect()
    }
}
