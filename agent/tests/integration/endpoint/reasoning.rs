//! Models that reason: what goes back to them, and OpenAI's, which call tools only when they do not.

use super::*;

const CARD: &str = "4242 4242 4242 4242";

fn a_call() -> Value {
    json!({ "tool_calls": [{ "id": "a", "function": { "name": "count_tickets" } }] })
}

#[test]
fn reasoning_goes_back_to_the_model_and_is_not_shown() {
    let signature = json!({ "google": { "thought_signature": "c2ln" } });
    let thinking = [
        json!({ "reasoning_content": "I should " }),
        json!({ "reasoning_content": "count." }),
        json!({ "tool_calls": [{ "id": "a", "function": { "name": "count_tickets" } }] }),
        json!({ "tool_calls": [{ "extra_content": signature }] }),
    ];
    let parts = json!({ "content": [{ "type": "thinking", "text": "Hm." }, { "type": "text", "text": "Some." }] });
    let (asked, requests) = Desk::new().ask([Reply::deltas(thinking, "stop"), Reply::deltas([parts], "stop")]);
    assert_eq!(asked.stdout(), "Some.\n");
    let echoed = &requests[1].messages()[2];
    assert_eq!(echoed["reasoning_content"], "I should count.");
    assert_eq!(echoed["tool_calls"][0]["extra_content"], signature);
    assert!(echoed.get("reasoning").is_none() && echoed.get("reasoning_details").is_none());
    assert!(requests[1].results()[0]["total"].is_u64());
}

#[test]
fn vllms_reasoning_goes_back_under_its_own_name_streamed_or_not() {
    let desk = Desk::new();
    let pieces = [json!({ "reasoning": "I should " }), json!({ "reasoning": "count." }), a_call()];
    let mut whole = a_call();
    whole["reasoning"] = "I should count.".into();
    for reply in [Reply::deltas(pieces, "stop"), Reply::http(200, &[], json!({ "choices": [{ "message": whole }] }))] {
        let (asked, requests) =
            desk.ask_of(MockModel::replying([reply, Reply::text("Some.")]), &[("TICKETS_LOG", "debug")]);
        assert!(asked.out == "Some.\n" && !asked.err.contains("I should"), "{}{}", asked.out, asked.err);
        let echoed = &requests[1].messages()[2];
        assert_eq!((&echoed["reasoning"], echoed.get("reasoning_content")), (&json!("I should count."), None));
    }
}

#[test]
fn openrouters_pieces_go_back_as_whole_blocks() {
    let text = |index: u8, text: &str, signature: &str| json!({ "type": "reasoning.text", "text": text, "signature": signature, "format": "f", "index": index });
    let summary = |index: u8, text: &str| json!({ "type": "reasoning.summary", "summary": text, "index": index });
    let encrypted = |data: &str| json!({ "type": "reasoning.encrypted", "data": data, "id": "a", "index": 0 });
    let signature_alone = json!({ "type": "reasoning.text", "signature": "one", "index": 0 });
    let desk = Desk::new();
    for (pieces, blocks) in [
        (
            vec![text(0, "I ", ""), text(0, "count.", ""), signature_alone, text(0, "Again", ""), text(0, ".", "two")],
            vec![text(0, "I count.", "one"), text(0, "Again.", "two")],
        ),
        // Gemini gives every block the same index.
        (
            vec![text(0, "I ", ""), text(0, "count.", ""), encrypted("c2ln"), encrypted("bW9yZQ")],
            vec![text(0, "I count.", ""), encrypted("c2ln"), encrypted("bW9yZQ")],
        ),
        (vec![summary(0, "A"), summary(0, "b"), summary(1, "C")], vec![summary(0, "Ab"), summary(1, "C")]),
        // Together the pieces are over the limit of a reply, but their text is not.
        (vec![text(0, "x", ""); 20_000], vec![text(0, &"x".repeat(20_000), "")]),
    ] {
        let mut deltas = Vec::from_iter(pieces.iter().map(|piece| json!({ "reasoning_details": [piece] })));
        deltas.insert(deltas.len() - 1, a_call());
        let (asked, requests) = desk.ask([Reply::deltas(deltas, "tool_calls"), Reply::text("Some.")]);
        assert_eq!(asked.stdout(), "Some.\n");
        assert_eq!(requests[1].messages()[2]["reasoning_details"], json!(blocks));
    }
    let endless = json!({ "reasoning_details": [encrypted(&"x".repeat(1 << 20))] });
    assert_mentions(&desk.ask([Reply::deltas([endless], "stop")]).0.failure(), &["too long a reply"]);
}

#[test]
fn an_error_that_quotes_the_reasoning_is_masked_even_where_it_is_cut() {
    let desk = Desk::new();
    for padding in [0, 385] {
        let model = MockModel::start(move |request| match request.messages().get(2) {
            None => Reply::deltas([json!({ "reasoning": CARD }), a_call()], "stop"),
            Some(echoed) => {
                let quote = format!("{} {}", "x".repeat(padding), echoed["reasoning"].as_str().unwrap());
                error(500, "retry-after: 0", quote.into())
            }
        });
        let refused = desk.ask_of(model, &[]).0.failure();
        assert!(refused.contains("Trying again") && !refused.contains("4242 4242"), "{refused}");
    }
}

fn no_tools_while_reasoning() -> Value {
    json!({
        "message": "Function tools with reasoning_effort are not supported for mock-model in /v1/chat/completions. \
                    To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        "type": "invalid_request_error", "param": "reasoning_effort", "code": null,
    })
}

fn efforts(requests: &[Request]) -> Value {
    requests.iter().map(|request| request.body["reasoning_effort"].clone()).collect()
}

fn current_model(refusal: Reply) -> MockModel {
    MockModel::start(move |request| match request.body["reasoning_effort"].as_str() {
        Some("none") if request.results().is_empty() => Reply::call("count_tickets", json!({})),
        Some("none") => Reply::pieces(&["So", "me."]),
        _ => refusal.clone(),
    })
}

#[test]
fn reasoning_is_turned_off_only_for_a_model_that_asks_for_that() {
    let (desk, body) = (Desk::new(), json!({ "error": no_tools_while_reasoning() }));
    let refusal = Reply::http(400, &[], &body);
    for refusal in [refusal.clone(), Reply::events([body])] {
        let (asked, requests) = desk.ask_of(current_model(refusal), &[]);
        assert_eq!(asked.err.matches("reasoning_effort").count(), 1, "{}", asked.err);
        assert_eq!((asked.stdout(), efforts(&requests)), ("Some.\n".into(), json!([null, "none", "none"])));
    }

    let (asked, requests) = desk.ask([Reply::call("count_tickets", json!({})), Reply::text("Some.")]);
    assert!(asked.success && requests.iter().all(|request| request.body.get("reasoning_effort").is_none()));

    let (asked, requests) = desk.ask([refusal.clone()]);
    assert_mentions(&asked.failure(), &["choose another model"]);
    assert_eq!(efforts(&requests), json!([null, "none"]));

    let (asked, requests) =
        desk.ask_of(current_model(refusal), &[("LLM_EXTRA_BODY", r#"{"reasoning_effort": "high"}"#)]);
    assert_mentions(&asked.failure(), &["take reasoning_effort out of LLM_EXTRA_BODY"]);
    assert_eq!(efforts(&requests), json!(["high"]));
}
