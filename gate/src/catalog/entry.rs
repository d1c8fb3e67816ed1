//! An operation with its types erased, and the schemas that it is listed with.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use serde_json::{Map, Value, json};

use super::{Call, Effect, Operation, ShownOnce, Spec};
use crate::ranking::Document;
use crate::values::error::Result;
use crate::values::output::Output;
use crate::values::{arguments, schema};

type Handler = dyn for<'a> Fn(Value, &'a mut Call<'_>) -> BoxFuture<'a, Result<Output>> + Send + Sync;

pub struct Entry {
    pub spec: Spec,
    /// For a batch that can be approved in part: the argument that lists its items.
    pub batch: Option<&'static str>,
    pub(crate) as_repeat: fn(&mut Value),
    /// Built on first use, so that the start does not wait for schemas that nobody asks for.
    definition: OnceLock<Definition>,
    define: Box<dyn Fn() -> Definition + Send + Sync>,
    handler: Box<Handler>,
}

/// How an operation presents itself.
pub struct Definition {
    pub description: String,
    /// The input schema with this server's own formats, which [`arguments::clean`] enforces.
    pub rules: Value,
    pub input_schema: Arc<Map<String, Value>>,
    pub output_schema: Arc<Map<String, Value>>,
}

impl Entry {
    pub fn of<O: Operation>() -> Self {
        let entry = Self::new(
            O::SPEC,
            || Definition::new(O::SPEC.effect, schema::input::<O>(), schema::output::<O::Output>()),
            |input, call| Box::pin(async move { Output::of(&arguments::parse::<O>(input)?.run(call).await?) }),
        );
        Self { as_repeat: O::as_repeat, batch: O::BATCH, ..entry }
    }

    pub(crate) fn new(
        spec: Spec,
        define: impl Fn() -> Definition + Send + Sync + 'static,
        handler: impl for<'a> Fn(Value, &'a mut Call<'_>) -> BoxFuture<'a, Result<Output>> + Send + Sync + 'static,
    ) -> Self {
        let (define, handler) = (Box::new(define), Box::new(handler));
        Self { spec, batch: None, as_repeat: |_| (), definition: OnceLock::new(), define, handler }
    }

    pub(crate) fn with_batch(self, batch: Option<&'static str>) -> Self {
        Self { batch, ..self }
    }

    pub fn definition(&self) -> &Definition {
        self.definition.get_or_init(&self.define)
    }

    /// What tool search reads of it.
    pub fn document(&self) -> Document<'_> {
        let definition = self.definition();
        Document {
            name: self.spec.name,
            category: self.spec.category,
            description: &definition.description,
            arguments: definition.input_schema.get("properties").and_then(Value::as_object),
            writes: self.spec.effect.is_write(),
        }
    }

    /// Only a search or a batch can ask for less.
    pub(crate) fn advice_on_timeout(&self) -> &'static str {
        if self.batch.is_some() {
            "Send fewer items, since another change may hold some of their records."
        } else if !self.spec.effect.is_write() && self.definition().rules["properties"].get("limit").is_some() {
            "Add a filter, such as a date range."
        } else {
            "The database may be busy, or another change may hold the same records."
        }
    }

    pub(crate) async fn run(&self, arguments: Value, call: &mut Call<'_>) -> Result<Output> {
        (self.handler)(arguments, call).await
    }
}

impl Definition {
    /// Adds the arguments and result fields that dispatch handles for every operation.
    pub(crate) fn new(effect: Effect, mut rules: Value, mut output: Value) -> Self {
        let description = rules.as_object_mut().and_then(|root| root.shift_remove("description"));
        output["properties"]["notice"] = json!({ "type": "string" });
        if effect.is_write() {
            let about = "Any unique text. Sending the call again with it applies it only once.";
            rules["properties"]["idempotency_key"] =
                json!({ "type": "string", "maxLength": 200, "description": about });
            output["properties"]["approval"] = json!({ "type": "object" });
            output["properties"]["shown_once"] = schema::output::<Vec<ShownOnce>>();
        }
        Self {
            description: description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
            input_schema: Arc::new(schema::published(rules.clone())),
            output_schema: Arc::new(schema::published(output)),
            rules,
        }
    }
}
