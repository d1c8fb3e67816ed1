//! Tells what a record is, from its keys, the list it was in and, as a last resort, its file's name.

use serde_json::Value;

use super::joined::Kind;
use super::records::Record;
use super::values::{first_id, has_any, items, text};
use super::{FORMATS, Format, Object, github};

pub enum Shape {
    Ticket(&'static Format),
    Comment,
    /// A Zendesk audit or ticket event, which may hold comments.
    Audit,
    Named(Kind),
    /// Part of an export, but of no use here.
    Unused,
    Unknown,
}

/// `file` is in lower case.
pub fn shape(Record { list, object, .. }: &Record, file: &str) -> Shape {
    let has = |keys: &[&str]| has_any(object, keys);
    match text(object, &["result_type"]).or(list.as_deref()).unwrap_or_default() {
        "user" | "users" | "agents" | "contacts" | "requesters" => return Shape::Named(Kind::User),
        "organization" | "organizations" | "companies" => return Shape::Named(Kind::Organization),
        "group" | "groups" => return Shape::Named(Kind::Group),
        "ticket_field" | "ticket_fields" => return Shape::Named(Kind::Field),
        "comments" | "conversations" => return Shape::Comment,
        "metric_sets" | "article" | "topic" => return Shape::Unused,
        _ => {}
    }
    if !has(&["subject", "title", "number", "tickets_mcp"]) {
        if has(&["ticket_id"]) && has(&["events", "child_events"]) {
            return Shape::Audit;
        }
        let is_signed = has(&["author_id", "user_id", "ticket_id", "issue_url", "public", "private"]);
        if is_signed && has(&["body", "body_text", "html_body", "plain_body"]) {
            return Shape::Comment;
        }
        if has(&["id"])
            && has(&["name", "contact"])
            && let Some(kind) = named(object, file)
        {
            return Shape::Named(kind);
        }
    }
    FORMATS.iter().find(|format| (format.recognises)(object)).map_or(Shape::Unknown, |format| Shape::Ticket(format))
}

fn named(object: &Object, file: &str) -> Option<Kind> {
    let signs: [(Kind, &[&str], &[&str]); 4] = [
        (Kind::User, &["email", "role", "contact"], &["user", "contact", "agent"]),
        (Kind::Organization, &["domain_names", "domains"], &["organi", "compan"]),
        (Kind::Group, &["escalate_to", "unassigned_for"], &["group"]),
        (Kind::Field, &["clauseNames"], &[]),
    ];
    let by_keys = signs.iter().find(|(_, keys, _)| has_any(object, keys));
    let by_file = || signs.iter().find(|(_, _, words)| words.iter().any(|word| file.contains(word)));
    by_keys.or_else(by_file).map(|(kind, _, _)| *kind)
}

/// The scope and id of the ticket that a comment says it belongs to.
pub fn ticket_of(comment: &Object) -> Option<(String, String)> {
    let on_github = || text(comment, &["issue_url", "html_url", "url"]).and_then(github::locate);
    first_id(comment, &["ticket_id"]).map(|id| (String::new(), id)).or_else(on_github)
}

/// The 51 of `comments/51.json` or `tickets/51/comments.json`, but not of `comments-page-51.json`.
pub fn ticket_in_name(file: &str) -> Option<&str> {
    const WORDS: &[&str] = &["", "ticket", "comment", "conversation", "zendesk", "id", "json"];
    let part = file.rsplit(['/', '\\']).take(2).find(|part| part.contains(|c: char| c.is_ascii_digit()))?;
    let mut words = part.split(|c: char| !c.is_alphabetic());
    let mut numbers = part.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let is_plain = words.all(|word| WORDS.contains(&word.trim_end_matches('s')));
    numbers.next().filter(|_| is_plain && numbers.next().is_none()).map(|digits| digits.trim_start_matches('0'))
}

/// The comments among an audit's events, which leave their ticket and time to the audit.
pub fn comments_in(audit: &Object) -> impl Iterator<Item = Object> {
    let events = items(audit.get("events").or(audit.get("child_events"))).iter().filter_map(Value::as_object);
    events.filter(|event| matches!(text(event, &["type", "event_type"]), Some("Comment" | "VoiceComment"))).map(
        |event| {
            let mut comment = event.clone();
            for key in ["ticket_id", "created_at"] {
                comment.entry(key).or_insert(audit.get(key).cloned().unwrap_or_default());
            }
            comment
        },
    )
}
