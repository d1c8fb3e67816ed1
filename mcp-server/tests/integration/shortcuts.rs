//! Each quicker way gives what the plain one gives.

use futures_util::future::join_all;

use crate::import::{JIRA, acme, import};
use crate::support::receiver::eventually;
use crate::support::*;

/// The ids of every page of a listing.
async fn listed(client: &Client, tool: &str, rows: &str, mut arguments: Value) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        let page = client.call(tool, arguments.clone()).await;
        ids.extend(page[rows].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap().to_owned()));
        if page["has_more"] == false {
            return ids;
        }
        arguments["cursor"] = page["next_cursor"].clone();
    }
}

#[tokio::test]
async fn a_call_is_answered_alike_with_and_without_rmcp() {
    let helpdesk = Helpdesk::demo();
    let server = helpdesk.serve();
    let key = helpdesk.key("--agent support");
    let ticket = json!({ "name": "get_ticket", "arguments": { "ticket_id": "TKT-1004" } });
    let with = |field: &str, value: Value| {
        let mut params = ticket.clone();
        params[field] = value;
        params
    };
    let calls = [
        ticket.clone(),
        json!({ "name": "count_tickets" }),
        json!({ "name": "no_such_tool" }),
        with("arguments", json!({ "ticket_id": "\"\\ é\u{2028}" })),
        with("arguments", Value::Null),
        with("arguments", json!([])),
        with("requestState", json!("x")),
        with("task", json!({ "ttl": 1 })),
    ];
    let edits: [fn(&mut Value); 8] = [
        |_| (),
        |message| message["id"] = json!("a \"text\""),
        |message| message["id"] = json!(1.5),
        |message| message["jsonrpc"] = json!("1.0"),
        |message| message["more"] = json!(1),
        |message| message["params"]["_meta"] = json!({ "progressToken": 1 }),
        |message| message["params"]["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" }),
        |message| message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2025-11-25"),
    ];
    let (http, mut statuses) =
        (reqwest::Client::builder().no_proxy().build().unwrap(), std::collections::BTreeSet::new());
    for protocol in ["2025-03-26", "2025-11-25", "2026-07-28", "2031-01-01"] {
        let plain = calls.iter().map(|params| request(protocol, "tools/call", params.clone()));
        let edited = edits.iter().map(|edit| {
            let mut message = request(protocol, "tools/call", ticket.clone());
            edit(&mut message);
            message
        });
        for message in plain.chain(edited) {
            let name = message["params"]["name"].as_str().unwrap();
            for (method, name) in [("tools/call", name), ("tools/list", name), ("tools/call", "other")] {
                let mut replies = Vec::new();
                for accept in ["application/json, text/event-stream", "application/json;q=1, text/event-stream"] {
                    let post = http.post(format!("{}/mcp", server.url)).bearer_auth(&key).header("Accept", accept);
                    let post = post.header("MCP-Protocol-Version", protocol).header("Mcp-Method", method);
                    let reply = post.header("Mcp-Name", name).json(&message).send().await.unwrap();
                    replies.push((
                        reply.status(),
                        reply.headers().get("content-type").cloned(),
                        reply.text().await.unwrap(),
                    ));
                }
                assert_eq!(replies[0], replies[1], "{protocol} {method} {name} {message}");
                statuses.insert(replies[0].0.as_u16());
            }
        }
    }
    assert!(statuses.contains(&200) && statuses.contains(&400), "{statuses:?}");
}

#[tokio::test]
async fn old_tickets_by_their_last_update_come_in_order_across_both_stretches() {
    let helpdesk = Helpdesk::demo();
    let spread = "INSERT INTO tickets (id, subject, created_at, updated_at)
                  SELECT 5000 + n, 'No. ' || n, at, at + n % 7 * interval '360 hours'
                  FROM generate_series(1, 90) n, LATERAL (SELECT timestamptz '2020-01-01Z' + n / 2 * interval '24 hours' AS at) t";
    helpdesk.arrange_in("demo", spread).await;
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--agent support"));
    let expected: Vec<String> = helpdesk
        .stored("SELECT array_agg('TKT-' || id ORDER BY updated_at DESC, id DESC) FROM tickets WHERE created_at < '2020-01-31Z'")
        .await;
    assert_eq!(expected.len(), 59);
    for limit in [1, 7, 100] {
        let arguments = json!({ "created_before": "2020-01-31", "sort": "recently_updated", "limit": limit });
        assert_eq!(listed(&client, "search_tickets", "tickets", arguments).await, expected);
    }
}

#[tokio::test]
async fn a_part_of_a_subject_or_comment_is_found_with_the_index_and_without() {
    let helpdesk = Helpdesk::demo();
    let texts = r"WITH made AS (INSERT INTO tickets (id, subject) SELECT generate_series(5001, 5006), unnest(ARRAY[
                      'Zebra_crossing', 'ZebraXcrossing', '100% wool', '1000 wool', 'C:\logs\new', 'Überweisung']) RETURNING id, subject)
                  INSERT INTO ticket_events (ticket_id, event_type, body) SELECT id, 'support_note', subject FROM made";
    helpdesk.arrange_in("demo", texts).await;
    helpdesk.run(&["tenant", "create", "other"]).stdout();
    helpdesk.arrange_in("other", texts).await;
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--all-tools --tenant demo"));
    for is_indexed in [true, false] {
        for (part, found) in
            [("EBRA_cr", 1), ("ebra", 2), ("00% woo", 1), (r"ogs\n", 1), (" berwei ", 1), ("xc", 1), ("ebras", 0)]
        {
            for (tool, rows) in [("ticket_list", "tickets"), ("comment_list", "comments")] {
                let since =
                    json!({ "query": part, "created_after": chrono::Utc::now() - chrono::Duration::minutes(10) });
                assert_eq!(listed(&client, tool, rows, since).await.len(), found, "{tool} {part} {is_indexed}");
            }
        }
        let by_words = listed(&client, "ticket_list", "tickets", json!({ "query": "refunds" })).await;
        assert_eq!(by_words, listed(&client, "search_tickets", "tickets", json!({ "query": "refunds" })).await);
        assert!(!by_words.is_empty());
        if is_indexed {
            helpdesk.arrange("DROP INDEX subjects_by_trigram, comments_by_trigram").await;
        }
    }
}

#[tokio::test]
async fn an_import_is_searchable_when_it_ends_and_the_next_or_a_server_indexes_what_a_crash_left() {
    let helpdesk = acme();
    let unindexed = "SELECT count(*) FROM tickets t WHERE NOT EXISTS (
                         SELECT FROM ticket_words w WHERE (w.tenant_id, w.ticket_id) = (t.tenant_id, t.id))";
    helpdesk.run(&["seed", "--tenant", "acme", "--tickets", "1400"]).stdout();
    import(&helpdesk, JIRA, &[]);
    assert_eq!(helpdesk.stored::<i64>(unindexed).await, 0);

    let crash = "WITH lost AS (DELETE FROM ticket_words WHERE tenant_id = current_tenant() AND ticket_id % 100 = 0 RETURNING ticket_id)
                 INSERT INTO unindexed_tickets SELECT current_tenant(), array_agg(ticket_id) FROM lost";
    helpdesk.arrange_in("acme", crash).await;
    assert_eq!(helpdesk.stored::<i64>(unindexed).await, 14);
    import(&helpdesk, JIRA, &[]);
    assert_eq!(helpdesk.stored::<i64>(unindexed).await, 0);
    assert_eq!(helpdesk.stored::<i64>("SELECT count(*) FROM unindexed_tickets").await, 0);

    helpdesk.arrange_in("acme", crash).await;
    let _server = helpdesk.serve();
    eventually(async || (helpdesk.stored::<i64>(unindexed).await == 0).then_some(())).await;
}

#[tokio::test]
async fn a_long_thread_is_read_whole_although_a_page_fetches_only_its_own_text() {
    let helpdesk = Helpdesk::demo();
    let thread = "WITH made AS (INSERT INTO tickets (id, subject) VALUES (5000, 'Long') RETURNING id)
                  INSERT INTO ticket_events (ticket_id, event_type, body)
                  SELECT id, 'support_note', repeat(chr(1040 + n::int), size)
                  FROM made, unnest('{49000, 5, 19900, 100, 100, 30000, 30000, 1, 49000, 20001, 7}'::int[]) WITH ORDINALITY sizes (size, n)";
    helpdesk.arrange_in("demo", thread).await;
    let id: i64 = helpdesk.stored("SELECT max(id) FROM tickets").await;
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--agent support"));
    let (mut arguments, mut read) = (json!({ "ticket_id": format!("TKT-{id}") }), String::new());
    loop {
        let page = client.call("get_ticket", arguments.clone()).await;
        read.extend(page["history"].as_array().unwrap().iter().map(|event| event["summary"].as_str().unwrap()));
        if page["has_more"] == false {
            break;
        }
        arguments["cursor"] = page["next_cursor"].clone();
    }
    let written = format!("SELECT string_agg(body, '' ORDER BY id) FROM ticket_events WHERE ticket_id = {id}");
    assert!(read == helpdesk.stored::<String>(&written).await);
}

#[tokio::test]
async fn reads_that_share_a_statement_each_get_their_own_callers_ticket() {
    let helpdesk = Helpdesk::demo();
    helpdesk.run(&["seed", "--tenant", "other", "--tickets", "5"]).stdout();
    let customer: String = helpdesk
        .stored(
            "SELECT email FROM users u JOIN tickets t ON (t.tenant_id, t.customer_id) = (u.tenant_id, u.id)
                 WHERE t.id = 1004 ORDER BY t.tenant_id LIMIT 1",
        )
        .await;
    let server = helpdesk.serve();
    let grants = ["--tenant demo", "--tenant other", &format!("--tenant demo --role customer --user {customer}")];
    let [team, others, customer] =
        grants.map(|grant| server.client(&helpdesk.key(&format!("--agent support {grant}"))));
    let mut calls = Vec::from_iter([1001, 1004, 9999, 1004, 1002, 1003].map(|id| (&team, id)));
    calls.extend([(&others, 1004), (&customer, 1004), (&customer, 1001)]);
    let ask = async |(client, id): &(&Client, i64)| client.try_call("get_ticket", json!({ "ticket_id": id })).await;
    let mut one_by_one = Vec::new();
    for call in &calls {
        one_by_one.push(ask(call).await);
    }
    assert_eq!(one_by_one.iter().filter(|answer| answer.is_err()).count(), 2);

    let mut blocker = helpdesk.as_owner().await;
    sqlx::raw_sql("BEGIN; LOCK ticket_events").execute(&mut blocker).await.unwrap();
    let blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'ticket_events'::regclass
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    let release = async {
        // Two statements for the team's six calls, one for the other tenant, and one for each of the customer's.
        eventually(async || (helpdesk.stored::<i64>(blocked).await >= 5).then_some(())).await;
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        assert_eq!(helpdesk.stored::<i64>(blocked).await, 5);
        sqlx::raw_sql("ROLLBACK").execute(&mut blocker).await.unwrap();
    };
    assert_eq!(tokio::join!(join_all(calls.iter().map(ask)), release).0, one_by_one);
}

#[tokio::test]
async fn a_question_that_fails_a_shared_statement_fails_no_other() {
    let helpdesk = Helpdesk::demo();
    let refuse =
        "CREATE OR REPLACE FUNCTION shown_updated_at(ticket bigint, updated_at timestamptz) RETURNS timestamptz
                  LANGUAGE sql STABLE RETURN updated_at + 0 / (ticket - 1002) * interval '1 day'";
    helpdesk.arrange(refuse).await;
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--agent support"));
    let ids = Vec::from_iter((0..60).map(|n| 1001 + n % 4));
    let answers = join_all(ids.iter().map(|id| client.try_call("get_ticket", json!({ "ticket_id": id })))).await;
    for (id, answer) in ids.iter().zip(answers) {
        assert_eq!(answer.is_err(), *id == 1002, "{id}: {answer:?}");
    }
}
