//! The server's span for one call. It holds no argument, result or message, since those quote records.

use mcp_gate_base::telemetry::{KeyValue, Span};

use crate::access::Caller;
use crate::values::error::{Result, ToolError};

/// Runs `call` in a span, under the caller's own if `traceparent` names one.
pub fn traced<T, F: Future<Output = Result<T>>>(
    caller: &Caller,
    traceparent: Option<&str>,
    call: F,
) -> impl Future<Output = Result<T>> + use<T, F> {
    traced_as("tools/call", caller, traceparent, call)
}

/// The same for another `method` of MCP.
pub fn traced_as<T, F: Future<Output = Result<T>>>(
    method: &'static str,
    caller: &Caller,
    traceparent: Option<&str>,
    call: F,
) -> impl Future<Output = Result<T>> + use<T, F> {
    let span = Span::serve(method, traceparent);
    span.set(|| {
        [
            KeyValue::new("mcp.method.name", method),
            KeyValue::new(attribute("tenant"), caller.tenant),
            KeyValue::new(attribute("agent"), caller.tools.label().to_owned()),
        ]
    });
    // An `async fn` would hold the call's large future twice.
    futures_util::FutureExt::inspect(span.around(call), move |result| {
        let error = result.as_ref().err();
        span.set(|| [KeyValue::new(attribute("outcome"), error.map_or("ok", ToolError::outcome))]);
        span.end(|| error.filter(|error| !matches!(error, ToolError::Waiting(_))).map(|error| error.outcome().into()));
    })
}

fn attribute(name: &str) -> String {
    format!("{}.{name}", mcp_gate_base::program::prefix())
}
