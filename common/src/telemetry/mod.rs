//! Where logs and spans go. The two are apart: the log level never hides a span, and no span's text is logged.

mod export;
mod span;

pub use export::{ENDPOINT_SETTINGS, Exporting, export_traces};
pub use opentelemetry::KeyValue;
pub use opentelemetry::trace::SpanKind;
pub use span::{Span, TRACEPARENT, current_traceparent, rename_current_span};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Libraries stay silent at every level, because they log requests, and requests hold ticket text.
pub fn log_to_stderr(level: LevelFilter) {
    let ours = Targets::new().with_target("tickets_", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry().with(lines).with(ours).init();
}
