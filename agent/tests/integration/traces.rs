//! Spans from both binaries, as a receiver decodes them from OTLP.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;

use tickets_agent::traces::receiver::{Received, listen};
use tokio::sync::mpsc;

use crate::support::model::{MockModel, Reply};
use crate::support::*;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

/// Everything received, once `name` has come `count` times. A span ends, and so is sent, after those under it.
async fn until(spans: &mut mpsc::Receiver<Received>, all: &mut Vec<Received>, name: &str, count: usize) {
    while all.iter().filter(|span| span.name.starts_with(name)).count() < count {
        let next = tokio::time::timeout(Duration::from_secs(20), spans.recv()).await;
        all.push(next.unwrap_or_else(|_| panic!("no {name} in {all:#?}")).unwrap());
    }
}

#[track_caller]
fn named<'a>(all: &'a [Received], name: &str) -> &'a Received {
    all.iter().find(|span| span.name == name).unwrap_or_else(|| panic!("no {name} in {all:#?}"))
}

fn under<'a>(all: &'a [Received], parent: &Received) -> Vec<&'a Received> {
    all.iter().filter(|span| span.parent == parent.id).collect()
}

fn searching() -> MockModel {
    MockModel::replying([Reply::call("search_tickets", json!({ "query": "refund" })), Reply::text("Done.")])
}

#[tokio::test(flavor = "multi_thread")]
async fn one_trace_leads_from_the_question_to_the_sql() {
    let (url, mut spans) = listen(0).await.unwrap();
    let stack = Stack::over(Helpdesk::demo().with(ENDPOINT, &url).with("TICKETS_LOG", "error"));
    let model = MockModel::replying([
        Reply::calls(&[
            ("search_tickets", json!({ "query": "zeppelin" })),
            ("get_ticket", json!({ "ticket_id": "TKT-987654" })),
            ("invented", json!({})),
        ]),
        Reply::text(&"é".repeat(5000)),
    ]);
    stack.helpdesk.arrange("UPDATE tickets SET subject = 'The zeppelin has a puncture' WHERE id = 1001").await;
    let mut ask = stack.agent(&stack.helpdesk.key("--agent support"), &["ask", "Any airships?"]);
    // Nothing is sent on a timer, so what arrives from the agent was sent as it exited.
    ask.envs(model.settings()).env(ENDPOINT, &url).env("OTEL_BSP_SCHEDULE_DELAY", "600000");
    Finished::of(ask.env("TICKETS_LOG", "error")).stdout();
    let mut all = Vec::new();
    until(&mut spans, &mut all, "<workflow>", 1).await;
    until(&mut spans, &mut all, "tools/call", 2).await;

    let root = named(&all, "<workflow>");
    assert!(all.iter().all(|span| span.trace == root.trace), "{all:#?}");
    assert_eq!((&*root.service, &*root.parent, &root.failure), ("tickets-agent", "", &None));
    assert_eq!(root.attributes["input.value"], "Any airships?");
    assert_eq!(root.attributes["output.value"], "é".repeat(2048) + "… (10000 bytes)");
    let mut steps = Vec::from_iter(under(&all, root).iter().map(|span| span.name.as_str()));
    steps.sort();
    let (chat, search) = ("chat mock-model", "tickets_mcp__search_tickets");
    assert_eq!(steps, [chat, chat, "tickets_mcp__get_ticket", search, "tickets_mcp__unknown"]);
    let of_model = |key: &str| named(&all, chat).attributes[&format!("gen_ai.{key}")].as_str();
    let counted = ["request.model", "usage.input_tokens", "usage.output_tokens"].map(of_model);
    assert_eq!(counted, ["mock-model", "10", "5"]);

    let (tool, served) = (named(&all, search), named(&all, "tools/call search_tickets"));
    assert_eq!(tool.attributes["gen_ai.tool.call.arguments"], r#"{"query":"zeppelin"}"#);
    assert_mentions(&tool.attributes["gen_ai.tool.call.result"], &["puncture"]);
    assert_eq!((&served.parent, &*served.service, &served.failure), (&tool.id, "tickets-mcp", &None));
    assert_mentions(&format!("{:?}", under(&all, served)), &["db.query.text", "SELECT", "$1"]);

    assert!(named(&all, "tickets_mcp__get_ticket").failure.is_some());
    assert_eq!(named(&all, "tools/call get_ticket").failure.as_deref(), Some("not_found"));
    for span in all.iter().filter(|span| span.service == "tickets-mcp") {
        let told = format!("{:?}", (&span.name, &span.attributes, &span.failure));
        assert!(!["zeppelin", "puncture", "987654"].iter().any(|value| told.contains(value)), "{told}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_agents_spans_are_masked() {
    let card = "4242 4242 4242 4242";
    let (url, mut spans) = listen(0).await.unwrap();
    let stack = Stack::demo();
    stack.helpdesk.arrange(&format!("UPDATE tickets SET subject = 'Card {card}' WHERE id = 1001")).await;
    let call = Reply::call("search_tickets", json!({ "query": card }));
    let model = MockModel::replying([call, Reply::text(&format!("It is {card}."))]);
    let mut ask = stack.agent(&stack.helpdesk.key("--agent support"), &["ask", "Who paid with", card]);
    Finished::of(ask.envs(model.settings()).env(ENDPOINT, &url)).stdout();
    let mut all = Vec::new();
    until(&mut spans, &mut all, "<workflow>", 1).await;
    assert_mentions(&model.requests()[1].results()[0].to_string(), &[card]);
    assert_mentions(&format!("{all:?}"), &["Who paid with", "It is", "query", "TKT-1001"]);
    assert!(!format!("{all:?}").contains("4242 4242"), "{all:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_or_unfinished_model_call_marks_its_spans() {
    let (url, mut spans) = listen(0).await.unwrap();
    let stack = Stack::demo();
    let key = stack.helpdesk.key("--agent support");
    let cases =
        [(Reply::http(400, &[], "{}"), "400", "400"), (Reply::events([]).then_hang(), "cancelled", "within 1 s")];
    for (reply, of_call, of_workflow) in cases {
        let (model, mut all) = (MockModel::replying([reply]), Vec::new());
        let mut ask = stack.agent(&key, &["ask", "--max-seconds", "1", "Hello?"]);
        ask.envs(model.settings()).env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{url}/v1/traces"));
        Finished::of(&mut ask).failure();
        until(&mut spans, &mut all, "<workflow>", 1).await;
        assert_mentions(named(&all, "chat mock-model").failure.as_ref().unwrap(), &[of_call]);
        assert_mentions(named(&all, "<workflow>").failure.as_ref().unwrap(), &[of_workflow]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_continues_a_trace_on_every_path() {
    let (url, mut spans) = listen(0).await.unwrap();
    let stack = Stack::over(Helpdesk::demo().with(ENDPOINT, &url));
    let client = stack.server.client(&stack.helpdesk.key("--agent support"));
    let traceparent = |number: usize| format!("00-{number:032x}-{number:016x}-01");
    let call = |meta| request(client.protocol, "tools/call", json!({ "name": "count_tickets", "_meta": meta }));
    let in_meta = json!({ "traceparent": traceparent(1) });
    for (meta, header) in [(in_meta, traceparent(99)), (json!({}), traceparent(2)), (json!({}), "junk".into())] {
        let post = client.post().header("traceparent", header).json(&call(meta));
        assert_mentions(&post.send().await.unwrap().text().await.unwrap(), &["structuredContent"]);
    }
    let mut stdio = stack.helpdesk.command(&["stdio", "--agent", "support"]);
    let mut stdio = stdio.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut message = request("2026-07-28", "tools/call", json!({ "name": "count_tickets" }));
    message["params"]["_meta"]["traceparent"] = traceparent(3).into();
    writeln!(stdio.stdin.as_ref().unwrap(), "{message}").unwrap();
    BufReader::new(stdio.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    stdio.wait().unwrap();

    let mut all = Vec::new();
    until(&mut spans, &mut all, "tools/call count_tickets", 4).await;
    let served = || all.iter().filter(|span| span.name == "tools/call count_tickets");
    assert!(served().all(|span| !under(&all, span).is_empty()));
    assert_eq!(served().filter(|span| span.parent.is_empty()).count(), 1);
    for number in 1..=3 {
        let continues = |span: &Received| format!("00-{}-{}-01", span.trace, span.parent) == traceparent(number);
        assert!(served().any(continues), "case {number}: {all:#?}");
    }

    client.rpc("resources/read", json!({ "uri": "ticket://TKT-1004" })).await;
    until(&mut spans, &mut all, "resources/read", 1).await;
    assert!(!under(&all, named(&all, "resources/read get_ticket")).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_waits_has_not_failed_and_shows_no_values() {
    let (url, mut spans) = listen(0).await.unwrap();
    let update = r#"{"ticket_id": "TKT-1001", "subject": "zeppelin"}"#;
    let helpdesk = Helpdesk::demo().with(ENDPOINT, &url);
    approval_id(&helpdesk.run(&["call", "--agent", "triage", "ticket_update", update]).failure());
    let mut all = Vec::new();
    until(&mut spans, &mut all, "tools/call", 1).await;
    let served = named(&all, "tools/call ticket_update");
    assert_eq!((&*served.attributes["tickets.outcome"], &served.failure), ("waiting", &None));
    assert_mentions(&format!("{:?}", under(&all, served)), &["BEGIN", "UPDATE", "COMMIT"]);
    assert!(!format!("{all:?}").contains("zeppelin"));
}

#[test]
fn a_broken_receiver_costs_only_the_spans() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("http://{}", silent.local_addr().unwrap());
    let stack = Stack::over(Helpdesk::demo().with(ENDPOINT, &silent));
    let key = stack.helpdesk.key("--agent support");
    // The server has no /v1/traces, so it stands for a receiver that refuses.
    for (endpoint, warning) in [(&silent, "last spans"), (&stack.server.url, "Spans are being lost")] {
        let model = searching();
        let asked =
            Finished::of(stack.agent(&key, &["ask", "Refunds?"]).envs(model.settings()).env(ENDPOINT, endpoint));
        assert_mentions(&asked.err, &[warning]);
        assert_eq!(asked.stdout(), "Done.\n");
        assert!(model.requests()[1].results()[0]["tickets"].is_array());
    }
    let refused = Finished::of(stack.agent(&key, &["check"]).env(ENDPOINT, "not a url")).failure();
    assert_mentions(&refused, &[ENDPOINT, "http://"]);
}

#[test]
fn the_traces_command_prints_a_tree() {
    let mut viewer = std::process::Command::new(env!("CARGO_BIN_EXE_tickets-agent"));
    viewer.env_clear().args(["traces", "--port", "0"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut viewer = viewer.spawn().unwrap();
    let greeting = BufReader::new(viewer.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let (_, url) = greeting.split_once('=').unwrap();
    let stack = Stack::over(Helpdesk::demo().with(ENDPOINT, url));
    let mut ask = stack.agent(&stack.helpdesk.key("--agent support"), &["ask", "Any\n\u{1b}[2Jrefunds?"]);
    Finished::of(ask.envs(searching().settings()).env(ENDPOINT, url)).stdout();
    // Each prints or sends what it still holds as it stops.
    let stop = |id: u32| std::process::Command::new("sh").args(["-c", &format!("kill {id}")]).status().unwrap();
    let mut server = stack.server;
    stop(server.process.id());
    server.process.wait().unwrap();
    stop(viewer.id());

    let printed = String::from_utf8(viewer.wait_with_output().unwrap().stdout).unwrap();
    let wanted = [
        "<workflow>  Any [2Jrefunds?",
        "  chat mock-model  tokens in: 10  out: 5",
        r#"  tickets_mcp__search_tickets  {"query":"refund"}"#,
        "    tools/call search_tickets  ok",
        "      postgresql  ",
    ];
    let lines = Vec::from_iter(printed.lines().skip(2).filter_map(|line| line.get(21..)));
    assert!(lines.len() > 5 && lines.iter().zip(wanted).all(|(line, start)| line.starts_with(start)), "{printed}");
}
