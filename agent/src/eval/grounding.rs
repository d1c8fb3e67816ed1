//! Finds the ids, numbers and dates in an answer that neither a tool result nor the question holds.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::score::Verdict;
use crate::answer::ToolUse;

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

static FACT: LazyLock<Regex> = LazyLock::new(|| {
    let month = r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?|(?:Nov|Dec)(?:ember)?)\b";
    let (ending, year) = (r"(?:st|nd|rd|th)?\b", r",? (?:19|20)\d\d\b");
    let kinds = [
        r"(?<id>\b(?:[A-Z]{2,}|(?i:tkt))-\d+)".to_owned(),
        r"(?<iso>\b\d{4}-\d\d-\d\d)".to_owned(),
        format!(r"(?<named>\b\d\d?{ending} (?:of )?{month}(?:{year})?|\b{month}\.? \d\d?{ending}(?:{year})?)"),
        r"(?<slashed>\b\d\d?[/.]\d\d?[/.]\d{4}\b)".to_owned(),
        r"(?<time>\d\d?:\d\d)(?::\d\d(?:\.\d+)?)?(?: ?(?<half>(?i:[ap]m))\b)?".to_owned(),
        r"\d{1,3}(?:,\d{3})+\b(?:\.\d+)?|\d+(?:\.\d+)?".to_owned(),
    ];
    Regex::new(&format!("(?-u){}", kinds.join("|"))).expect("a fixed pattern")
});

static LIST_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m-u)^[ *#]*\d\d?[.)]\**[ ]").expect("a fixed pattern"));

pub fn score(question: &str, answer: &str, made: &[&ToolUse]) -> Verdict {
    let mut known = Known::default();
    known.text(question);
    // The system prompt gives the date.
    known.text(&chrono::Utc::now().date_naive().to_string());
    for used in made {
        match &used.result {
            Ok(result) => known.value(result),
            Err(error) => known.text(error),
        }
    }
    let answer = plain(&LIST_NUMBER.replace_all(answer, ""));
    let (found, invented): (Vec<_>, Vec<_>) =
        FACT.captures_iter(&answer).partition(|fact| readings(fact).iter().any(|reading| known.0.contains(reading)));
    match Vec::from_iter(invented.iter().map(|fact| &fact[0])).join(", ") {
        none if none.is_empty() => Ok(format!("Its ids, numbers and dates ({}) all have a source.", found.len())),
        invented => Err(format!("In no tool result, nor in the question: {invented}.")),
    }
}

#[derive(Default)]
struct Known(HashSet<String>);

impl Known {
    fn value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Number(number) => self.text(&number.to_string()),
            Value::Array(rows) => {
                self.0.insert(rows.len().to_string());
                rows.iter().for_each(|row| self.value(row));
            }
            Value::Object(fields) => {
                // `filters` repeats the model's own words, and a cursor is noise.
                let told = fields.iter().filter(|(name, _)| !["filters", "next_cursor"].contains(&name.as_str()));
                told.for_each(|(_, field)| self.value(field));
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        for fact in FACT.captures_iter(&plain(text)) {
            for reading in readings(&fact) {
                // A ticket may be cited by its number alone, and a date by its year or without it.
                match reading.split_once('-') {
                    Some(("TKT", number)) => self.0.extend([number.to_owned()]),
                    Some((year, day)) if fact.name("id").is_none() => {
                        self.0.extend([year.to_owned(), format!("-{day}")])
                    }
                    _ => {}
                }
                self.0.insert(reading);
            }
        }
    }
}

/// What a fact may mean, each in one spelling: `TKT-1004`, `2026-3-1`, `-3-1` with no year, `14:5` or `1299.5`.
fn readings(fact: &Captures<'_>) -> Vec<String> {
    let (text, is) = (&fact[0], |kind| fact.name(kind).is_some());
    let parts = Vec::from_iter(text.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse::<u32>().ok()));
    match parts.as_slice() {
        _ if is("id") => vec![text.to_uppercase()],
        [year, month, day] if is("iso") => vec![format!("{year}-{month}-{day}")],
        [one, other, year] if is("slashed") => vec![format!("{year}-{one}-{other}"), format!("{year}-{other}-{one}")],
        [day, year @ ..] if is("named") => {
            let month = MONTHS.iter().position(|month| text.contains(month)).map_or(0, |index| index + 1);
            vec![format!("{}-{month}-{day}", year.first().map(u32::to_string).unwrap_or_default())]
        }
        [hour, minute, ..] if is("time") => {
            let in_half =
                |half: regex::Match<'_>| hour % 12 + if half.as_str().starts_with(['p', 'P']) { 12 } else { 0 };
            vec![format!("{}:{minute}", fact.name("half").map_or(*hour, in_half))]
        }
        _ if text.contains('.') => vec![text.trim_end_matches('0').trim_end_matches('.').replace(',', "")],
        _ => vec![text.replace(',', "")],
    }
}

/// Models like hyphens and spaces that do not break.
pub fn plain(text: &str) -> String {
    text.replace(['\u{2010}', '\u{2011}'], "-").replace(['\u{a0}', '\u{202f}'], " ")
}
