use sqlx::Executor;

use super::*;

#[tokio::test]
async fn metrics_count_calls_and_backlog_without_anyones_words() {
    let helpdesk = watched_helpdesk();
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--all-tools"));
    client.call("get_ticket", json!({ "ticket_id": "TKT-1004" })).await;
    client.error("get_ticket", json!({ "ticket_id": "zzmarker" })).await;
    client.error("zzmarker", json!({})).await;
    client.error("ticket_create", json!({ "subject": "zzmarker" })).await;
    count_tickets(&server.client("zzmarker")).await;
    let due_tomorrow = "INSERT INTO webhooks (url, events, signing_key) VALUES ('http://127.0.0.1:1', '{}', '');
        INSERT INTO deliveries (webhook_id, event, data, next_attempt_at)
        SELECT id, 'ticket.created', '{}', now() + interval '1 day' FROM webhooks WHERE events = '{}'";
    helpdesk.arrange(due_tomorrow).await;

    let metrics = scrape(&server).await;
    let expected = [
        r#"tickets_calls_total{operation="get_ticket",outcome="ok"} 1"#,
        r#"tickets_calls_total{operation="get_ticket",outcome="not_found"} 1"#,
        r#"tickets_calls_total{operation="unknown",outcome="unknown_tool"} 1"#,
        r#"tickets_calls_total{operation="ticket_create",outcome="waiting"} 1"#,
        r#"tickets_call_duration_seconds_count{operation="get_ticket"} 2"#,
        r#"tickets_refusals_total{reason="unauthorized"} 1"#,
        "tickets_pool_size 16\n",
        "tickets_database_up 1\n",
        "tickets_outbox_pending 1\n",
        "tickets_outbox_overdue_seconds 0\n",
        "tickets_approvals_pending 1\n",
    ];
    assert_mentions(&metrics, &expected);
    assert!(!metrics.contains("zzmarker") && !metrics.contains("demo"), "{metrics}");
    assert_eq!(get(&format!("{}/metrics", server.url)).await.status(), 404);

    let mut blocker = helpdesk.as_owner().await;
    blocker.execute("BEGIN; LOCK approvals").await.unwrap();
    let metrics = scrape(&server).await;
    assert!(metrics.contains("tickets_database_up 0\n") && !metrics.contains("approvals_pending"), "{metrics}");
}

#[tokio::test]
async fn every_line_of_a_json_log_is_json() {
    let helpdesk = watched_helpdesk().with("TICKETS_LOG_FORMAT", "json");
    let server = helpdesk.serve();
    server.client(&helpdesk.key("--agent support")).call("search_tickets", json!({ "query": "zzmarker" })).await;
    let log = server.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let call = lines.iter().find(|line| line["span"]["tool"] == "search_tickets").expect(&log);
    assert_eq!((&call["level"], &call["outcome"]), (&json!("INFO"), &json!("ok")));
    assert!(call["timestamp"].is_string() && call["micros"].is_u64() && !log.contains("zzmarker"), "{log}");

    let failure = helpdesk.run(&["serve", "--log", "error", "--bind", server.url.trim_start_matches("http://")]);
    let failure: Value = serde_json::from_str(&failure.failure()).unwrap();
    assert_mentions(&format!("{} {}", failure["level"], failure["message"]), &["ERROR", "cannot listen"]);
}
