//! The model sees and runs only what the config grants, even when the key reaches everything.

use crate::support::model::{MockModel, Reply, Request};
use crate::support::proxy::forward;
use crate::support::*;

const CONFIG: &str = "
include: [get_ticket, ticket_list]
tool_overrides: {get_ticket: {description: My own words.}}
system_prompt: You are terse.
";

/// Makes these calls on a surface, and gives the request that holds their results.
fn results_on(surface: &str, path: &str, calls: &[(&str, Value)]) -> Request {
    let helpdesk = Helpdesk::demo().with("TICKETS_TOOL_SURFACE_PROFILE", surface);
    helpdesk.write("mine/support.yml", CONFIG);
    let key = helpdesk.key("--all-tools --no-approval");
    let stack = Stack::over(helpdesk);
    let server = stack.server.url.clone();
    let proxy = MockModel::start(move |request| forward(request, &server));
    let (url, model) =
        (proxy.url.replace("/v1", path), MockModel::replying([Reply::calls(calls), Reply::text("Done.")]));
    for command in [&["lock"][..], &["ask", "Go."]] {
        let mut agent = stack.agent(&key, command);
        Finished::of(agent.args(["--agents-dir", "mine", "--mcp-url", &url]).envs(model.settings())).stdout();
    }
    let arrived = Value::from_iter(proxy.requests().into_iter().map(|request| request.body)).to_string();
    assert!(arrived.contains("TKT-1001") && !arrived.contains("ticket_delete") && !arrived.contains("comment"));

    let request = model.requests().pop().unwrap();
    assert!(request.said_by("system")[0].starts_with("You are terse."));
    let read = json!([request.body["tools"], request.results()]).to_string();
    assert_mentions(&read, &["My own words."]);
    for ungranted in ["ticket_update", "count_tickets", "webhook", "time_entry"] {
        assert!(!read.contains(ungranted), "{ungranted} in: {read}");
    }
    let results = request.results();
    assert_eq!(results[0]["ticket"]["id"], "TKT-1001");
    assert_eq!(results[1]["error"], "Unknown tool \"ticket_delete\". Use one of: get_ticket, ticket_list.");
    request
}

fn ticket() -> Value {
    json!({ "ticket_id": "TKT-1001" })
}

#[test]
fn on_the_full_surface() {
    let request = results_on("full", "/mcp", &[("get_ticket", ticket()), ("ticket_delete", ticket())]);
    assert_eq!(request.tool_names(), ["get_ticket", "ticket_list"]);
}

#[test]
fn on_the_search_surface() {
    let run = |name| ("execute_tool", json!({ "tool_name": name, "params": ticket() }));
    let calls = [
        run("get_ticket"),
        run("ticket_delete"),
        ("search_tools", json!({ "query": "get a ticket" })),
        ("search_tools", json!({ "query": "update a ticket", "limit": 1 })),
        ("search_tools", json!({ "query": "rotate", "operation": "delete" })),
        ("get_tool_schema", json!({ "tool_name": "ticket_delete" })),
    ];
    let request = results_on("search", "/mcp", &calls);
    assert_eq!(request.tool_names(), ["execute_tool", "get_tool_schema", "search_tools"]);
    let results = request.results();
    assert_eq!(column(&results[2]["tools"], "name")[0], "get_ticket");
    assert_eq!((&results[3]["count"], &results[3]["limit"]), (&json!(1), &json!(1)), "ungranted hits took the room");
    assert_eq!(results[4]["count"], 0);
    assert_eq!(results[5], results[1]);
}

#[test]
fn on_the_intents_surface() {
    let (syntax, runner) = ("get_structural_search_function_syntax", "run_structural_search_function");
    let run = |name| (runner, json!({ "function_name": name, "parameters": ticket() }));
    let calls = [
        run("get_ticket"),
        run("ticket_delete"),
        (syntax, json!({})),
        (syntax, json!({ "function_name": "get_ticket" })),
    ];
    let request = results_on("intents", "/mcp", &calls);
    assert_eq!(request.tool_names(), [syntax, runner]);
    assert_eq!(request.results()[2], json!({ "categories": { "ticket": ["get_ticket", "ticket_list"] } }));
}

#[test]
fn on_a_service() {
    let run = |name| ("call", json!({ "action": name, "parameters": ticket() }));
    let calls = [
        run("get_ticket"),
        run("ticket_delete"),
        ("describe", json!({})),
        ("describe", json!({ "entity": "ticket" })),
        ("query", json!({ "entity": "ticket", "limit": 1 })),
        ("query", json!({ "entity": "comment" })),
    ];
    let request = results_on("auto", "/mcp/tickets", &calls);
    assert_eq!(request.tool_names(), ["call", "describe", "query"]);
    let results = request.results();
    assert_eq!(results[2], json!({ "entities": { "ticket": ["get_ticket", "ticket_list"] } }));
    assert_eq!(results[4]["count"], 1);
    assert_mentions(&results[5].to_string(), &["Unknown tool"]);
}
