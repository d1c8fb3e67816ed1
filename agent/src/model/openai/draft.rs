//! Puts a reply together from its chunks. Endpoints differ most in how they cut up tool calls.

use rand::distr::{Alphanumeric, SampleString};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::failure::Failure;
use super::reasoning;
use crate::model::{Echo, OnText, Reply, RequestedCall, Usage};

/// Of text, reasoning and arguments together.
const MAX_BYTES: usize = 1 << 20;
const MAX_CALLS: usize = 1000;

#[derive(Default)]
pub struct Draft {
    text: String,
    reasoning: Echo,
    /// Each with the index that the endpoint gave it.
    calls: Vec<(Option<u64>, RequestedCall)>,
    usage: Option<Usage>,
    finish_reason: Option<String>,
    bytes: usize,
}

impl Draft {
    /// Takes one chunk of a stream, or a whole completion.
    pub fn add(&mut self, chunk: &Value, on_text: OnText<'_>) -> Result<(), Failure> {
        if !chunk["error"].is_null() {
            return Err(Failure::in_reply(&chunk["error"]));
        }
        let count = |name: &str| chunk["usage"][name].as_u64();
        if let (Some(input_tokens), Some(output_tokens)) = (count("prompt_tokens"), count("completion_tokens")) {
            self.usage = Some(Usage { input_tokens, output_tokens });
        }
        let choice = &chunk["choices"][0];
        if let Some(reason) = text(&choice["finish_reason"]) {
            self.finish_reason = Some(reason.to_owned());
        }
        let delta = choice.get("delta").filter(|delta| delta.is_object()).unwrap_or(&choice["message"]);
        let reasoning_bytes = reasoning::gather(&mut self.reasoning, delta);
        self.make_room(reasoning_bytes)?;

        let parts = elements(&delta["content"]).filter(|part| part["type"] == "text").map(|part| &part["text"]);
        for piece in parts.chain([&delta["content"], &delta["refusal"]]).filter_map(text) {
            // Blank lines before a tool call are not worth showing, and would rule out another try.
            let piece = if self.has_text() { piece } else { piece.trim_start() };
            self.make_room(piece.len())?;
            self.text.push_str(piece);
            on_text(piece);
        }
        elements(&delta["tool_calls"]).try_for_each(|part| self.add_to_call(part))
    }

    pub fn has_text(&self) -> bool {
        !self.text.is_empty()
    }

    pub fn has_ended(&self) -> bool {
        self.finish_reason.is_some()
    }

    /// Half a reply is no reply: none of its calls is run.
    pub fn finish(self) -> Result<Reply, Failure> {
        match self.finish_reason.as_deref() {
            Some("length") => {
                let way_out = "Ask for less, lower --max-history-bytes, or give the model a larger context";
                return Err(Failure::lasting("ran out of tokens before the end of its reply", way_out));
            }
            Some("content_filter") => {
                return Err(Failure::lasting("was stopped by its content filter", "Reword the question"));
            }
            Some("error") => return Err(Failure::cut_short()),
            _ => {}
        }
        let mut calls = Vec::<RequestedCall>::new();
        for (_, mut call) in self.calls {
            if call.id.is_empty() || calls.iter().any(|earlier| earlier.id == call.id) {
                call.id = Alphanumeric.sample_string(&mut rand::rng(), 9);
            }
            calls.push(call);
        }
        if let Some(first) = calls.first_mut() {
            first.echo = Echo { extra_content: first.echo.extra_content.take(), ..self.reasoning };
        }
        Ok(Reply { text: self.text, calls, usage: self.usage })
    }

    fn add_to_call(&mut self, part: &Value) -> Result<(), Failure> {
        let (index, id, name) = (part["index"].as_u64(), text(&part["id"]), text(&part["function"]["name"]));
        let arguments = match &part["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(fragment) => fragment.clone(),
            object => object.to_string(),
        };
        let extra = part.get("extra_content").filter(|extra| !extra.is_null());
        self.make_room(arguments.len() + extra.map_or(0, |extra| extra.to_string().len()))?;

        let at_index = |given: &Option<u64>| index.is_none() || *given == index;
        let by_id = self.calls.iter().rposition(|(given, call)| at_index(given) && Some(call.id.as_str()) == id);
        let earlier = by_id.or_else(|| self.calls.iter().rposition(|(given, _)| at_index(given)));
        let position = match earlier.filter(|&at| !begins_another(&self.calls[at].1, id, name, &arguments)) {
            Some(position) => position,
            None if name.is_none() && id.is_none() && arguments.is_empty() => return Ok(()),
            None if self.calls.len() == MAX_CALLS => return Err(Failure::too_long()),
            None => {
                self.calls.push((index, RequestedCall::default()));
                self.calls.len() - 1
            }
        };
        let call = &mut self.calls[position].1;
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value.unwrap_or_default());
            }
        }
        call.arguments.push_str(&arguments);
        if let Some(extra) = extra {
            call.echo.extra_content = Some(extra.clone());
        }
        Ok(())
    }

    fn make_room(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes += bytes;
        if self.bytes > MAX_BYTES { Err(Failure::too_long()) } else { Ok(()) }
    }
}

/// Some endpoints give every call the same index and id, or none. Others repeat the name in every fragment.
fn begins_another(call: &RequestedCall, id: Option<&str>, name: Option<&str>, arguments: &str) -> bool {
    let Some(name) = name.filter(|_| !call.name.is_empty()) else { return false };
    name != call.name
        || id.is_some_and(|id| !call.id.is_empty() && id != call.id)
        || arguments.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok()
}

pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

pub fn elements(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
