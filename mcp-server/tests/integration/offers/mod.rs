//! Prompts, resources and completion: a caller is offered, and gets, only what its grant can do.

mod completion;
mod prompts;
mod resources;

use crate::stdio::Session;
use crate::support::*;

/// TKT-1 is Ledger's and belongs to own@example.com. TKT-2 is neither.
const RECORDS: &str = "
    INSERT INTO teams (id, name) VALUES (901, 'Ledger'), (902, 'Legal');
    INSERT INTO users (id, name, email, role) VALUES (901, 'Own', 'own@example.com', 'customer');
    INSERT INTO tickets (id, subject, team_id, customer_id, source, external_id)
    VALUES (1, 'Kettle', 901, 901, 'old', 'A/B 7'), (2, 'Kettle zzhidden', 902, NULL, NULL, NULL);
    INSERT INTO ticket_events (ticket_id, event_type, body) VALUES (1, 'support_note', 'zzinternal')";
const CUSTOMER: &str = "--all-tools --role customer --user own@example.com";

struct Desk {
    server: Running,
    helpdesk: Helpdesk,
}

impl Desk {
    async fn open() -> Self {
        Self::of(Helpdesk::demo()).await
    }

    async fn of(helpdesk: Helpdesk) -> Self {
        helpdesk.arrange(RECORDS).await;
        let reads = "include: [get_ticket, search_tickets, count_tickets]";
        let configs = [
            ("scoped", format!("{reads}\nscope: {{team: Ledger}}")),
            ("intents", format!("{reads}\nsurface: intents")),
            ("getter", "include: [get_ticket]".into()),
            ("searcher", "include: [search_tickets]".into()),
        ];
        let shipped = tickets_mcp::app::APP.agents.iter().map(|(name, config)| (*name, config.to_string()));
        for (name, config) in configs.into_iter().chain(shipped) {
            helpdesk.write(&format!("agent-config/{name}.yml"), config);
        }
        Self { server: helpdesk.serve(), helpdesk }
    }

    fn client(&self, grant: &str) -> Client {
        self.server.client(&self.helpdesk.key(grant))
    }

    fn at(&self, service: &str, grant: &str) -> Client {
        Client::new(format!("{}/mcp/{service}", self.server.url), &self.helpdesk.key(grant))
    }
}

async fn result(client: &Client, method: &str, params: Value) -> Value {
    let mut reply = client.rpc(method, params).await;
    assert!(reply["result"].is_object(), "{method}: {reply}");
    reply["result"].take()
}

/// Its code and message.
async fn error(client: &Client, method: &str, params: Value) -> String {
    let reply = client.rpc(method, params).await;
    assert!(reply["error"].is_object(), "{method}: {reply}");
    format!("{} {}", reply["error"]["code"], reply["error"]["message"].as_str().unwrap())
}

fn ticket_ids(typed: &str) -> Value {
    json!({ "ref": { "type": "ref/resource", "uri": "ticket://{ticket_id}" }, "argument": { "name": "ticket_id", "value": typed } })
}

#[tokio::test]
async fn stdio_and_http_answer_alike_in_every_protocol() {
    let desk = Desk::open().await;
    let mut client = desk.client("--agent support");
    let hello = json!({ "protocolVersion": client.protocol, "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    let capabilities = json!({ "completions": {}, "prompts": {}, "resources": {}, "tools": {} });
    assert_eq!(result(&client, "initialize", hello).await["capabilities"], capabilities);
    for protocol in PROTOCOLS {
        client.protocol = protocol;
        let mut session = Session::start(&desk.helpdesk, "--agent support", protocol).await;
        for (method, params) in [
            ("prompts/list", json!({})),
            ("prompts/get", json!({ "name": "draft_reply", "arguments": { "ticket_id": "TKT-1" } })),
            ("resources/list", json!({})),
            ("resources/templates/list", json!({})),
            ("resources/read", json!({ "uri": "ticket://TKT-1" })),
            ("completion/complete", ticket_ids("100")),
        ] {
            let over_http = result(&client, method, params.clone()).await;
            assert_eq!(session.rpc(method, params).await["result"], over_http, "{protocol} {method}");
            assert_ne!(over_http["cacheScope"], "public");
        }
        let missing = session.rpc("resources/read", json!({ "uri": "ticket://TKT-9" })).await["error"].take();
        assert_eq!(missing["code"], if protocol < "2026-07-28" { -32002 } else { -32602 });
        assert_eq!(missing["data"]["uri"], "ticket://TKT-9");
    }
}

#[tokio::test]
async fn a_read_is_logged_audited_and_limited_as_a_tools_call_is() {
    let desk = Desk::of(Helpdesk::demo().with("TICKETS_RATE_LIMIT", "2")).await;
    let read = json!({ "uri": "ticket://TKT-1" });
    error(&desk.client("--agent searcher"), "resources/read", read.clone()).await;
    let refusals = "SELECT count(*) FROM audit_logs WHERE action = 'refusal' AND operation = 'get_ticket'";
    assert_eq!(desk.helpdesk.stored::<i64>(refusals).await, 1);

    let client = desk.client("--agent support");
    let burst = futures_util::future::join_all((0..20).map(|_| client.send("resources/read", read.clone()))).await;
    assert!(burst.iter().any(|reply| reply.status() == 200) && burst.iter().any(|reply| reply.status() == 429));
    let log = desk.server.log();
    assert!(log.lines().any(|line| ["get_ticket", "support", "\"ok\""].iter().all(|it| line.contains(it))), "{log}");
}
