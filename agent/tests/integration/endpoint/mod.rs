//! The chat-completions API: its settings, its dialects and its errors.

mod extra_body;
mod reasoning;
mod refusals;

use std::time::Duration;

use crate::support::model::{MockModel, Reply, Request, chunk};
use crate::support::*;

const API_KEY: &str = "sk-only-for-tests";

struct Desk {
    stack: Stack,
    key: String,
}

impl Desk {
    fn new() -> Self {
        let stack = Stack::demo();
        Self { key: stack.helpdesk.key("--agent support"), stack }
    }

    fn ask_with(&self, settings: &[(&str, &str)]) -> Finished {
        Finished::of(self.stack.agent(&self.key, &["ask", "What is new?"]).envs(settings.iter().copied()))
    }

    fn ask(&self, replies: impl Into<Vec<Reply>>) -> (Finished, Vec<Request>) {
        self.ask_of(MockModel::replying(replies), &[])
    }

    fn ask_of(&self, model: MockModel, more: &[(&str, &str)]) -> (Finished, Vec<Request>) {
        let asked = self.ask_with(&[&model.settings()[..], &[("LLM_API_KEY", API_KEY)], more].concat());
        assert!(!asked.err.contains(API_KEY), "{}", asked.err);
        (asked, model.requests())
    }
}

fn error(status: u16, header: &str, error: Value) -> Reply {
    Reply::http(status, &[header], json!({ "error": error }))
}

#[test]
fn settings_are_forgiving_but_half_of_them_is_an_error() {
    let (desk, model) = (Desk::new(), MockModel::replying([Reply::text("Nothing.")]));
    for ending in ["", "/", "/chat/completions", "/chat/completions/ "] {
        let url = format!("{}{ending}", model.url);
        let asked = desk.ask_with(&[("LLM_BASE_URL", &url), ("LLM_MODEL", "small"), ("LLM_API_KEY", "")]);
        assert_eq!(asked.stdout(), "Nothing.\n");
        let request = model.requests().pop().unwrap();
        assert!(request.head.starts_with("POST /v1/chat/completions HTTP") && !request.head.contains("authorization"));
        assert_eq!((&request.body["model"], &request.body["stream"]), (&json!("small"), &json!(true)));
    }
    assert_mentions(&desk.ask_with(&[("LLM_BASE_URL", ""), ("LLM_MODEL", " ")]).err, &["Model: scripted"]);

    let with_password = model.url.replace("//", "//me:hunter2@");
    for (url, name, key, problem) in [
        (model.url.as_str(), "", "", "LLM_MODEL is not"),
        ("", "small", "", "LLM_BASE_URL is not set"),
        ("", "", "hunter2", "LLM_BASE_URL is not set"),
        (model.url.trim_start_matches("http://"), "small", "", "not an http or https address"),
        (&with_password, "small", "", "Put the key in LLM_API_KEY"),
        (&model.url, "small", "Bearer hunter2", "the key alone"),
    ] {
        let refused = desk.ask_with(&[("LLM_BASE_URL", url), ("LLM_MODEL", name), ("LLM_API_KEY", key)]).failure();
        assert!(refused.contains(problem) && !refused.contains("hunter2"), "{refused}");
    }
}

#[test]
fn every_dialect_gives_the_same_two_calls() {
    let (first, second) = (r#"{"ticket_id":"TKT-1001"}"#, r#"{"ticket_id":"TKT-1002"}"#);
    let whole = |index: Value, id: Value, arguments: Value| json!({ "index": index, "id": id, "function": { "name": "get_ticket", "arguments": arguments } });
    let named = |index: u8, id: &str, arguments: &str| whole(index.into(), id.into(), arguments.into());
    let bare = |id: &str, arguments: &str| whole(Value::Null, id.into(), arguments.into());
    let more = |index: Value, arguments: &str| json!({ "index": index, "function": { "arguments": arguments } });
    let stream = |parts: &[Value]| {
        Reply::deltas(parts.iter().map(|part| json!({ "content": null, "tool_calls": [part] })), "stop")
    };
    let object = |text: &str| whole(Value::Null, Value::Null, serde_json::from_str(text).unwrap());
    let both = json!({ "content": "\n\n", "tool_calls": [bare("a", first), bare("b", second)] });
    let (start, rest) = first.split_at(5);
    let dialects = [
        (
            "interleaved fragments",
            stream(&[
                named(0, "a", ""),
                named(1, "b", ""),
                more(0.into(), start),
                more(1.into(), second),
                more(0.into(), rest),
            ]),
        ),
        ("one index for all", stream(&[named(0, "a", first), named(0, "b", second)])),
        ("one index and id for all", stream(&[named(0, "a", first), named(0, "a", second)])),
        ("no index or id", stream(&[bare("", first), bare("", second)])),
        ("fragments without an index", stream(&[bare("a", start), more(Value::Null, rest), bare("b", second)])),
        (
            "a repeated name",
            stream(&[named(0, "a", start), named(0, "a", rest), named(0, "", ""), named(1, "b", second)]),
        ),
        ("objects", stream(&[object(first), object(second)])),
        ("one chunk", Reply::deltas([both.clone()], "tool_calls")),
        ("no [DONE]", Reply::events([json!({ "choices": [{ "delta": both, "finish_reason": "tool_calls" }] })])),
        ("plain JSON", Reply::http(200, &[], json!({ "choices": [{ "message": both }] }))),
    ];
    let desk = Desk::new();
    for (dialect, reply) in dialects {
        let (asked, requests) = desk.ask([reply, Reply::pieces(&["Two ", "tickets."])]);
        assert_eq!(asked.stdout(), "Two tickets.\n", "{dialect}");
        let found = Vec::from_iter(requests[1].results().iter().map(|result| result["ticket"]["id"].clone()));
        assert_eq!(found, ["TKT-1001", "TKT-1002"], "{dialect}");
        let messages = requests[1].messages();
        let ids = column(&messages[2]["tool_calls"], "id");
        assert_eq!(ids, column(&messages[3..].into(), "tool_call_id"), "{dialect}");
        assert!(ids[0] != ids[1] && !ids.contains(&String::new()), "{dialect}: {ids:?}");
        assert_mentions(&requests[1].head, &[&format!("authorization: Bearer {API_KEY}")]);
    }
}

#[test]
fn passing_failures_are_tried_again() {
    let desk = Desk::new();
    let half_a_call = chunk(json!({ "tool_calls": [{ "function": { "name": "get_ticket", "arguments": "{" } }] }));
    let statuses = [408, 409, 429, 500, 503].map(|status| error(status, "retry-after-ms: 1", "Busy".into()));
    let others = [
        Reply::raw(String::new()),
        Reply::events([half_a_call]),
        Reply::events([json!({ "error": { "message": "Overloaded" } })]),
    ];
    for failure in statuses.into_iter().chain(others) {
        let (asked, requests) = desk.ask([failure, Reply::text("At last.")]);
        assert_eq!(asked.stdout(), "At last.\n");
        assert_eq!(requests[0].body, requests[1].body);
    }
    let (asked, requests) = desk.ask([error(503, "retry-after: 0", "Loading model".into())]);
    assert_mentions(&asked.failure(), &["answered 503 (Loading model), after 4 tries", "Ask again later"]);
    assert_eq!(requests.len(), 4);
}

#[test]
fn retry_after_is_waited_out_unless_it_is_too_long() {
    let desk = Desk::new();
    for header in ["retry-after: 1", "retry-after-ms: 1000\r\nretry-after: 3600"] {
        let (asked, requests) = desk.ask([error(429, header, "Slow down".into()), Reply::text("At last.")]);
        asked.stdout();
        assert!(requests[1].at - requests[0].at >= Duration::from_secs(1), "{header}");
    }
    let in_an_hour = (chrono::Utc::now() + Duration::from_secs(3599)).format("%a, %d %b %Y %T GMT");
    let (asked, requests) = desk.ask([error(429, &format!("retry-after: {in_an_hour}"), "Slow down".into())]);
    assert_mentions(&asked.failure(), &["asks for a wait of 35"]);
    assert_eq!(requests.len(), 1);
}

#[test]
fn lasting_failures_end_at_once_and_name_the_way_out() {
    let (desk, elsewhere) = (Desk::new(), MockModel::replying([Reply::text("Got the key.")]));
    let refusal = |status, body| error(status, "retry-after: 0", body);
    let (words, megabyte) = (|| chunk(json!({ "content": "So far, " })), "x".repeat(1 << 20));
    let call = json!({ "tool_calls": [{ "function": { "name": "count_tickets", "arguments": "{}" } }] });
    for (reply, way_out) in [
        (refusal(400, "It does not support tools".into()), "(It does not support tools). Check that LLM_MODEL"),
        (refusal(400, json!({ "code": "context_length_exceeded" })), "--max-history-bytes"),
        (Reply::http(400, &[], json!([{ "error": { "message": "In an array" } }])), "(In an array)"),
        (refusal(401, json!({ "message": format!("Wrong key {API_KEY}") })), "Check LLM_API_KEY"),
        (refusal(403, "No".into()), "may use LLM_MODEL"),
        (Reply::http(404, &[], "404 page not found"), "ends in /v1"),
        (refusal(429, json!({ "type": "insufficient_quota" })), "Add credit"),
        (refusal(429, json!({ "code": "credit_balance_exhausted" })), "Add credit"),
        (error(307, &format!("location: {}", elsewhere.url), Value::Null), "the final address"),
        (Reply::http(200, &[], "<html>Welcome</html>"), "Check LLM_BASE_URL"),
        (Reply::events([words()]), "broke off its reply"),
        (Reply::events([words(), json!({ "error": "Overloaded" })]), "reported an error (Overloaded)"),
        (Reply::deltas([call], "length"), "ran out of tokens"),
        (Reply::deltas([], "content_filter"), "Reword the question"),
        (Reply::deltas([], "stop"), "empty answer"),
        (Reply::pieces(&["x", &megabyte]), "too long a reply"),
        (Reply::http(200, &[], megabyte.repeat(3)), "too long a reply"),
        (Reply::http(200, &["content-type: text/event-stream"], megabyte.repeat(17)), "too long a reply"),
    ] {
        let (asked, requests) = desk.ask([reply]);
        assert_mentions(&asked.failure(), &[way_out]);
        assert_eq!(requests.len(), 1, "{way_out}");
    }
    assert!(elsewhere.requests().is_empty());
}
