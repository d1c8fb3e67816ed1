//! Sending spans over OTLP/HTTP, from a thread of its own, so that no call waits for the receiver.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, RetryPolicy, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, SdkTracer, SdkTracerProvider, SpanData, SpanExporter,
};

use crate::trust::{ADD_AUTHORITY, tls};

/// The first one that is set counts.
pub const ENDPOINT_SETTINGS: [&str; 2] = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"];
/// The standard's 5 s is a long wait for someone who has just asked a question.
const SEND_EVERY: Duration = Duration::from_millis(500);
/// Spans hold their SQL, so the standard's 512 take megabytes to encode.
const SPANS_A_BATCH: usize = 128;
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
const LAST_SEND_TIMEOUT: Duration = Duration::from_secs(2);

/// Empty while traces are off.
pub(super) static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// Sends the remaining spans when dropped.
#[must_use]
pub struct Exporting(SdkTracerProvider);

/// Turns traces on, if an endpoint is set. Call it outside the async runtime.
pub fn export_traces(service: &'static str) -> anyhow::Result<Option<Exporting>> {
    let is_disabled = setting("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let endpoint = ENDPOINT_SETTINGS.into_iter().find_map(|name| Some((name, setting(name)?)));
    let Some((name, endpoint)) = endpoint.filter(|_| !is_disabled) else { return Ok(None) };
    // The exporter does not say why it could not connect.
    let advice = match url::Url::parse(&endpoint).as_ref().map(url::Url::scheme) {
        Ok("http") => format!("Is an OTLP/HTTP receiver at {name}?"),
        Ok("https") => format!("Is an OTLP/HTTP receiver at {name}? {ADD_AUTHORITY}"),
        _ => bail!("{name} must be an http:// or https:// URL, such as http://127.0.0.1:4318"),
    };

    let http = reqwest::blocking::Client::builder().tls_backend_preconfigured(tls()).timeout(SEND_TIMEOUT);
    let otlp = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .with_http_client(http.redirect(reqwest::redirect::Policy::none()).build()?)
        .with_protocol(Protocol::HttpBinary)
        .with_retry_policy(RetryPolicy::disabled())
        .build()
        .context("the OTEL_EXPORTER_OTLP_* settings cannot be used")?;
    let mut batches = BatchConfigBuilder::default();
    if setting("OTEL_BSP_SCHEDULE_DELAY").is_none() {
        batches = batches.with_scheduled_delay(SEND_EVERY);
    }
    if setting("OTEL_BSP_MAX_EXPORT_BATCH_SIZE").is_none() {
        batches = batches.with_max_export_batch_size(SPANS_A_BATCH);
    }
    let exporter = WarnsOfLoss { otlp, advice, is_failing: AtomicBool::new(false) };
    let service = setting("OTEL_SERVICE_NAME").unwrap_or_else(|| service.to_owned());
    let provider = SdkTracerProvider::builder()
        .with_span_processor(BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build())
        .with_resource(Resource::builder().with_service_name(service).build())
        .build();
    TRACER.get_or_init(|| provider.tracer(crate::program::name()));
    Ok(Some(Exporting(provider)))
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl Drop for Exporting {
    fn drop(&mut self) {
        if self.0.shutdown_with_timeout(LAST_SEND_TIMEOUT).is_err() {
            tracing::warn!("The last spans could not be sent");
        }
    }
}

/// Warns once for each run of failures. The SDK itself drops spans in silence.
#[derive(Debug)]
struct WarnsOfLoss {
    otlp: opentelemetry_otlp::SpanExporter,
    advice: String,
    is_failing: AtomicBool,
}

impl SpanExporter for WarnsOfLoss {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.otlp.export(batch).await;
        if let (false, Err(error)) = (self.is_failing.swap(sent.is_err(), Ordering::Relaxed), &sent) {
            tracing::warn!("Spans are being lost. {} ({error})", self.advice);
        }
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
