//! A `stdio` process that keeps running while things change around it.

use std::process::Stdio;
use std::time::{Duration, Instant};

use sqlx::Executor;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::support::*;

pub struct Session {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
    protocol: &'static str,
    last_id: u64,
}

impl Session {
    pub async fn start(helpdesk: &Helpdesk, grant: &str, protocol: &'static str) -> Self {
        let mut command = Command::from(helpdesk.command(&["stdio"]));
        command.args(grant.split_whitespace()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.kill_on_drop(true).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut session = Self { process, replies, protocol, last_id: 0 };
        if protocol < "2026-07-28" {
            let client = json!({"name": "tests", "version": "1"});
            session
                .rpc("initialize", json!({"protocolVersion": protocol, "capabilities": {}, "clientInfo": client}))
                .await;
            session.notify("notifications/initialized", json!({})).await;
        }
        session
    }

    /// Gives the request's id, without waiting for its answer.
    pub async fn send(&mut self, method: &str, params: Value) -> u64 {
        let mut message = request(self.protocol, method, params);
        self.last_id += 1;
        message["id"] = self.last_id.into();
        self.write(message).await;
        self.last_id
    }

    pub async fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "method": method, "params": params})).await;
    }

    pub async fn rpc(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        loop {
            let reply: Value = serde_json::from_str(&self.replies.next_line().await.unwrap().unwrap()).unwrap();
            if reply["id"] == id {
                return reply;
            }
        }
    }

    async fn write(&mut self, message: Value) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    /// Whether it lists tools, and whether it runs one.
    async fn serves(&mut self) -> [bool; 2] {
        let listed = self.rpc("tools/list", json!({})).await;
        let called = self.rpc("tools/call", json!({"name": "count_tickets"})).await;
        [listed, called].map(|reply| match reply["error"]["message"].as_str() {
            Some(error) => {
                assert_mentions(error, &["deactivated, deleted or given a lesser role"]);
                false
            }
            None => reply["result"]["isError"] != true,
        })
    }
}

#[tokio::test]
async fn a_running_stdio_loses_its_grant_within_two_seconds() {
    let helpdesk = Helpdesk::demo();
    let mut cases = Vec::new();
    for (name, change, still_serves) in [
        ("deactivated", "UPDATE users SET active = false", false),
        ("deleted", "UPDATE users SET deleted_at = now()", false),
        ("demoted", "UPDATE users SET role = 'viewer'", false),
        ("purged", "DELETE FROM users", false),
        ("promoted", "UPDATE users SET role = 'admin'", true),
    ] {
        let email = format!("{name}@example.com");
        helpdesk.run(&["user", "create", &email, "--role", "staff"]).stdout();
        let session = Session::start(&helpdesk, &format!("--agent support --user {email}"), "2025-11-25").await;
        cases.push((session, format!("{change} WHERE email = '{email}'"), still_serves));
    }
    let service = Session::start(&helpdesk, "--agent support", "2026-07-28").await;
    cases.push((service, "UPDATE users SET active = false WHERE service IS NOT NULL".into(), false));

    for (session, change, _) in &mut cases {
        assert_eq!(session.serves().await, [true; 2], "before {change}");
        helpdesk.arrange(change).await;
    }
    tokio::time::sleep(Duration::from_millis(1500)).await;
    for (session, change, still_serves) in &mut cases {
        assert_eq!(session.serves().await, [*still_serves; 2], "{change}");
    }
    helpdesk.arrange("UPDATE users SET active = true WHERE email = 'deactivated@example.com'").await;
    assert_eq!(cases[0].0.serves().await, [true; 2]);
}

#[tokio::test]
async fn the_grant_is_not_looked_up_for_every_request() {
    let helpdesk = Helpdesk::demo();
    let mut session = Session::start(&helpdesk, "--agent support", "2025-11-25").await;
    let mut blocker = helpdesk.as_owner().await;
    // A busy machine can use up the second for which a look-up is trusted, so one quick answer is enough.
    let deadline = Instant::now() + Duration::from_secs(20);
    loop {
        session.rpc("tools/list", json!({})).await;
        blocker.execute("BEGIN; LOCK users").await.unwrap();
        let listed = tokio::time::timeout(Duration::from_secs(2), session.rpc("tools/list", json!({}))).await;
        blocker.execute("ROLLBACK").await.unwrap();
        if listed.is_ok_and(|listed| listed["result"]["tools"].is_array()) {
            return;
        }
        assert!(Instant::now() < deadline, "every request waited for the table of users");
    }
}

#[tokio::test]
async fn a_batch_is_refused_by_name_here_and_over_http_and_none_of_it_runs() {
    let (helpdesk, protocol, grant) = (Helpdesk::demo(), "2025-03-26", "--all-tools --no-approval");
    let create = json!({"name": "ticket_create", "arguments": {"subject": "Batched"}});
    let batch = json!([request(protocol, "tools/call", create)]);
    let mut session = Session::start(&helpdesk, grant, protocol).await;
    session.write(batch.clone()).await;
    let refusal: Value = serde_json::from_str(&session.replies.next_line().await.unwrap().unwrap()).unwrap();
    assert_mentions(&refusal.to_string(), &["-32600", "batches", protocol, "by itself"]);
    assert_eq!(session.serves().await, [true; 2]);

    let server = helpdesk.serve();
    let mut client = server.client(&helpdesk.key(grant));
    client.protocol = protocol;
    let reply = client.post().body(format!("\n {batch}")).send().await.unwrap();
    assert_eq!((reply.status().as_u16(), reply.json::<Value>().await.unwrap()), (400, refusal));
    assert_eq!(helpdesk.stored::<i64>("SELECT count(*) FROM tickets WHERE subject = 'Batched'").await, 0);
}
