//! A ticket's project, sprint, points, estimates and environment, from the text that exports give them.

use serde_json::{Map, Value, json};

use super::fields::NAME_CHARS;
use super::record::{PROJECT, SPRINT, TicketRecord};
use super::vocabulary::{folded, words};

const KEY_CHARS: usize = 10;

/// `None` is a field that the export lacks, and empty text one that is not set.
#[derive(Default)]
pub struct Planning<'a> {
    pub project_key: Option<&'a str>,
    pub project_name: Option<&'a str>,
    pub sprint: Option<&'a str>,
    pub story_points: Option<&'a str>,
    /// The original and the remaining one, each with the seconds that a bare number counts, if that is known.
    pub estimates: [Option<(&'a str, Option<u32>)>; 2],
    pub environment: Option<&'a str>,
}

impl Planning<'_> {
    /// What cannot be read is passed on as text, which the loader reports and keeps in a custom field.
    pub fn add_to(self, ticket: &mut TicketRecord, warnings: &mut Vec<String>) {
        self.add_project_and_sprint(ticket, warnings);
        let mut set = |name: &str, text: &str, read: Option<Value>| {
            let value = if text.is_empty() { Value::Null } else { read.unwrap_or_else(|| text.into()) };
            ticket.details.insert(name.to_owned(), value);
        };
        if let Some(text) = self.story_points {
            let whole = number(text).filter(|points| points.fract() == 0.0);
            set("story_points", text, whole.map(|points| json!(points as i64)));
        }
        let names = ["original_estimate_minutes", "remaining_estimate_minutes"];
        for (name, estimate) in names.into_iter().zip(self.estimates) {
            let Some((text, unit)) = estimate else { continue };
            let seconds = match (if unit == Some(1) { seconds(text) } else { number(text) }, unit) {
                (Some(amount), Some(unit)) => Some(amount * f64::from(unit)),
                (Some(_), None) => {
                    let way_out = "Add (minutes), (hours) or (seconds) to its header";
                    warnings.push(format!("an estimate has no unit, so it is only a custom field. {way_out}"));
                    continue;
                }
                (None, _) => duration(text),
            };
            set(name, text, seconds.map(|seconds| json!((seconds / 60.0).round() as i64)));
        }
        if let Some(text) = self.environment {
            set("environment", text, Some(environment(text)));
        }
    }

    fn add_project_and_sprint(&self, ticket: &mut TicketRecord, warnings: &mut Vec<String>) {
        let name = |text: Option<&str>| {
            text.filter(|text| !text.is_empty()).map(|text| text.chars().take(NAME_CHARS).collect::<String>())
        };
        let sprint = name(self.sprint);
        let mut project = name(self.project_name).or(name(self.project_key));
        let mut key = self.project_key.and_then(as_key);
        // A sprint belongs to a project, and an id such as WEB-2 names one.
        if project.is_none() && sprint.is_some() {
            key = ticket.external_id.as_deref().and_then(|id| as_key(id.rsplit_once('-')?.0));
            project.clone_from(&key);
        }
        if project.is_none() && sprint.is_some() {
            warnings.push("a sprint is only a custom field, because its ticket has no project".to_owned());
        } else if self.sprint.is_some() {
            ticket.details.insert(SPRINT.to_owned(), sprint.into());
        }
        if project.is_some() || self.project_name.or(self.project_key).is_some() {
            ticket.details.insert(PROJECT.to_owned(), project.map(|name| json!({ "key": key, "name": name })).into());
        }
    }
}

fn as_key(text: &str) -> Option<String> {
    let fits = (1..=KEY_CHARS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    fits.then(|| text.to_ascii_uppercase())
}

fn number(text: &str) -> Option<f64> {
    // "7,200" may be seven thousand.
    let is_grouped = text.split_once(',').is_some_and(|(_, after)| after.len() == 3);
    folded(text).replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite() && !is_grouped)
}

/// Seconds are whole, so `7,200`, `7.200` and `7 200` are two hours.
fn seconds(text: &str) -> Option<f64> {
    let text = folded(text);
    let is_grouped = text.split([',', '.', ' ']).skip(1).all(|digits| digits.len() == 3);
    number(&if is_grouped { text.replace([',', '.', ' '], "") } else { text })
}

/// The seconds in a word such as `h` or `minutes`. A day has eight hours and a week five days, as in Jira and GitLab.
pub fn unit(word: &str) -> Option<u32> {
    match word {
        "s" | "sec" | "secs" | "second" | "seconds" => Some(1),
        "m" | "min" | "mins" | "minute" | "minutes" => Some(60),
        "h" | "hr" | "hrs" | "hour" | "hours" => Some(3600),
        "d" | "day" | "days" => Some(8 * 3600),
        "w" | "week" | "weeks" => Some(40 * 3600),
        _ => None,
    }
}

/// The seconds in `1d 2h 30m`, `2 hours, 30 minutes` or `2:30`.
fn duration(text: &str) -> Option<f64> {
    if let Some((hours, rest)) = text.split_once(':') {
        return Some(number(hours)? * 3600.0 + number(rest.split(':').next()?)? * 60.0);
    }
    let text = folded(text);
    let (mut rest, mut seconds) = (text.as_str(), 0.0);
    while !rest.is_empty() {
        let (amount, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (word, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        seconds += number(amount.trim_matches([' ', ',']))? * f64::from(unit(word)?);
        rest = after;
    }
    Some(seconds)
}

/// Each part of an environment, its most characters, and the words that tell it.
#[rustfmt::skip]
const ENVIRONMENT: &[(&str, usize, &[&str])] = &[
    ("url", 2000, &["http", "https"]),
    ("browser", 100, &["browser", "chrome", "chromium", "firefox", "safari", "edge", "opera", "brave", "explorer"]),
    ("os", 100, &["os", "windows", "macos", "osx", "ios", "ipados", "android", "linux", "ubuntu", "debian", "fedora"]),
    ("device", 100, &["device", "iphone", "ipad", "macbook", "pixel", "galaxy", "samsung", "xiaomi", "laptop", "desktop"]),
    ("app_version", 100, &["version", "build", "release"]),
    ("stage", 50, &["production", "prod", "staging", "stage", "qa", "uat", "test", "dev", "development", "sandbox"]),
];

/// Sorts free text such as `Safari 17, macOS 14` into our parts. The export's whole text stays a custom field.
fn environment(text: &str) -> Value {
    let mut parts = Map::new();
    for phrase in text.split(['\n', ',', ';', '|']).flat_map(|phrase| phrase.split(" on ")).flat_map(|p| p.split(" / "))
    {
        let lower = folded(phrase);
        let told = ENVIRONMENT.iter().find(|(_, _, signs)| words(&lower).any(|word| signs.contains(&word)));
        let Some((name, limit, _)) = told else { continue };
        let value =
            phrase.split_once(": ").map_or(phrase, |(_, after_label)| after_label).trim_matches([' ', '*', '-']);
        if (1..=*limit).contains(&value.chars().count()) {
            parts.entry(*name).or_insert(value.into());
        }
    }
    if parts.is_empty() { json!({ "stage": text }) } else { parts.into() }
}
