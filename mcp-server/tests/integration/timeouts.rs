//! The advice after a timeout fits the call.

use crate::support::*;

#[tokio::test]
async fn only_a_search_is_told_to_add_a_filter() {
    let helpdesk = Helpdesk::demo();
    let key = helpdesk.key("--all-tools --no-approval");
    let impatient = "UPDATE pg_db_role_setting SET setconfig = array_replace(setconfig, 'statement_timeout=10s', 'statement_timeout=1s')
                     WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database())";
    helpdesk.arrange(impatient).await;
    let server = helpdesk.serve();
    let client = server.client(&key);
    client.call("count_tickets", json!({})).await;
    let mut holder = helpdesk.as_owner().await;
    sqlx::raw_sql("BEGIN; LOCK tickets").execute(&mut holder).await.unwrap();

    let change = json!({ "ticket_id": "TKT-1004", "subject": "Late" });
    let (search, read, write, batch) = tokio::join!(
        client.error("search_tickets", json!({})),
        client.error("get_ticket", json!({ "ticket_id": "TKT-1004" })),
        client.error("ticket_update", change.clone()),
        client.error("ticket_batch_update", json!({ "items": [change] })),
    );
    assert_mentions(&search, &["took too long", "Add a filter"]);
    assert_mentions(&batch, &["fewer items"]);
    for error in [read, write, batch] {
        assert_mentions(&error, &["took too long", "changed nothing", "Try again shortly"]);
        assert!(!error.contains("filter"), "{error}");
    }
    sqlx::raw_sql("ROLLBACK").execute(&mut holder).await.unwrap();
    assert_eq!(helpdesk.stored::<i64>("SELECT count(*) FROM tickets WHERE subject = 'Late'").await, 0);
}
