use crate::support::*;

#[test]
fn a_doubtful_config_stops_the_start_and_names_file_and_cause() {
    let cases: &[(&str, &[&str])] = &[
        ("include: [serch_tickets]", &["Unknown included functions: ['serch_tickets']", "search_tickets"]),
        ("include: [get_ticket]\nauto_approve: [get_tikcet]", &["['get_tikcet']", "auto_approve"]),
        ("include: [get_ticket]\ntool_overrides: {nope: {description: x}}", &["['nope']", "tool_overrides"]),
        ("include: [get_ticket]\ntool_overrides: {count_tickets: {description: x}}", &["not in `include`"]),
        ("include: [get_ticket]\ntool_overrides: {get_ticket: {descripton: x}}", &["descripton"]),
        ("include: [execute_tool]", &["['execute_tool']"]),
        ("system_prompt: hello", &["`include` is missing"]),
        ("include:", &["`include` is missing"]),
        ("", &["`include` is missing"]),
        ("includes: [get_ticket]", &["includes"]),
        ("include: []\ninclude: [get_ticket]", &["duplicate", "include"]),
        ("include: ['*']", &["wildcard"]),
        ("include: [search_*]", &["wildcard"]),
        ("include: [get_ticket", &["line 1"]),
        ("include: []\n---\ninclude: [get_ticket]", &["document"]),
    ];
    let helpdesk = Helpdesk::demo();
    for (yaml, causes) in cases {
        helpdesk.write("agent-config/doubtful.yml", yaml);
        for command in [&["check"][..], &["serve", "--bind", "127.0.0.1:0"], &["stdio", "--all-tools"]] {
            let error = helpdesk.run(command).failure();
            assert_mentions(&error, causes);
            assert!(error.contains("doubtful.yml") && !error.contains("Listening"), "{error}");
        }
    }
}

#[test]
fn a_config_saved_on_windows_reads_the_same() {
    let helpdesk = Helpdesk::demo();
    helpdesk.write("agent-config/mine.yml", "\u{feff}include:\r\n  - get_ticket\r\n");
    let listed: Value = serde_json::from_str(&helpdesk.run(&["tools", "--agent", "mine"]).stdout()).unwrap();
    assert_eq!(column(&listed["tools"], "name"), ["get_ticket"]);
}

#[tokio::test]
async fn a_key_gets_only_what_its_config_includes() {
    let helpdesk = Helpdesk::demo().with("TICKETS_HIDDEN_FUNCTIONS", "count_tickets");
    let narrow = "include: [get_ticket, count_tickets]\ntool_overrides: {get_ticket: {description: Mine.}}";
    helpdesk.write("agent-config/narrow.yml", narrow);
    helpdesk.write("agent-config/empty.yml", "include: []");
    let gone = helpdesk.write("agent-config/gone.yml", "include: [get_ticket]");
    let keys = ["narrow", "empty", "gone"].map(|agent| helpdesk.key(&format!("--agent {agent}")));
    std::fs::remove_file(gone).unwrap();
    let server = helpdesk.serve();
    assert_mentions(&server.log(), &["narrow.yml includes count_tickets"]);

    let narrow = server.client(&keys[0]);
    assert_eq!(column(&narrow.tools().await, "description"), ["Mine."]);
    narrow.call("get_ticket", json!({"ticket_id": "TKT-1001"})).await;
    let unknown = narrow.rpc("tools/call", json!({"name": "no_such_tool"})).await;
    assert_eq!(unknown["error"]["code"], -32602);
    for withheld in ["search_tickets", "count_tickets"] {
        assert_eq!(narrow.rpc("tools/call", json!({"name": withheld})).await, unknown);
        let error = helpdesk.run(&["call", "--agent", "narrow", withheld]).failure();
        assert_mentions(&error, &[unknown["error"]["message"].as_str().unwrap()]);
    }
    for key in &keys[1..] {
        let client = server.client(key);
        assert_eq!(client.tools().await, json!([]));
        let call = json!({"name": "get_ticket", "arguments": {"ticket_id": "TKT-1001"}});
        assert_eq!(client.rpc("tools/call", call).await, unknown);
    }
}

#[test]
fn a_doubtful_grant_or_setting_is_refused() {
    let helpdesk = Helpdesk::demo();
    let refusal = |line: &str| helpdesk.run(&line.split(' ').collect::<Vec<_>>()).failure();
    assert_mentions(&refusal("key create"), &["--agent", "--all-tools"]);
    assert_mentions(&refusal("key create --agent suport"), &["suport", "support"]);
    assert_mentions(&refusal("key create --agent support --no-approval"), &["--no-approval"]);
    assert_mentions(&refusal("key create --agent support --role customer"), &["--user"]);
    assert_mentions(&refusal("tools --agent support --role customer"), &["--user"]);
    assert_mentions(&refusal("key create --agent support --user nobody@example.com"), &["user create"]);
    assert_mentions(&refusal("check --hidden-functions get_tiket"), &["get_tiket", "get_ticket"]);
    assert_mentions(&refusal("check --agents-dir missing"), &["missing"]);
    helpdesk.run(&["user", "create", "v@example.com", "--role", "viewer"]).stdout();
    assert_mentions(&refusal("key create --all-tools --user v@example.com --role admin"), &["--role viewer"]);
    helpdesk.run(&["tenant", "create", "second"]).stdout();
    assert_mentions(&refusal("key create --agent support"), &["--tenant", "second"]);
}
