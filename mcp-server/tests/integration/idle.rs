//! A server asks the database nothing while nothing happens, and misses nothing that does.

use std::time::Duration;

use crate::support::receiver::*;
use crate::support::*;

const ADMIN: [&str; 5] = ["call", "--all-tools", "--no-approval", "--role", "admin"];

/// Returns once no session of the server has begun a statement for longer than any job used to pause.
async fn silence(helpdesk: &Helpdesk) {
    let is_silent = "SELECT max(query_start) < now() - interval '2.5 seconds' FROM pg_stat_activity
                     WHERE datname = current_database() AND usename = 'gate_test'";
    eventually(async || helpdesk.stored::<Option<bool>>(is_silent).await.filter(|is_silent| *is_silent)).await;
}

async fn mark_holds(server: &Running, mark: &str) -> bool {
    let ask = plain_http().build().unwrap().get(format!("{}/quiet", server.url)).header("quiet-mark", mark);
    ask.send().await.unwrap().status() == 204
}

async fn claim(server: &Running, key: &str) -> reqwest::Response {
    let ask = plain_http().build().unwrap().post(format!("{}/runs", server.url)).bearer_auth(key);
    ask.json(&json!({"most_an_hour": 9, "most_tries": 3})).send().await.unwrap()
}

async fn mark_for_worker(server: &Running, key: &str) -> String {
    eventually(async || {
        tokio::time::sleep(Duration::from_millis(300)).await;
        Some(claim(server, key).await.headers().get("quiet-mark")?.to_str().unwrap().to_owned())
    })
    .await
}

async fn mark_ends(server: &Running, mark: &str) {
    eventually(async || (!mark_holds(server, mark).await).then_some(())).await;
}

#[tokio::test]
async fn a_silent_server_retries_what_another_process_left_and_hears_an_operators_sql() {
    let helpdesk = Helpdesk::demo().with("TICKETS_WEBHOOK_ALLOW", "127.0.0.1").with("TICKETS_WEBHOOK_RETRY_MS", "4000");
    let receiver = Receiver::answering(&[500]).await;
    let server = helpdesk.serve();
    let hook = json!({"url": receiver.url("/"), "events": ["ticket.updated"]});
    server.client(&helpdesk.key(&ADMIN[1..].join(" "))).call("webhook_create", hook).await;
    silence(&helpdesk).await;

    let mut update = helpdesk.command(&ADMIN);
    update.args(["ticket_update", r#"{"ticket_id": "TKT-1001", "subject": "Changed by a command"}"#]);
    tokio::task::spawn_blocking(move || Finished::of(&mut update).stdout()).await.unwrap();
    receiver.wait_for(2).await;

    // The server's connections are lost, as in a failover.
    let cut = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = current_database() AND usename = 'gate_test'";
    assert!(helpdesk.stored::<i64>(cut).await > 0);
    silence(&helpdesk).await;
    let by_hand = "SELECT enter(id, NULL, false) FROM tenants; UPDATE tickets SET subject = 'By hand' WHERE id = 1001";
    sqlx::Executor::execute(&mut helpdesk.as_owner().await, by_hand).await.unwrap();
    receiver.wait_for(3).await;
}

#[tokio::test]
async fn a_quiet_mark_costs_no_query_and_ends_with_a_revoked_key_but_not_with_another_tenants_write() {
    let helpdesk = Helpdesk::demo();
    let key = helpdesk.key("--agent desk");
    helpdesk.run(&["tenant", "create", "acme"]).stdout();
    let server = helpdesk.serve();
    let mark = mark_for_worker(&server, &key).await;
    helpdesk.key("--agent support --tenant acme");
    let keep_asking = async {
        loop {
            assert!(mark_holds(&server, &mark).await);
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! { () = silence(&helpdesk) => {}, () = keep_asking => {} }
    let (tenant, secret) = mark.split_once('.').unwrap();
    for wrong in ["", "x", &format!("{tenant}.1"), &format!("9{tenant}.{secret}")] {
        assert!(!mark_holds(&server, wrong).await);
    }

    let id: i64 = helpdesk.stored("SELECT id FROM api_keys WHERE agent = 'desk'").await;
    helpdesk.run(&["key", "revoke", &format!("KEY-{id}")]).stdout();
    mark_ends(&server, &mark).await;
    assert_eq!(claim(&server, &key).await.status(), 401);
}

#[tokio::test]
async fn a_quiet_mark_ends_when_a_request_expires() {
    let helpdesk = Helpdesk::demo();
    let (server, key) = (helpdesk.serve(), helpdesk.key("--agent desk"));
    approval_id(&server.client(&helpdesk.key("--all-tools")).error("tag_create", json!({"name": "new-1"})).await);
    helpdesk.arrange("UPDATE approvals SET expires_at = now() + interval '9 seconds'").await;
    mark_ends(&server, &mark_for_worker(&server, &key).await).await;
    assert!(helpdesk.stored::<bool>("SELECT expires_at < now() + interval '1 second' FROM approvals").await);
}

#[tokio::test]
async fn behind_a_pooler_nothing_is_heard_so_nothing_is_called_quiet() {
    let helpdesk = Helpdesk::demo().with("TICKETS_DATABASE_POOLING", " Pooled ");
    let (server, key) = (helpdesk.serve(), helpdesk.key("--agent desk"));
    tokio::time::sleep(Duration::from_secs(4)).await;
    let answer = claim(&server, &key).await;
    assert!(answer.status() == 200 && !answer.headers().contains_key("quiet-mark"));

    let helpdesk = helpdesk.with("TICKETS_DATABASE_OWNER_POOLING", "pooled");
    assert_mentions(&helpdesk.run(&["migrate"]).failure(), &["pooler", "TICKETS_DATABASE_OWNER_POOLING=direct"]);
    let helpdesk = helpdesk.with("TICKETS_DATABASE_POOLING", "yes");
    assert_mentions(
        &helpdesk.run(&["tenant", "list"]).failure(),
        &["TICKETS_DATABASE_POOLING is auto, direct or pooled"],
    );
}
