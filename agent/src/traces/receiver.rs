//! `tickets-agent traces`: an OTLP/HTTP receiver that prints what it gets, and keeps nothing.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode as SpanStatus;
use prost::Message;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

const PROTOBUF: &str = "application/x-protobuf";
const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_WAITING_SPANS: usize = 10_000;
/// After a trace's root, the other process may still have spans to send.
const WAIT_AFTER_ROOT: Duration = Duration::from_millis(1200);
/// A root ends last, and one that belongs to another client may never come.
const WAIT_FOR_ROOT: Duration = Duration::from_secs(60);

/// A span as it arrived. Ids are hexadecimal, and a root's `parent` is empty.
#[derive(Debug)]
pub struct Received {
    pub service: String,
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub name: String,
    pub start_nanos: u64,
    pub end_nanos: u64,
    pub attributes: BTreeMap<String, String>,
    pub failure: Option<String>,
}

/// Listens on loopback. Gives the endpoint's URL, and each span that is sent to it.
pub async fn listen(port: u16) -> anyhow::Result<(String, mpsc::Receiver<Received>)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    let url = format!("http://{}", listener.local_addr()?);
    let (sender, spans) = mpsc::channel(MAX_WAITING_SPANS);
    let router = Router::new().route("/v1/traces", post(receive)).layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
    tokio::spawn(axum::serve(listener, router.with_state(sender)).into_future());
    Ok((url, spans))
}

/// Prints each trace as a tree, until Ctrl-C or SIGTERM.
pub async fn print_traces(port: u16) -> anyhow::Result<()> {
    let mut stop = std::pin::pin!(tickets_common::shutdown_signal()?);
    let (url, mut spans) = listen(port).await?;
    eprintln!("Waiting for traces. Start the server and the agent with OTEL_EXPORTER_OTLP_ENDPOINT={url}");
    let mut waiting = HashMap::<String, (Instant, Vec<Received>)>::new();
    let mut ticks = tokio::time::interval(Duration::from_millis(200));
    loop {
        let is_idle = spans.is_empty();
        let is_stopping = tokio::select! {
            Some(span) = spans.recv() => {
                let (last_heard, trace) = waiting.entry(span.trace.clone()).or_insert((Instant::now(), Vec::new()));
                *last_heard = Instant::now();
                trace.push(span);
                continue;
            }
            _ = ticks.tick() => false,
            () = &mut stop, if is_idle => true,
        };
        let is_full = waiting.values().map(|(_, trace)| trace.len()).sum::<usize>() > MAX_WAITING_SPANS;
        let due = waiting.extract_if(|_, (last_heard, trace)| {
            let wait = if trace.iter().any(|span| span.parent.is_empty()) { WAIT_AFTER_ROOT } else { WAIT_FOR_ROOT };
            is_stopping || is_full || last_heard.elapsed() > wait
        });
        let mut due = Vec::from_iter(due.map(|(_, (_, trace))| trace));
        due.sort_by_key(|trace| trace[0].start_nanos);
        due.into_iter().try_for_each(|trace| tickets_common::print(super::tree::draw(trace)))?;
        if is_stopping {
            return Ok(());
        }
    }
}

async fn receive(State(sender): State<mpsc::Sender<Received>>, headers: HeaderMap, body: Bytes) -> Response {
    let is_protobuf = headers.get(CONTENT_TYPE).is_some_and(|kind| kind == PROTOBUF);
    let (true, Ok(request)) = (is_protobuf, ExportTraceServiceRequest::decode(body)) else {
        return (StatusCode::BAD_REQUEST, format!("Send OTLP as uncompressed {PROTOBUF}.\n")).into_response();
    };
    for group in request.resource_spans {
        let service = as_text(group.resource.unwrap_or_default().attributes).remove("service.name").unwrap_or_default();
        for span in group.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            let received = Received {
                service: service.clone(),
                trace: hex(&span.trace_id),
                id: hex(&span.span_id),
                parent: hex(&span.parent_span_id),
                name: span.name,
                start_nanos: span.start_time_unix_nano,
                end_nanos: span.end_time_unix_nano,
                attributes: as_text(span.attributes),
                failure: span.status.filter(|status| status.code() == SpanStatus::Error).map(|status| status.message),
            };
            if sender.send(received).await.is_err() {
                return StatusCode::SERVICE_UNAVAILABLE.into_response();
            }
        }
    }
    [(CONTENT_TYPE, PROTOBUF)].into_response()
}

fn as_text(attributes: Vec<KeyValue>) -> BTreeMap<String, String> {
    let text = |value| match value {
        any_value::Value::StringValue(text) => text,
        any_value::Value::IntValue(number) => number.to_string(),
        other => format!("{other:?}"),
    };
    attributes.into_iter().filter_map(|pair| Some((pair.key, text(pair.value?.value?)))).collect()
}

fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}
