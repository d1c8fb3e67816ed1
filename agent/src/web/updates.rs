//! What the page is told about an answer. Everything passes the guardrails' masks here, or has already.

use serde_json::{Value, json};

use crate::answer::{Answer, Event, Stop};
use crate::guardrails::Guardrails;

pub fn question(guardrails: &Guardrails, text: &str) -> Value {
    json!({ "type": "question", "text": guardrails.mask(text) })
}

pub fn event(guardrails: &Guardrails, event: &Event<'_>) -> Value {
    match event {
        Event::Text(text) => json!({ "type": "text", "text": text }),
        Event::ToolStarted(used) => json!({
            "type": "tool_started",
            "number": used.number,
            "name": guardrails.mask(&used.name),
            "arguments": guardrails.mask_json(&json!(used.arguments)),
        }),
        Event::ToolFinished(used) => json!({
            "type": "tool_finished",
            "number": used.number,
            "millis": used.timing.millis,
            "result": used.result.as_ref().ok().map(|result| guardrails.mask_json(result)),
            "error": used.result.as_ref().err().map(|error| guardrails.mask(error)),
            "approval": used.approval(),
        }),
    }
}

pub fn done(guardrails: &Guardrails, answer: &Answer) -> Value {
    let models = answer.model_calls.iter().map(|call| ("model", "model".to_owned(), call.timing));
    let tools = answer.tool_calls.iter().map(|call| ("tool", guardrails.mask(&call.name), call.timing));
    // A call that never finished has no timing.
    let mut spans = Vec::from_iter(models.chain(tools).filter(|(.., timing)| timing.start > 0.0));
    spans.sort_by(|(.., one), (.., other)| one.start.total_cmp(&other.start));
    let spans = spans.into_iter().map(
        |(kind, name, timing)| json!({ "kind": kind, "name": name, "start": timing.start, "millis": timing.millis }),
    );
    json!({
        "type": "done",
        "stopped": answer.stopped.as_ref().map(Stop::reason),
        "millis": answer.millis,
        "usage": answer.usage(),
        "spans": Vec::from_iter(spans),
    })
}

pub fn cut_short(reason: &str) -> Value {
    json!({ "type": "done", "stopped": reason, "spans": [] })
}
