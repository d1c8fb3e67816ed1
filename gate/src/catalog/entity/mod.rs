//! An entity is declared once, and gets its eight operations from here.
//!
//! Column and table names come only from declarations. Values travel as one bound jsonb.

mod delete;
mod draft;
mod inputs;
mod list;
mod operations;
mod read;
mod registered;
mod ruled;
mod shape;
mod store;
mod write;

pub use draft::Draft;
pub use list::OwnFilters;
pub use read::{Record, Shown, fetch, lock, present, require};
pub use registered::Registered;
pub use ruled::{Filter, Named, RuleField, Test};

use crate::db::Tx;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::access::Role;
use crate::catalog::{Call, Change, Entry};
use crate::values::error::Result;
use crate::values::types::{Id, Kind};

pub use shape::Shape;
pub use write::{create, set, update};

/// The struct holds the fields that callers may write, each a column of the same name. Its doc
/// comment says what the entity is, and its `Option`s and serde defaults what a create may leave out.
///
/// The hooks get a whole batch, so that they can ask the database once for all of it. They run
/// with the whole team's view even for a customer or an agent with a scope; `call.caller` still says who is asking.
pub trait Entity: DeserializeOwned + Serialize + JsonSchema + Send + Sync + Sized + 'static {
    type Kind: Kind;
    /// The fields that callers read but never write, besides id, version and the three times.
    type Managed: JsonSchema;

    const SPEC: EntitySpec;

    /// Validates and completes records before a create or update stores them.
    fn before_write(_drafts: &mut [Draft<Self>], _call: &mut Call<'_>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Stores what lives in other tables.
    fn after_write(_drafts: &[Draft<Self>], _call: &mut Call<'_>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// May refuse a delete or purge. The records exist and are locked.
    fn before_delete(_ids: &[Id<Self::Kind>], _call: &mut Call<'_>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Finds the record that the argument at `path` names, if its [`Kind::HAS_ALIASES`]. `tx` sees what the caller does.
    fn resolve_id(text: &str, path: &str, _tx: &mut Tx) -> impl Future<Output = Result<Id<Self::Kind>>> + Send {
        async move { crate::values::arguments::id_number(Self::Kind::PREFIX, text, path).map(Id::new) }
    }

    /// Its operations beyond the eight.
    fn operations() -> Vec<Entry> {
        Vec::new()
    }
}

/// Start from [`EntitySpec::named`], and state only what differs. In SQL, the row is `r`.
#[derive(Clone, Copy)]
pub struct EntitySpec {
    pub name: &'static str,
    /// The key of a list in results.
    pub plural: &'static str,
    pub table: &'static str,

    pub readers: &'static [Role],
    pub writers: &'static [Role],
    /// Who may create, if more than `writers`.
    pub creators: Option<&'static [Role]>,
    /// When a change needs a person whatever `auto_approve` says.
    pub guard: Guard,
    /// The only fields that a customer sees or filters by, besides id and the times.
    pub public: &'static [&'static str],
    /// The only fields that a customer may send.
    pub customer_writes: &'static [&'static str],
    /// A column of user ids. Everyone but an admin reaches only the rows that hold their own.
    pub owner: Option<&'static str>,
    /// Why updates and deletes are refused, if they are.
    pub append_only: Option<&'static str>,

    /// The fields that a list shows, besides id and created_at. Their text must be short.
    pub summary: &'static [&'static str],
    /// The fields that a list can be filtered by, for equality.
    pub filters: &'static [&'static str],
    /// The SQL text that a list's `query` looks in, such as `r.name`.
    pub search: Option<&'static str>,
    /// The time column by which a list can also be sorted, as `due`.
    pub deadline: Option<&'static str>,
    /// Arguments of a list that the application turns into SQL itself.
    pub own_filters: Option<OwnFilters>,
    /// Which of the table's rows are this entity's, as SQL.
    pub rows: &'static str,
    /// Fields that are no column, each with the SQL that reads it. A hook stores a writable one.
    /// An entry for `updated_at` can keep internal changes from a customer, whose lists then sort by it too.
    pub computed: &'static [(&'static str, &'static str)],
    /// Writable fields that are no column and are never read back. They are `Option`s, for a hook to store.
    pub write_only: &'static [&'static str],
    /// `Option` fields that a create needs nevertheless.
    pub required: &'static [&'static str],
    /// Fields that an update cannot change.
    pub create_only: &'static [&'static str],
    /// Columns that the server keeps up by itself. A change to one does not make an approval stale.
    pub bookkeeping: &'static [&'static str],
    /// Managed fields that callers try to write, each with the operations that do change it.
    pub set_by: &'static [(&'static str, &'static [&'static str])],
    /// SQL that gives `$1` new ids, if they do not come from the table's own sequence.
    pub new_ids: Option<&'static str>,

    /// The SQL text that a reviewer knows a record by. The default is its `name` or `title`, or else the names of
    /// the records that it refers to.
    pub title: Option<&'static str>,
    /// What a reviewer calls the record in a change, such as "reply". The default is the entity's name.
    pub called: Option<fn(&Change) -> &'static str>,
    /// Words for a change that "Change the …" would tell badly, such as "Publish this note". The record's name follows.
    pub verb: Option<fn(&Change) -> Option<&'static str>>,
    /// Columns that go without saying.
    pub untold: &'static [&'static str],
    /// What stands beside a request that is about one of its records, and on that record's own page.
    pub overview: Option<Overview>,
    /// A text field that a reviewer may rewrite before approving.
    pub editable: Option<&'static str>,
    /// Records that a write of this entity names, and makes on first use.
    pub given_by_name: &'static [GivenByName],
    /// Entities whose records steer what a write does. A failed approval names their last change.
    pub follows: &'static [&'static str],
    /// Other entities' operations that change its records, so that `check` applies its guard to them.
    pub also_changed_by: &'static [&'static str],
    /// Whether its writes lead to requests to other servers.
    pub reaches_outside: bool,
    pub reveals: Option<Reveals>,
    /// A SELECT of the messages that outsiders can read on all records: `thread`, the record's number, and the
    /// message's `id`, `record_id`, `author`, `from_outsider`, `created_at` and `body`.
    pub conversation: Option<&'static str>,
    /// Picks the changes that answer the parent's conversation. They are held once someone else adds to it.
    pub answers: Option<fn(&Change) -> bool>,

    /// On the main entity: what a rule's `where` and an agent's `scope` can test.
    pub conditions: &'static [Filter],
    /// Filters that a rule's author may expect and cannot have, each with the reason.
    pub unfit_conditions: &'static [(&'static str, &'static str)],
    pub rule_fields: &'static [RuleField],
    /// Columns that follow from others, each with those others. They need no rule of their own, and `undo` puts them back.
    pub derived: &'static [(&'static str, &'static [&'static str])],
    /// SQL that says why a change cannot be taken back, or NULL. `undo` asks once it has reversed the change in
    /// the row `r`. `$2` has the columns that the change had set, and `$3` its action.
    pub irrevocable: Option<&'static str>,

    /// Arguments for a create, as JSON, that work on the demo tenant.
    pub example: &'static str,
    /// Fields for an update of the demo tenant's record `example_id`.
    pub example_update: &'static str,
    pub example_id: i64,
}

/// A kind of record, such as a tag, with a `name` that is unique in any letter case.
#[derive(Clone, Copy)]
pub struct GivenByName {
    pub entity: &'static str,
    pub prefix: &'static str,
    pub table: &'static str,
    /// The column that refers to one.
    pub column: &'static str,
    /// Whether a new one is rare enough to warn the reviewer of.
    pub warns: bool,
}

/// SQL texts about the row `r`.
#[derive(Clone, Copy)]
pub struct Overview {
    /// Short ones, each with its label.
    pub facts: &'static [(&'static str, &'static str)],
    pub text: &'static str,
    /// The address of the original in another system.
    pub link: &'static str,
    /// A SELECT of all messages on all records: `thread`, the record's number, and the message's `id`, `author`,
    /// `from_outsider`, `is_public`, `created_at`, `body` and `delivery`.
    pub messages: &'static str,
}

/// What a change shows to a new reader, besides the record itself.
#[derive(Clone, Copy)]
pub struct Reveals {
    pub when: fn(&Change) -> bool,
    /// A SELECT of what the readers of all records can read: `parent`, the record's number, and the part's
    /// `entity`, `prefix`, `id`, and its `content` and `audience` as jsonb.
    pub parts: &'static str,
}

/// Stolen data leaves through text that outsiders read, or through credentials, roles and destinations.
#[derive(Clone, Copy)]
pub enum Guard {
    /// Only the team ever sees it.
    Never,
    /// Every change needs a person. The text completes "it ...", as in "changes a credential".
    Always(&'static str),
    /// The changes that the function picks need a person.
    When(&'static str, fn(&Change) -> bool),
}

impl EntitySpec {
    /// The closed defaults: admins only, nothing public, and every change needs a person.
    pub const fn named(name: &'static str, plural: &'static str) -> Self {
        Self {
            name,
            plural,
            table: plural,
            readers: Role::ADMINS,
            writers: Role::ADMINS,
            creators: None,
            guard: Guard::Always("changes a record that is not declared internal"),
            public: &[],
            customer_writes: &[],
            owner: None,
            append_only: None,
            summary: &[],
            filters: &[],
            search: None,
            deadline: None,
            own_filters: None,
            rows: "true",
            computed: &[],
            write_only: &[],
            required: &[],
            create_only: &[],
            bookkeeping: &[],
            set_by: &[],
            new_ids: None,
            title: None,
            called: None,
            verb: None,
            untold: &[],
            overview: None,
            editable: None,
            given_by_name: &[],
            follows: &[],
            also_changed_by: &[],
            reaches_outside: false,
            reveals: None,
            conversation: None,
            answers: None,
            conditions: &[],
            unfit_conditions: &[],
            rule_fields: &[],
            derived: &[],
            irrevocable: None,
            example: "{}",
            example_update: "{}",
            example_id: 1,
        }
    }
}
