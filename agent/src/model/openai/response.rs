//! Reads a response: an error, a stream of chunks, or one whole completion.

use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use reqwest::Response;
use serde_json::Value;
use sse_stream::SseStream;

use super::draft::Draft;
use super::failure::Failure;
use crate::model::OnText;
use crate::retry_after;

/// A stream spends a few hundred bytes on each token.
const MAX_STREAM_BYTES: usize = 16 << 20;
const MAX_BODY_BYTES: usize = 2 << 20;
const WAIT_FOR_END: Duration = Duration::from_millis(50);

pub async fn read(response: Response, draft: &mut Draft, on_text: OnText<'_>) -> Result<(), Failure> {
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let status = response.status();
    if !status.is_success() {
        let precise = header("retry-after-ms").and_then(retry_after::parse_millis);
        let retry_after = precise.or_else(|| retry_after::parse(header("retry-after")?));
        let body = whole(response).await.unwrap_or_default();
        let failure = Failure::refused(status.as_u16(), &body);
        return Err(Failure { retry_after: retry_after.max(failure.retry_after), ..failure });
    }
    if header("content-type").is_some_and(|kind| kind.to_ascii_lowercase().starts_with("text/event-stream")) {
        return read_stream(response, draft, on_text).await;
    }
    let completion: Value = serde_json::from_slice(&whole(response).await?).unwrap_or_default();
    draft.add(&completion, on_text)?;
    if completion["choices"][0].is_object() { Ok(()) } else { Err(Failure::not_the_api()) }
}

async fn read_stream(response: Response, draft: &mut Draft, on_text: OnText<'_>) -> Result<(), Failure> {
    let mut received = 0;
    let mut events = SseStream::from_bytes_stream(response.bytes_stream().map(move |bytes| {
        let bytes = bytes.map_err(io::Error::other)?;
        received += bytes.len();
        if received > MAX_STREAM_BYTES { Err(io::Error::from(io::ErrorKind::FileTooLarge)) } else { Ok(bytes) }
    }));
    while let Some(event) = events.next().await {
        let data = match event {
            Ok(event) => event.data.unwrap_or_default(),
            Err(sse_stream::Error::Body(error)) => match error.downcast_ref().map(io::Error::kind) {
                Some(io::ErrorKind::FileTooLarge) => return Err(Failure::too_long()),
                _ => break,
            },
            Err(_) => return Err(Failure::not_the_api()),
        };
        match data.trim() {
            "" => {}
            "[DONE]" => {
                // A connection is used again only if its response was read to the end.
                let _ = tokio::time::timeout(WAIT_FOR_END, events.next()).await;
                return Ok(());
            }
            chunk => draft.add(&serde_json::from_str(chunk).map_err(|_| Failure::not_the_api())?, on_text)?,
        }
    }
    if draft.has_ended() { Ok(()) } else { Err(Failure::cut_short()) }
}

async fn whole(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await.map_err(|_| Failure::cut_short())? {
        if body.len() + bytes.len() > MAX_BODY_BYTES {
            return Err(Failure::too_long());
        }
        body.extend_from_slice(&bytes);
    }
    Ok(body)
}
