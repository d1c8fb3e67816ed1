//! Every operation that this server implements.

use std::sync::{Arc, LazyLock, OnceLock};

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

use crate::error::Result;
use crate::operation::{Call, Operation, Spec};
use crate::{arguments, schema, tools};

static CATALOG: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    vec![
        Entry::of::<tools::SearchTickets>(),
        Entry::of::<tools::GetTicket>(),
        Entry::of::<tools::SearchTicketEvents>(),
        Entry::of::<tools::CountTickets>(),
    ]
});

/// The whole catalog, whoever asks. Anything shown to a caller comes from [`crate::access::Gate`] instead.
pub fn all() -> &'static [Entry] {
    &CATALOG
}

type Handler = for<'a> fn(Value, &'a mut Call<'_>) -> BoxFuture<'a, Result<Value>>;

/// An operation with its types erased.
pub struct Entry {
    pub spec: Spec,
    /// Built on first use, so that the start does not wait for schemas that nobody asks for.
    definition: OnceLock<Definition>,
    define: fn() -> Definition,
    handler: Handler,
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
    fn of<O: Operation>() -> Self {
        Self {
            spec: O::SPEC,
            definition: OnceLock::new(),
            define: || Definition::new(schema::input::<O>(), schema::output::<O::Output>()),
            handler: |input, call| {
                Box::pin(async move { Ok(serde_json::to_value(arguments::parse::<O>(input)?.run(call).await?)?) })
            },
        }
    }

    pub fn definition(&self) -> &Definition {
        self.definition.get_or_init(self.define)
    }

    pub(crate) async fn run(&self, arguments: Value, call: &mut Call<'_>) -> Result<Value> {
        (self.handler)(arguments, call).await
    }
}

impl Definition {
    fn new(mut rules: Value, mut output: Value) -> Self {
        let description = rules.as_object_mut().and_then(|root| root.shift_remove("description"));
        output["properties"]["notice"] = serde_json::json!({ "type": "string" });
        Self {
            description: description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
            input_schema: Arc::new(schema::published(rules.clone())),
            output_schema: Arc::new(schema::published(output)),
            rules,
        }
    }
}
