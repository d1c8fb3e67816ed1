//! A customer's `updated_at` moves with what they can see, and with nothing else.

use crate::support::*;

const RECORDS: &str = "
    INSERT INTO users (id, name, email, role) VALUES (901, 'Own', 'own@example.com', 'customer');
    INSERT INTO tickets (id, subject, customer_id, created_at, updated_at)
    SELECT n, 'Kettle', 901, day, day FROM generate_series(1, 3) n, LATERAL (SELECT make_date(2020, 1, n)) made (day)";

async fn start() -> (Client, Client, Running, Helpdesk) {
    let helpdesk = Helpdesk::demo();
    helpdesk.arrange(RECORDS).await;
    let server = helpdesk.serve();
    let admin = server.client(&helpdesk.key("--all-tools --no-approval --role admin"));
    (server.client(&helpdesk.key("--all-tools --role customer --user own@example.com")), admin, server, helpdesk)
}

#[tokio::test]
async fn no_internal_change_shows_in_any_result_order_filter_or_cursor() {
    let (customer, admin, _server, _helpdesk) = start().await;
    let mut reads = vec![
        ("get_ticket", json!({ "ticket_id": "TKT-1" })),
        ("ticket_get", json!({ "ticket_id": "TKT-1" })),
        ("find_similar_tickets", json!({ "ticket_id": "TKT-2" })),
        ("search_tickets", json!({ "query": "kettle", "sort": "relevance" })),
        ("count_tickets", json!({ "updated_after": "2021-01-01" })),
        ("count_tickets", json!({ "updated_before": "2021-01-01" })),
        ("ticket_list", json!({ "fields": ["updated_at"], "updated_before": "2021-01-01" })),
    ];
    for tool in ["search_tickets", "ticket_list"] {
        reads.push((tool, json!({ "sort": "recently_updated", "limit": 1 })));
        for sort in ["recently_updated", "least_recently_updated"] {
            let first = customer.call(tool, json!({ "sort": sort, "limit": 1 })).await;
            reads.push((tool, json!({ "sort": sort, "limit": 1, "cursor": first["next_cursor"] })));
        }
    }
    let seen = async || {
        let mut results = Vec::new();
        for (tool, arguments) in &reads {
            results.push(customer.call(tool, arguments.clone()).await);
        }
        results
    };
    let before = seen().await;
    for (tool, mut arguments) in [
        ("comment_create", json!({ "body": "Looks like fraud" })),
        ("attachment_create", json!({ "file_name": "a.txt", "content_base64": "YQ==" })),
        ("ticket_update", json!({ "add_tags": ["suspect"], "severity": "major", "due_at": "2030-01-01" })),
        ("ticket_update", json!({ "team": "Billing" })),
    ] {
        arguments["ticket_id"] = "TKT-1".into();
        admin.call(tool, arguments).await;
    }
    assert_eq!(seen().await, before);
    let for_the_team = admin.call("search_tickets", json!({ "sort": "recently_updated" })).await;
    assert_eq!(for_the_team["tickets"][0]["id"], "TKT-1");
    assert_ne!(for_the_team["tickets"][0]["updated_at"], before[0]["ticket"]["updated_at"]);
}

#[tokio::test]
async fn each_change_that_a_customer_sees_moves_it() {
    let (customer, admin, _server, _helpdesk) = start().await;
    let note = admin.call("comment_create", json!({ "ticket_id": "TKT-1", "body": "Later" })).await["comment"].take();
    let mut times = vec![json!("2020-01-01T00:00:00Z")];
    for (tool, mut arguments) in [
        ("comment_create", json!({ "body": "On its way", "public": true })),
        ("comment_update", json!({ "comment_id": note["id"], "public": true })),
        ("attachment_create", json!({ "file_name": "a.txt", "content_base64": "YQ==", "public": true })),
        ("ticket_update", json!({ "subject": "Toaster" })),
        ("ticket_update", json!({ "description": "It smokes" })),
        ("ticket_update", json!({ "priority": "urgent" })),
        ("ticket_transition", json!({ "status": "in_progress" })),
    ] {
        if tool != "comment_update" {
            arguments["ticket_id"] = "TKT-1".into();
        }
        admin.call(tool, arguments.clone()).await;
        let latest = customer.call("search_tickets", json!({ "sort": "recently_updated" })).await["tickets"][0].take();
        assert!(latest["id"] == "TKT-1" && !times.contains(&latest["updated_at"]), "{tool} {arguments}: {latest}");
        times.push(latest["updated_at"].clone());
    }
}
