//! The start fails closed.

use crate::support::*;

const MINE: &str = "agent-config/mine.yml";

#[test]
fn the_shipped_locks_match_the_server() {
    let stack = Stack::demo();
    let shipped = concat!(env!("CARGO_MANIFEST_DIR"), "/../agent-config");
    for (agent, role) in [("support", "staff"), ("triage", "staff"), ("desk", "staff"), ("admin", "admin")] {
        let key = stack.helpdesk.key(&format!("--agent {agent} --role {role}"));
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            stack.run(&key, &["lock", "--agent", agent, "--agents-dir", shipped]).stdout();
        }
        let checked = stack.run(&key, &["check", "--agent", agent, "--agents-dir", shipped]);
        assert_mentions(&checked.err, &["Adding tool search_tickets to group"]);
        assert_mentions(&checked.stdout(), &["tools match the lock"]);
    }
}

#[test]
fn a_question_is_answered_without_a_line_for_each_tool() {
    let stack = Stack::demo();
    let asked = stack.run(&stack.helpdesk.key("--agent support"), &["ask", "How many tickets are open?"]);
    assert!(asked.success && !asked.err.contains("INFO"), "{}", asked.err);
}

#[test]
fn the_key_goes_to_the_server_and_not_to_a_proxy() {
    let stack = Stack::demo();
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut check = stack.agent(&stack.helpdesk.key("--agent support"), &["check", "--wait-seconds", "1"]);
    check.env("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
    assert!(check.output().unwrap().status.success());
    proxy.set_nonblocking(true).unwrap();
    assert!(proxy.accept().is_err());
}

#[test]
fn one_lock_holds_on_every_surface_and_a_missing_tool_stops_each() {
    let helpdesk = Helpdesk::demo();
    let key = helpdesk.key("--all-tools");
    helpdesk.write("typo/support.yml", "include: [get_ticket, search_ticket_event]");
    let stack = Stack::over(helpdesk);
    for (setting, value, path, surface) in SURFACES {
        let server = Running::start(stack.helpdesk.command(&["serve", "--bind", "127.0.0.1:0"]).env(setting, value));
        let url = format!("{}/mcp{path}", server.url);
        let checked = stack.run(&key, &["check", "--mcp-url", &url]);
        assert_eq!(checked.err.matches("Adding tool").count(), 4, "{}", checked.err);
        assert_mentions(&checked.stdout(), &["4 tools", surface]);
        let refused = stack.run(&key, &["check", "--mcp-url", &url, "--agents-dir", "typo"]).failure();
        assert_mentions(&refused, &["Unknown included functions: ['search_ticket_event']", "support.yml"]);
        assert!(!refused.contains("Adding tool"), "{refused}");
    }
}

#[test]
fn a_missing_or_outdated_lock_stops_the_start() {
    let helpdesk = Helpdesk::demo();
    helpdesk.write(MINE, "include: [get_ticket]");
    let key = helpdesk.key("--all-tools");
    let stack = Stack::over(helpdesk);
    let run = |command| stack.run(&key, &[command, "--agent", "mine"]);
    assert_mentions(&run("check").failure(), &["mine.lock", "tickets-agent lock --agent mine"]);
    run("lock").stdout();
    run("check").stdout();

    let lock = std::fs::read_to_string(stack.helpdesk.folder.path().join("agent-config/mine.lock")).unwrap();
    assert_eq!(stack.run(&key, &["lock", "--agent", "mine", "--print"]).stdout().trim_end(), lock.trim_end());
    stack.helpdesk.write("agent-config/mine.lock", lock.replace("\"cursor\"", "\"bookmark\""));
    let refused = run("check").failure();
    let line = |sign, word| refused.lines().any(|line| line.starts_with(sign) && line.contains(word));
    assert!(line('-', "bookmark") && line('+', "cursor"), "{refused}");

    stack.helpdesk.write("agent-config/mine.lock", lock);
    stack.helpdesk.write(MINE, "include: [get_ticket, count_tickets]");
    assert_mentions(&run("check").failure(), &["does not match the definition of count_tickets"]);
}

#[test]
fn it_waits_for_a_starting_server_but_not_for_ever() {
    let stack = Stack::demo();
    let key = stack.helpdesk.key("--agent support");
    assert_mentions(&stack.run("tmk_wrong", &["check"]).failure(), &["refused TICKETS_MCP_KEY"]);
    assert_mentions(&stack.run("", &["check"]).failure(), &["TICKETS_MCP_KEY is not set"]);

    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let url = format!("http://{address}/mcp");
    assert_mentions(
        &stack.run(&key, &["check", "--mcp-url", &url, "--wait-seconds", "1"]).failure(),
        &["cannot reach"],
    );

    let mut waiting = stack.agent(&key, &["check", "--mcp-url", &url]);
    let mut waiting = waiting.stderr(std::process::Stdio::piped()).spawn().unwrap();
    let mut log = std::io::BufRead::lines(std::io::BufReader::new(waiting.stderr.take().unwrap()));
    assert_mentions(&log.next().unwrap().unwrap(), &["Waiting up to 30 s"]);
    let _server = Running::start(&mut stack.helpdesk.command(&["serve", "--bind", &address]));
    assert!(waiting.wait().unwrap().success());
}
