//! The eight operations of an entity: their names, what they do and what they return.

use serde_json::{Value, json};

use super::Registered;
use super::write::Item;
use crate::catalog::{Call, Definition, Effect, Entry, Spec};
use crate::values::error::Result;
use crate::values::output::Output;
use crate::values::paging::{Page, Shifted};
use crate::values::window::{CONTENT_BYTES, json_size};
use crate::values::{arguments, schema};

#[derive(Clone, Copy)]
pub(super) enum Verb {
    Create,
    Get,
    List,
    Update,
    Delete,
    BatchCreate,
    BatchUpdate,
    BatchDelete,
}

const VERBS: [(Verb, &str, Effect); 8] = [
    (Verb::Create, "create", Effect::Create),
    (Verb::Get, "get", Effect::Read),
    (Verb::List, "list", Effect::Read),
    (Verb::Update, "update", Effect::Update),
    (Verb::Delete, "delete", Effect::Delete),
    (Verb::BatchCreate, "batch_create", Effect::Create),
    (Verb::BatchUpdate, "batch_update", Effect::Update),
    (Verb::BatchDelete, "batch_delete", Effect::Delete),
];

impl Registered {
    /// The eight, then the entity's own.
    pub fn operations(&'static self) -> impl Iterator<Item = Entry> {
        let standard = VERBS.into_iter().map(move |(verb, word, effect)| {
            let spec = Spec {
                name: format!("{}_{word}", self.spec.name).leak(),
                category: self.spec.name,
                effect,
                roles: match effect {
                    Effect::Read => self.spec.readers,
                    Effect::Create => self.spec.creators.unwrap_or(self.spec.writers),
                    _ => self.spec.writers,
                },
                example: self.example(verb).to_string().leak(),
            };
            let entry = Entry::new(
                spec,
                move || Definition::new(effect, self.input_rules(verb), self.output_schema(verb)),
                move |arguments, call| Box::pin(async move { Output::of(&self.run(verb, arguments, call).await?) }),
            );
            entry.with_batch(match verb {
                Verb::BatchCreate | Verb::BatchUpdate => Some("items"),
                Verb::BatchDelete => Some("ids"),
                _ => None,
            })
        });
        standard.chain((self.own_operations)())
    }

    /// Whether this is the name of one of the eight.
    pub(crate) fn is_standard(&self, operation: &str) -> bool {
        let verb = operation.strip_prefix(self.spec.name).and_then(|rest| rest.strip_prefix('_'));
        VERBS.iter().any(|(_, word, _)| Some(*word) == verb)
    }

    async fn run(&self, verb: Verb, mut arguments: Value, call: &mut Call<'_>) -> Result<Value> {
        let (name, plural) = (self.spec.name, self.spec.plural);
        let ids = match verb {
            Verb::List => return self.list(arguments, call).await,
            Verb::Get => {
                let record = self.live_record(self.id_in(&arguments[self.id_argument()]), call).await?;
                return self.shown(record, arguments::parse(arguments["cursor"].take())?);
            }
            Verb::Delete => return Ok(json!({ name: self.delete(&arguments, call).await?.pop() })),
            Verb::BatchDelete => {
                let deleted = self.delete(&arguments, call).await?;
                return Ok(json!({ "count": deleted.len(), plural: deleted }));
            }
            Verb::Create => self.create(vec![Item::only(arguments)], call).await?,
            Verb::Update => self.update(vec![Item::only(arguments)], call).await?,
            Verb::BatchCreate => self.create(Item::batch(arguments, call), call).await?,
            Verb::BatchUpdate => self.update(Item::batch(arguments, call), call).await?,
        };
        if let (Verb::Create | Verb::Update, [id]) = (verb, &ids[..]) {
            return self.shown(self.live_record(*id, call).await?, None);
        }
        let mut written = json!(self.records(&ids, false, call).await?.into_iter().flatten().collect::<Vec<_>>());
        if json_size(&written) + json_size(&call.secrets.shown_once) > CONTENT_BYTES {
            written = ids.iter().map(|id| json!({ "id": self.spell(*id) })).collect();
        }
        Ok(json!({ "count": ids.len(), plural: written }))
    }

    fn output_schema(&self, verb: Verb) -> Value {
        let (name, plural) = (self.spec.name, self.spec.plural);
        let deleted = schema::object(
            json!({ "id": { "type": "string" }, "deleted": { "type": "boolean" }, "purged": { "type": "boolean" } }),
            json!(["id", "deleted", "purged"]),
        );
        let batch = |item: Value| {
            let properties = json!({ "count": { "type": "integer" }, plural: { "type": "array", "items": item } });
            schema::object(properties, json!(["count", plural]))
        };
        let summary = || self.shape().output_schema(self.summary_fields());
        match verb {
            Verb::Create | Verb::Get | Verb::Update => self.shown_schema(),
            Verb::Delete => schema::object(json!({ name: deleted }), json!([name])),
            Verb::BatchCreate | Verb::BatchUpdate => batch(summary()),
            Verb::BatchDelete => batch(deleted),
            Verb::List => {
                let mut page = schema::output::<Page>();
                let about = "Summaries, or the `fields` asked for. A value too long for a list is named in `omitted`.";
                page["properties"][plural] = json!({ "type": "array", "items": summary(), "description": about });
                page["properties"][super::list::SHIFTED] = schema::output::<Shifted>();
                page
            }
        }
    }

    fn example(&self, verb: Verb) -> Value {
        let parsed = |text| serde_json::from_str::<Value>(text).unwrap_or_default();
        let id = self.spell(self.spec.example_id);
        let with_id = |mut fields: Value| {
            fields.as_object_mut().map(|fields| fields.shift_insert(0, self.id_argument(), id.clone().into()));
            fields
        };
        match verb {
            Verb::Create => parsed(self.spec.example),
            Verb::Get | Verb::Delete => with_id(json!({})),
            Verb::List => json!({ "limit": 5 }),
            Verb::Update => with_id(parsed(self.spec.example_update)),
            Verb::BatchCreate => json!({ "items": [self.example(Verb::Create)] }),
            Verb::BatchUpdate => json!({ "items": [self.example(Verb::Update)] }),
            Verb::BatchDelete => json!({ "ids": [id] }),
        }
    }
}
