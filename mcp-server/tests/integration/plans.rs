//! Guards the indexes. PostgreSQL's own counters say what the tools' statements read, as the runtime role.

use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use crate::support::{Client, Helpdesk};

const TICKETS: &str = "4000";
/// PostgreSQL may change to a generic plan from a statement's sixth run on.
const REPEATS: i64 = 8;
/// Reading all of any large table goes well past this.
const MOST_ROWS_A_CALL: i64 = 1000;

const ROWS_READ: &str = "SELECT (sum(seq_tup_read) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes
                                                      WHERE relname LIKE 'ticket%'))::bigint
                         FROM pg_stat_user_tables WHERE relname LIKE 'ticket%'";

/// How often `index` has been scanned, and how many rows have been read in all.
async fn counters(helpdesk: &Helpdesk, index: &str) -> (i64, i64) {
    // A session hands in its counters when it ends. The server connects again by itself.
    let end_sessions = "SELECT count(pg_terminate_backend(pid, 10000)) FROM pg_stat_activity
                        WHERE datname = current_database() AND usename <> current_user";
    helpdesk.stored::<i64>(end_sessions).await;
    let scans = format!("SELECT coalesce(max(idx_scan), 0) FROM pg_stat_user_indexes WHERE indexrelname = '{index}'");
    (helpdesk.stored(&scans).await, helpdesk.stored(ROWS_READ).await)
}

/// What is wrong with the way that a call is answered, if anything.
async fn fault(helpdesk: &Helpdesk, client: &Client, (index, tool, arguments): &(&str, &str, Value)) -> Option<String> {
    let before = counters(helpdesk, index).await;
    for _ in 0..REPEATS {
        client.call(tool, arguments.clone()).await;
    }
    let after = counters(helpdesk, index).await;
    let (scans, rows) = (after.0 - before.0, (after.1 - before.1) / REPEATS);
    (scans < REPEATS || rows > MOST_ROWS_A_CALL)
        .then(|| format!("{tool} {arguments}: {scans} scans of {index} in {REPEATS} calls, and {rows} rows a call"))
}

#[tokio::test]
async fn paged_reads_use_their_indexes_and_read_few_rows() {
    let helpdesk = Helpdesk::demo();
    helpdesk.run(&["seed", "--tenant", "large", "--tickets", TICKETS]).stdout();
    let rare_tag = "WITH rare AS (INSERT INTO tags (name) VALUES ('rare') RETURNING id)
                    INSERT INTO ticket_tags (ticket_id, tag_id) SELECT 2000, id FROM rare";
    helpdesk.arrange_in("large", rare_tag).await;
    let approved_notes =
        "INSERT INTO audit_logs (action, ticket_id, approved_by) SELECT 'note', id, 'a@example.com' FROM tickets";
    helpdesk.arrange_in("large", approved_notes).await;
    helpdesk.arrange_in("large", "UPDATE tickets SET category = 'Looked at again' WHERE id % 500 = 0").await;
    let middle: String = helpdesk.stored("SELECT created_at::date::text FROM tickets WHERE id = 2000").await;
    // This also keeps autovacuum from changing a plan halfway.
    sqlx::raw_sql("VACUUM ANALYZE").execute(&mut helpdesk.as_owner().await).await.unwrap();
    let busiest = async |column: &str, table: &str| -> i64 {
        helpdesk.stored(&format!("SELECT mode() WITHIN GROUP (ORDER BY {column}) FROM {table}")).await
    };
    let agent = format!("USR-{}", busiest("assignee_id", "tickets").await);
    let customer = format!("USR-{}", busiest("customer_id", "tickets").await);
    let company = format!("ORG-{}", busiest("organization_id", "tickets").await);
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--all-tools --tenant large"));
    let deep = client.call("search_tickets", json!({ "limit": 100 })).await["next_cursor"].take();

    let (search, updated) = ("search_tickets", "recently_updated");
    let cases = [
        ("tickets_by_created", search, json!({ "cursor": deep })),
        ("tickets_by_updated", search, json!({ "sort": updated })),
        ("long_lived_tickets", search, json!({ "sort": updated, "created_before": middle })),
        ("tickets_by_due_time", search, json!({ "sort": "due" })),
        ("tickets_by_status", search, json!({ "status": "waiting" })),
        ("tickets_by_status_updated", search, json!({ "status": "waiting", "sort": updated })),
        ("tickets_by_priority", search, json!({ "priority": "urgent" })),
        ("tickets_by_assignee", search, json!({ "assigned_to": agent })),
        ("tickets_by_assignee_updated", search, json!({ "assigned_to": agent, "sort": updated })),
        ("tickets_by_customer", search, json!({ "customer": customer })),
        ("tickets_by_customer_updated", search, json!({ "customer": customer, "sort": updated })),
        ("tickets_by_organization", search, json!({ "organization": company })),
        ("unresolved_tickets_by_created", search, json!({ "unresolved": true })),
        ("unresolved_tickets_by_updated", search, json!({ "unresolved": true, "sort": updated })),
        ("unresolved_tickets_by_team", search, json!({ "unresolved": true, "team": "Billing" })),
        ("unassigned_tickets_by_created", search, json!({ "unassigned": true })),
        ("tickets_with_sla", search, json!({ "sla_breached": true })),
        ("ticket_tags_by_tag", search, json!({ "tag": "rare" })),
        ("ticket_words_by_word", search, json!({ "query": "TKT-3000" })),
        ("ticket_events_by_ticket", "get_ticket", json!({ "ticket_id": "TKT-3000" })),
        ("approved_changes", "get_ticket", json!({ "ticket_id": "TKT-3000" })),
        ("approved_changes", "ticket_get_history", json!({ "ticket_id": "TKT-3000" })),
        ("ticket_events_by_type", "search_ticket_events", json!({ "event_type": "refund_update" })),
        ("deleted_tickets", "ticket_list", json!({ "deleted": true })),
        ("subjects_by_trigram", "ticket_list", json!({ "query": "ebra cross" })),
        ("tickets_by_created", "ticket_list", json!({ "query": "order" })),
        ("comments_by_trigram", "comment_list", json!({ "query": "ebra cross" })),
        ("comments_by_created", "comment_list", json!({})),
        ("comments_by_updated", "comment_list", json!({ "sort": updated })),
        ("comments_by_author", "comment_list", json!({ "author_id": customer })),
    ];
    let mut faults = Vec::new();
    for case in &cases {
        faults.extend(fault(&helpdesk, &client, case).await);
    }
    // A later page also looks for the rows that have changed since the first.
    for (tool, sort) in [(search, updated), (search, "due"), ("ticket_list", "least_recently_updated")] {
        let cursor = client.call(tool, json!({ "sort": sort, "limit": 100 })).await["next_cursor"].take();
        let later = ("tickets_by_updated", tool, json!({ "sort": sort, "cursor": cursor }));
        faults.extend(fault(&helpdesk, &client, &later).await);
    }
    assert!(faults.is_empty(), "{faults:#?}");

    helpdesk.arrange("DROP INDEX tickets_by_updated").await;
    assert!(fault(&helpdesk, &client, &cases[1]).await.is_some(), "a dropped index went unnoticed");
}

#[tokio::test]
async fn small_tenants_do_not_make_a_large_ones_common_word_or_tag_look_rare() {
    let helpdesk = Helpdesk::demo();
    helpdesk.run(&["seed", "--tenant", "large", "--tickets", TICKETS]).stdout();
    for number in 0..10 {
        helpdesk.run(&["seed", "--tenant", &format!("small-{number}"), "--tickets", "5"]).stdout();
    }
    let common_tag = "WITH common AS (INSERT INTO tags (name) VALUES ('common') RETURNING id, tenant_id)
                      INSERT INTO ticket_tags (ticket_id, tag_id)
                      SELECT t.id, common.id FROM tickets t JOIN common USING (tenant_id) WHERE t.id % 3 = 0";
    helpdesk.arrange_in("large", common_tag).await;
    sqlx::raw_sql("VACUUM ANALYZE").execute(&mut helpdesk.as_owner().await).await.unwrap();
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--all-tools --tenant large"));

    let mut faults = Vec::new();
    for arguments in [json!({ "query": "order" }), json!({ "tag": "common" })] {
        faults.extend(fault(&helpdesk, &client, &("tickets_by_created", "search_tickets", arguments)).await);
    }
    let rare_word = json!({ "query": "TKT-3000", "tag": "common" });
    faults.extend(fault(&helpdesk, &client, &("ticket_words_by_word", "search_tickets", rare_word)).await);
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
async fn the_planner_expects_a_team_to_see_all_of_its_tickets() {
    let helpdesk = Helpdesk::demo();
    helpdesk.arrange("ANALYZE tickets").await;
    let mut runtime = PgConnection::connect(&helpdesk.runtime_url).await.unwrap();
    let explain = sqlx::query_scalar("EXPLAIN (FORMAT JSON) SELECT id FROM tickets");
    let plan: Value = explain.fetch_one(&mut runtime).await.unwrap();
    assert_eq!(plan[0]["Plan"]["Plan Rows"], helpdesk.stored::<i64>("SELECT count(*) FROM tickets").await);
}

#[tokio::test]
async fn a_tickets_organization_is_looked_up_once_however_many_there_are() {
    let helpdesk = Helpdesk::demo();
    helpdesk
        .arrange_in("demo", "INSERT INTO organizations (name) SELECT 'No. ' || n FROM generate_series(1, 100) n")
        .await;
    helpdesk.arrange("UPDATE tickets SET organization_id = NULL").await;
    helpdesk.arrange("UPDATE users SET organization_id = NULL").await;
    helpdesk.arrange("ANALYZE").await;
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--agent support"));
    let scans_of_users = async || {
        counters(&helpdesk, "").await;
        helpdesk.stored::<i64>("SELECT seq_scan + idx_scan FROM pg_stat_user_tables WHERE relname = 'users'").await
    };
    let before = scans_of_users().await;
    client.call("get_ticket", json!({ "ticket_id": "TKT-1004" })).await;
    let scans = scans_of_users().await - before;
    assert!((1..50).contains(&scans), "{scans}");
}
