//! One trace as text: a line for each span, under its parent.

use std::collections::{HashMap, HashSet};

use super::receiver::Received;

const MAX_INDENT: usize = 12;
const MAX_LINE_CHARS: usize = 110;
/// The attributes that a line shows, each after its label.
const SHOWN: [(&str, &str); 6] = [
    ("input.value", ""),
    ("gen_ai.usage.input_tokens", "tokens in: "),
    ("gen_ai.usage.output_tokens", "out: "),
    ("gen_ai.tool.call.arguments", ""),
    ("tickets.outcome", ""),
    ("db.query.text", ""),
];

pub fn draw(mut spans: Vec<Received>) -> String {
    spans.sort_by_key(|span| span.start_nanos);
    let Some(first) = spans.first() else { return String::new() };
    let ids: HashSet<&str> = spans.iter().map(|span| span.id.as_str()).collect();
    let mut children = HashMap::<Option<&str>, Vec<&Received>>::new();
    for span in spans.iter().rev() {
        children.entry(ids.get(span.parent.as_str()).copied()).or_default().push(span);
    }

    let mut text = format!("Trace {}\n{:>9} {:>9}\n", first.trace, "start ms", "took ms");
    let mut next = Vec::from_iter(children.remove(&None).into_iter().flatten().map(|root| (root, 0)));
    while let Some((span, depth)) = next.pop() {
        let (start, took) = (millis(first.start_nanos, span.start_nanos), millis(span.start_nanos, span.end_nanos));
        text += &format!("{start:>9.1} {took:>9.1}  {}{}\n", "  ".repeat(depth.min(MAX_INDENT)), line(span));
        next.extend(children.remove(&Some(span.id.as_str())).into_iter().flatten().map(|child| (child, depth + 1)));
    }
    text
}

fn line(span: &Received) -> String {
    let details = SHOWN.iter().filter_map(|(key, label)| Some(format!("{label}{}", span.attributes.get(*key)?)));
    let failure = span.failure.iter().map(|failure| format!("FAILED ({failure:.60})"));
    let parts = [span.name.clone()].into_iter().chain(failure).chain(details);
    let line = Vec::from_iter(parts.map(|part| on_one_line(&part))).join("  ");
    let cut_mark = if line.chars().count() > MAX_LINE_CHARS { "…" } else { "" };
    format!("{line:.MAX_LINE_CHARS$}{cut_mark}")
}

/// Also without the characters that steer a terminal.
fn on_one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

fn millis(from_nanos: u64, to_nanos: u64) -> f64 {
    to_nanos.saturating_sub(from_nanos) as f64 / 1e6
}
