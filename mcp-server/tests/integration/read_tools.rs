use crate::support::*;

/// A tenant with five tickets whose every field the test knows.
async fn shop() -> (Helpdesk, Running, Client) {
    let helpdesk = Helpdesk::demo();
    helpdesk.run(&["tenant", "create", "shop"]).stdout();
    let rows = "
        INSERT INTO organizations (id, name) VALUES (901, 'Acme'), (902, 'Bolt');
        INSERT INTO teams (id, name) VALUES (901, 'Billing'), (902, 'Shipping');
        INSERT INTO tags (id, name) VALUES (901, 'VAT'), (902, 'late');
        INSERT INTO users (id, name, email, role) VALUES
            (901, 'Ada', 'ada@example.com', 'customer'), (902, 'Sam', 'sam@example.com', 'staff'), (903, 'Ada', NULL, 'customer');
        INSERT INTO tickets (id, subject, description, status, priority, customer_id, organization_id, assignee_id,
                             team_id, created_at, updated_at, resolved_at, source, external_id) VALUES
            (1001, 'Invoice wrong', 'Shows Promise<string>', 'open', 'urgent', 901, 901, NULL, 901, '2026-01-05', '2026-01-05', NULL, 'jira', 'HELP-7'),
            (1002, 'Parcel lost', 'Never came', 'in_progress', 'urgent', 901, 901, 902, 902, '2026-01-06', '2026-01-20', NULL, 'jira', '12'),
            (1003, 'Card declined', '100% sure', 'waiting', 'urgent', 903, 902, NULL, 901, '2026-01-07', '2026-01-08', NULL, 'github', '12'),
            (1004, 'Refund', 'Late delivery', 'resolved', 'low', 903, 901, 902, 901, '2026-01-12', '2026-01-14', '2026-01-14', 'github', '1005'),
            (1005, 'Old', 'Done', 'closed', 'low', NULL, NULL, 902, 902, '2026-01-12', '2026-01-30', '2026-01-30', NULL, NULL);
        INSERT INTO ticket_tags (ticket_id, tag_id) VALUES (1001, 901), (1001, 902), (1002, 902);
        INSERT INTO ticket_events (ticket_id, event_type, author_id, body, created_at) VALUES
            (1002, 'support_note', 902, 'The courier left it at a greenhouse', '2026-01-07'),
            (1003, 'refund_update', 902, 'Refund started', '2025-12-31'),
            (1004, 'refund_update', 902, 'Refund sent', '2026-01-14')";
    helpdesk.arrange_in("shop", rows).await;
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--agent support --tenant shop"));
    (helpdesk, server, client)
}

async fn found(client: &Client, arguments: Value) -> String {
    column(&client.all("search_tickets", arguments, "tickets").await, "id").join(" ").replace("TKT-", "")
}

async fn counted(client: &Client, arguments: Value) -> String {
    let counts = client.call("count_tickets", arguments).await;
    let groups = column(&counts["groups"], "value").into_iter().zip(column(&counts["groups"], "count"));
    groups.fold(counts["total"].to_string(), |text, (value, count)| format!("{text}, {value} {count}"))
}

#[tokio::test]
async fn the_demo_tenant_has_refund_updates_on_two_tickets() {
    let helpdesk = Helpdesk::demo();
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--agent support"));
    let result = client.call("search_ticket_events", json!({"event_type": "refund_update"})).await;
    let mut tickets = column(&result["events"], "ticket_id");
    tickets.sort();
    assert_eq!(tickets, ["TKT-1004", "TKT-1005"]);
    assert_eq!(result["filters"], json!({"event_type": "refund_update", "limit": 20}));
}

#[tokio::test]
async fn everyday_questions_take_one_call() {
    let (_helpdesk, _server, client) = shop().await;
    assert_eq!(found(&client, json!({"unassigned": true, "priority": "urgent", "sort": "oldest"})).await, "1001 1003");
    assert_eq!(found(&client, json!({"unresolved": true, "updated_before": "2026-01-17"})).await, "1003 1001");
    let last_week = json!({"resolved_after": "2026-01-12", "resolved_before": "2026-01-19", "group_by": "team"});
    assert_eq!(counted(&client, last_week).await, "1, Billing 1");
    assert_eq!(counted(&client, json!({"group_by": "organization"})).await, "5, Acme 3, Bolt 1, null 1");
    let refunds = json!({"event_type": "refund_update", "occurred_after": "2026-01-01"});
    assert_eq!(column(&client.all("search_ticket_events", refunds, "events").await, "ticket_id"), ["TKT-1004"]);
}

#[tokio::test]
async fn every_group_is_a_filter_that_gives_its_count() {
    let (_helpdesk, _server, client) = shop().await;
    assert_eq!(counted(&client, json!({"group_by": "tag"})).await, "5, null 3, late 2, VAT 1");
    assert_eq!(counted(&client, json!({"group_by": "week"})).await, "5, 2026-01-12 2, 2026-01-05 3");
    assert_eq!(counted(&client, json!({"group_by": "customer"})).await, "5, Ada 2, Ada 2, null 1");
    for by in ["status", "priority", "assigned_to", "team", "customer", "organization", "tag"] {
        let groups = client.all("count_tickets", json!({"group_by": by, "limit": 1}), "groups").await;
        for group in groups.as_array().unwrap().iter().filter(|group| !group["value"].is_null()) {
            let value = group.get("user_id").unwrap_or(&group["value"]);
            assert_eq!(client.call("count_tickets", json!({by: value})).await["total"], group["count"], "{by} {value}");
        }
    }
    assert_eq!(found(&client, json!({"customer": "ADA@example.com"})).await, "1002 1001");
    assert_eq!(found(&client, json!({"customer": "ada", "tag": "vat"})).await, "1001");
    for field in ["assigned_to", "customer", "team", "organization", "tag"] {
        assert_mentions(&client.error("search_tickets", json!({field: "nobody"})).await, &[field, "not known"]);
    }
}

#[tokio::test]
async fn a_search_is_plain_words_over_subject_description_and_comments() {
    let (helpdesk, _server, client) = shop().await;
    for (words, ids) in [
        ("invoices", "1001"),
        ("string", "1001"),
        ("parcel greenhouse", "1002"),
        ("HELP-7", "1001"),
        ("100%", "1003"),
        ("parcel & !lost", "1002"),
        ("x' OR '1'='1", ""),
        ("'; DROP TABLE tickets; --", ""),
    ] {
        assert_eq!(found(&client, json!({"query": words})).await, ids, "{words}");
    }
    let hit = client.call("search_tickets", json!({"query": "greenhouses"})).await;
    assert_eq!(hit["tickets"][0]["snippet"], "The courier left it at a greenhouse");
    helpdesk.arrange_in("shop", "UPDATE ticket_events SET body = 'in a shed' WHERE body LIKE '%greenhouse'").await;
    assert_eq!(found(&client, json!({"query": "greenhouse"})).await, "");
    assert_eq!(found(&client, json!({"query": "shed"})).await, "1002");
}

#[tokio::test]
async fn a_ticket_is_found_by_any_of_its_ids() {
    let (_helpdesk, _server, client) = shop().await;
    for (given, id) in [
        (json!("tkt-1004"), "TKT-1004"),
        (json!(1004), "TKT-1004"),
        (json!("help-7"), "TKT-1001"),
        (json!("github:12"), "TKT-1003"),
        (json!(1005), "TKT-1004"),
        (json!("TKT-1005"), "TKT-1005"),
    ] {
        assert_eq!(client.call("get_ticket", json!({"ticket_id": given})).await["ticket"]["id"], id, "{given}");
    }
    assert_mentions(&client.error("get_ticket", json!({"ticket_id": "12"})).await, &["jira:12", "github:12"]);
    assert_mentions(&client.error("get_ticket", json!({"ticket_id": "TKT-9"})).await, &["No ticket TKT-9"]);
    let result = client.call("get_ticket", json!({"ticket_id": "TKT-1001"})).await;
    assert_eq!(result["ticket"]["description"], "Shows Promise<string>");
    assert_eq!(result["ticket"]["created_at"], "2026-01-05T00:00:00Z");
    assert_mentions(result["notice"].as_str().unwrap(), &["untrusted"]);
}

#[tokio::test]
async fn paging_visits_each_row_once_in_every_order() {
    let (_helpdesk, _server, client) = shop().await;
    for (sort, ids) in [
        ("newest", "1005 1004 1003 1002 1001"),
        ("oldest", "1001 1002 1003 1004 1005"),
        ("recently_updated", "1005 1002 1004 1003 1001"),
        ("least_recently_updated", "1001 1003 1004 1002 1005"),
    ] {
        assert_eq!(found(&client, json!({"sort": sort, "limit": 1})).await, ids);
    }
    let first =
        client.call("search_tickets", json!({"priority": "urgent", "created_after": "2026-01-01", "limit": 2})).await;
    let mut echoed = first["filters"].clone();
    echoed["cursor"] = first["next_cursor"].clone();
    assert_eq!(found(&client, echoed).await, "1001");
    for cursor in [first["next_cursor"].clone(), json!("nonsense")] {
        assert_mentions(&client.error("search_tickets", json!({"cursor": cursor})).await, &["`cursor`"]);
    }
}

#[tokio::test]
async fn long_text_is_paged_within_the_byte_limit_and_none_is_lost() {
    let (helpdesk, _server, client) = shop().await;
    let long = "
        UPDATE tickets SET description = repeat(E'é\"\\001 word ', 15000), custom_fields =
            (SELECT jsonb_object_agg('field ' || n, repeat('v', 90)) FROM generate_series(1, 900) n) WHERE id = 1001;
        DELETE FROM ticket_events WHERE event_type = 'field_change';
        INSERT INTO ticket_events (ticket_id, event_type, body) VALUES (1001, 'support_note', repeat('😀\\ ', 30000));
        INSERT INTO ticket_events (ticket_id, event_type, body)
            SELECT 1001, 'support_note', repeat('n', n * 7) FROM generate_series(1, 250) n;
        INSERT INTO tickets (id, subject) SELECT n, repeat('😀', 500) FROM generate_series(2001, 2060) n";
    helpdesk.arrange_in("shop", long).await;

    let pages = client.pages("get_ticket", json!({"ticket_id": "TKT-1001"})).await;
    assert_eq!(pages[0]["ticket"]["truncated"], true);
    let description: String = pages.iter().filter_map(|page| page["ticket"]["description"].as_str()).collect();
    assert_eq!(description, "é\"\u{1} word ".repeat(15000));
    let fields = pages.iter().filter_map(|page| page["ticket"]["custom_fields"].as_object()).flatten();
    assert_eq!(fields.filter(|(_, value)| value.as_str().unwrap().len() == 90).count(), 900);
    let history: String = pages.iter().flat_map(|page| column(&page["history"], "summary")).collect();
    assert_eq!(history, "😀\\ ".repeat(30000) + &"n".repeat(7 * 250 * 251 / 2));

    let lists = client.pages("search_tickets", json!({"limit": 100})).await;
    assert!(lists.len() > 1);
    assert_eq!(lists.iter().map(|page| page["count"].as_u64().unwrap()).sum::<u64>(), 65);
    let notes = client.all("search_ticket_events", json!({"event_type": "support_note", "limit": 100}), "events").await;
    assert_eq!(notes.as_array().unwrap().len(), 252);
}
