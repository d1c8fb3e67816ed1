//! Every operation that this server implements.

use std::sync::{Arc, LazyLock, OnceLock};

use futures_util::future::BoxFuture;
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::operation::{Call, Effect, Operation, ShownOnce, Spec};
use crate::output::Output;
use crate::{arguments, entities, schema, tools};

static CATALOG: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let hand_written = [
        Entry::of::<tools::SearchTickets>(),
        Entry::of::<tools::GetTicket>(),
        Entry::of::<tools::SearchTicketEvents>(),
        Entry::of::<tools::CountTickets>(),
        Entry::of::<tools::SearchTicketsByMeaning>(),
        Entry::of::<tools::FindSimilarTickets>(),
    ];
    hand_written.into_iter().chain(entities::all().iter().flat_map(|entity| entity.operations())).collect()
});

/// The whole catalog, whoever asks. Anything shown to a caller comes from [`crate::access::Gate`] instead.
pub fn all() -> &'static [Entry] {
    &CATALOG
}

type Handler = dyn for<'a> Fn(Value, &'a mut Call<'_>) -> BoxFuture<'a, Result<Output>> + Send + Sync;

/// An operation with its types erased.
pub struct Entry {
    pub spec: Spec,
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
        Self::new(
            O::SPEC,
            || Definition::new(O::SPEC.effect, schema::input::<O>(), schema::output::<O::Output>()),
            |input, call| Box::pin(async move { Output::of(&arguments::parse::<O>(input)?.run(call).await?) }),
        )
    }

    pub(crate) fn new(
        spec: Spec,
        define: impl Fn() -> Definition + Send + Sync + 'static,
        handler: impl for<'a> Fn(Value, &'a mut Call<'_>) -> BoxFuture<'a, Result<Output>> + Send + Sync + 'static,
    ) -> Self {
        Self { spec, definition: OnceLock::new(), define: Box::new(define), handler: Box::new(handler) }
    }

    pub fn definition(&self) -> &Definition {
        self.definition.get_or_init(&self.define)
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
