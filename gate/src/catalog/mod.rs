//! What an application offers, how it declares that, and the gate that decides who may reach it.

mod builder;
mod call;
mod change;
pub mod design;
pub mod entity;
mod entity_design;
mod entry;
pub mod freedom;
mod gate;
mod naming;
mod offer_design;
mod operation;
mod options;
mod prompt;
pub mod reach;
mod resource;
pub mod retention;
mod undelivered;

use std::collections::HashMap;
use std::sync::OnceLock;

pub use builder::Builder;
pub use call::{Call, Context, ShownOnce};
pub(crate) use call::{Replay, Secrets};
pub use change::{Action, Change, PURGES};
use entity::{GivenByName, Registered};
pub use entry::{Definition, Entry};
use futures_util::future::BoxFuture;
pub use gate::{Gate, Granted};
pub use operation::{Effect, Operation, Spec};
pub use options::{Options, SurfaceSettings};
pub use prompt::{Prompt, PromptEntry, PromptSpec, Step};
pub use resource::{Listing, Read, Resource, Suggestions};
use serde_json::Value;
pub use undelivered::{Mend, Remedy, Undelivered};

use crate::ranking::Index;

/// Every operation, whoever asks. Anything shown to a caller comes from the [`Gate`] instead.
pub struct Catalog {
    operations: Vec<Entry>,
    entities: &'static [Registered],
    prompts: Vec<PromptEntry>,
    resources: Vec<Resource>,
    services: Vec<Service>,
    instructions: &'static str,
    by_meaning: &'static [&'static str],
    helped_by_meaning: &'static [&'static str],
    synonyms: &'static str,
    delivery: Option<&'static str>,
    undelivered: Option<Undelivered>,
    remark: Option<Remark>,
    /// Built on the first search.
    index: OnceLock<Index>,
}

/// Gives a field's name and a short text, or nothing.
pub type Remark = for<'a> fn(Spec, &'a mut Call<'_>) -> BoxFuture<'a, sqlx::Result<Option<(&'static str, String)>>>;

/// One domain of an application, behind `describe`, `query` and `call`.
#[derive(Clone, Copy, Debug)]
pub struct Service {
    pub name: &'static str,
    pub entities: &'static [&'static str],
}

impl Catalog {
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn delivery(&self) -> Option<&'static str> {
        self.delivery
    }

    pub(crate) fn undelivered(&self) -> Option<Undelivered> {
        self.undelivered
    }

    pub(crate) fn remark(&self) -> Option<Remark> {
        self.remark
    }

    pub fn operations(&self) -> &[Entry] {
        &self.operations
    }

    pub fn operation(&self, name: &str) -> Option<&Entry> {
        self.operations.iter().find(|entry| entry.spec.name == name)
    }

    pub fn prompts(&self) -> &[PromptEntry] {
        &self.prompts
    }

    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    pub fn entities(&self) -> &'static [Registered] {
        self.entities
    }

    pub fn entity(&self, name: &str) -> Option<&'static Registered> {
        self.entities().iter().find(|entity| entity.spec.name == name)
    }

    /// The entity of a record, from its id.
    pub fn entity_of(&self, id: &str) -> Option<&'static Registered> {
        let (prefix, _) = id.split_once('-')?;
        self.entities().iter().find(|entity| entity.prefix == prefix)
    }

    /// The entity that was named first, which most requests are about.
    pub fn main_entity(&self) -> Option<&'static Registered> {
        self.entities.first()
    }

    /// The domains that are served at `/mcp/{service}`.
    pub fn services(&self) -> &[Service] {
        &self.services
    }

    /// An entity that no service names belongs to the first.
    pub fn service_of(&self, entity: &str) -> Option<&Service> {
        self.services.iter().find(|service| service.entities.contains(&entity)).or(self.services.first())
    }

    /// What a client is told when it connects.
    pub fn instructions(&self) -> &'static str {
        self.instructions
    }

    pub fn searches_by_meaning(&self, operation: &str) -> bool {
        self.by_meaning.contains(&operation)
    }

    pub fn index(&self) -> &Index {
        self.index
            .get_or_init(|| Index::new(&Vec::from_iter(self.operations.iter().map(Entry::document)), self.synonyms))
    }

    /// The candidates that match the query at all, best first.
    pub fn rank<'a>(&self, query: &str, candidates: &[&'a Entry]) -> Vec<&'a Entry> {
        let mut allowed: HashMap<&str, &Entry> = candidates.iter().map(|entry| (entry.spec.name, *entry)).collect();
        self.index().search(query).into_iter().filter_map(|name| allowed.remove(name)).collect()
    }

    pub fn all_given_by_name(&self) -> impl Iterator<Item = &'static GivenByName> + use<> {
        self.entities().iter().flat_map(|entity| entity.spec.given_by_name)
    }

    pub fn given_by_name(&self, entity: &str) -> Option<&'static GivenByName> {
        self.all_given_by_name().find(|kind| kind.entity == entity)
    }

    /// The kind of record that this column refers to, if it is one that is given by name.
    pub fn named_in(&self, column: &str) -> Option<&'static GivenByName> {
        self.all_given_by_name().find(|kind| kind.column == column)
    }

    /// The id that a column of a change holds, if it holds one. A table that is no entity has bare numbers.
    pub fn id_in(&self, column: &str, value: &Value) -> Option<String> {
        match value {
            Value::Number(number) => Some(format!("{}-{number}", self.named_in(column)?.prefix)),
            Value::String(id) if column.ends_with("_id") && column != "external_id" => Some(id.clone()),
            _ => None,
        }
    }
}
