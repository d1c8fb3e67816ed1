//! `LLM_EXTRA_BODY`.

use super::*;

const EXTRA: &str = "LLM_EXTRA_BODY";

#[test]
fn its_fields_join_every_request_and_a_null_removes_one() {
    let desk = Desk::new();
    let model = MockModel::replying([Reply::call("count_tickets", json!({})), Reply::text("Some.")]);
    let extra = r#" {"temperature": 0, "chat_template_kwargs": {"thinking": null}, "stream_options": null} "#;
    let (asked, requests) = desk.ask_of(model, &[(EXTRA, extra)]);
    assert_eq!((asked.stdout(), requests.len()), ("Some.\n".into(), 2));
    for Request { body, .. } in requests {
        assert_eq!((&body["temperature"], &body["chat_template_kwargs"]), (&json!(0), &json!({ "thinking": null })));
        assert!(body["stream"] == true && body.get("stream_options").is_none() && body["tools"].is_array());
    }

    let whole = Reply::http(200, &[], json!({ "choices": [{ "message": { "content": "Whole." } }] }));
    let (asked, requests) = desk.ask_of(MockModel::replying([whole]), &[(EXTRA, r#"{"stream": false}"#)]);
    assert_eq!(asked.stdout(), "Whole.\n");
    assert!(requests[0].body["stream"] == false && requests[0].body.get("stream_options").is_none());

    let unknown = MockModel::replying([Reply::http(400, &[], "Unrecognized request argument supplied: temprature")]);
    assert_mentions(&desk.ask_of(unknown, &[(EXTRA, r#"{"temprature": 0}"#)]).0.failure(), &["Check LLM_EXTRA_BODY"]);
}

#[test]
fn a_bad_value_stops_the_start_and_is_not_quoted() {
    let desk = Desk::new();
    for (extra, problem) in [
        ("{user: hunter2}", "single quotes"),
        (r#""hunter2""#, "not an object"),
        ("[]", "not an object"),
        (r#"{"model": "hunter2"}"#, "Use LLM_MODEL"),
        (r#"{"messages": []}"#, "system_prompt"),
        (r#"{"tools": null}"#, "may not set \"tools\""),
        (r#"{"functions": []}"#, "may not set \"functions\""),
        (r#"{"n": 2}"#, "one reply"),
        (r#"{"stream": "no"}"#, "true or false"),
    ] {
        let (asked, requests) = desk.ask_of(MockModel::replying([Reply::text("Some.")]), &[(EXTRA, extra)]);
        let refused = asked.failure();
        assert_mentions(&refused, &[EXTRA, problem]);
        assert!(requests.is_empty() && !refused.contains("hunter2"), "{refused}");
    }
    for command in [&["serve", "--bind", "127.0.0.1:0"][..], &["work", "--once"], &["eval"]] {
        let started = Finished::of(desk.stack.agent(&desk.key, command).env(EXTRA, "{"));
        assert_mentions(&started.failure(), &["LLM_EXTRA_BODY is not JSON"]);
    }
    assert_mentions(&desk.ask_with(&[(EXTRA, "{}")]).failure(), &["LLM_BASE_URL is not set"]);
    assert_mentions(&desk.ask_with(&[(EXTRA, " ")]).err, &["Model: scripted"]);
}
