//! The server's span for one call. It holds no argument, result or message, since those quote tickets.

use tickets_common::telemetry::{KeyValue, Span};

use crate::access::Caller;
use crate::error::{Result, ToolError};

/// Runs `call` in a span, under the caller's own if `traceparent` names one.
pub fn traced<T, F: Future<Output = Result<T>>>(
    caller: &Caller,
    traceparent: Option<&str>,
    call: F,
) -> impl Future<Output = Result<T>> + use<T, F> {
    let span = Span::serve("tools/call", traceparent);
    span.set(|| {
        [
            KeyValue::new("mcp.method.name", "tools/call"),
            KeyValue::new("tickets.tenant", caller.tenant),
            KeyValue::new("tickets.agent", caller.tools.label().to_owned()),
        ]
    });
    // An `async fn` would hold the call's large future twice.
    futures_util::FutureExt::inspect(span.around(call), move |result| {
        let error = result.as_ref().err();
        span.set(|| [KeyValue::new("tickets.outcome", error.map_or("ok", ToolError::outcome))]);
        span.end(|| error.filter(|error| !matches!(error, ToolError::Waiting(_))).map(|error| error.outcome().into()));
    })
}
