//! The server as an OAuth resource server, with an issuer on loopback.

mod config;
mod issuer;
mod people;
mod recipes;
mod rotation;
mod tokens;

use std::time::{Duration, Instant};

use issuer::{Issuer, Key};

use crate::support::*;

/// Only a name in tokens and documents. Nothing connects to it.
const RESOURCE: &str = "https://help.example.com/mcp";

const RULES: &str = "
rules:
  - {when: {groups: admins}, scopes: [tickets:admin], tenant: demo, role: admin, agent: admin}
  - {when: {realm_access.roles: [triage, lead]}, tenant: demo, role: staff, agent: triage}
  - {when: {groups: support}, tenant: demo, role: staff, agent: support}
  - {when: {'https://example.com/app.kind': partner}, tenant_claim: org, user_claim: helpdesk_user, role: viewer, agent: support}
  - {when: {email: Robot@example.com}, tenant: demo, user: sam@example.com, role: viewer, agent: support}
";

struct World {
    server: Running,
    helpdesk: Helpdesk,
    issuer: Issuer,
}

struct Answer {
    status: u16,
    challenge: String,
    body: String,
}

fn now() -> i64 {
    chrono::Utc::now().timestamp()
}

/// A null removes a claim.
fn changed(claims: &Value, changes: Value) -> Value {
    let mut fields = claims.as_object().unwrap().clone();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    fields.into()
}

impl World {
    async fn new() -> Self {
        Self::with(Issuer::start(), "").await
    }

    async fn with(issuer: Issuer, settings: &str) -> Self {
        let config = format!("issuer: {}\nresource: {RESOURCE}\n{settings}{RULES}", issuer.url);
        Self::of(Helpdesk::demo(), issuer, &config).await
    }

    async fn of(helpdesk: Helpdesk, issuer: Issuer, config: &str) -> Self {
        let helpdesk = helpdesk.with("TICKETS_OAUTH_CONFIG", "oauth.yml");
        helpdesk.write("oauth.yml", config);
        let admin = "include: [api_key_create, get_ticket]";
        for (name, config) in [
            ("admin", admin),
            ("support", include_str!("../../../../agent-config/support.yml")),
            ("triage", include_str!("../../../../agent-config/triage.yml")),
        ] {
            helpdesk.write(&format!("agent-config/{name}.yml"), config);
        }
        let people = "INSERT INTO users (id, name, email, role) VALUES (901, 'Sam', 'sam@example.com', 'staff'),
            (902, 'Kim', 'kim@example.com', 'admin'), (903, 'Cleo', 'cleo@example.com', 'customer')";
        helpdesk.arrange(people).await;
        Self { server: helpdesk.serve(), helpdesk, issuer }
    }

    /// Those of Sam in support, with `changes`.
    fn claims(&self, changes: Value) -> Value {
        let claims = json!({
            "iss": self.issuer.url, "aud": RESOURCE, "exp": now() + 600, "sub": "sam", "azp": "desktop-app",
            "email": "Sam@example.com", "email_verified": true, "groups": ["everyone", "support"],
        });
        changed(&claims, changes)
    }

    fn token(&self, changes: Value) -> String {
        self.issuer.key.token(&self.claims(changes))
    }

    fn client(&self, changes: Value) -> Client {
        self.server.client(&self.token(changes))
    }

    async fn ask(&self, token: &str) -> Answer {
        self.ask_at("/mcp", token).await
    }

    async fn ask_at(&self, path: &str, token: &str) -> Answer {
        let response = Client::new(format!("{}{path}", self.server.url), token).send("tools/list", json!({})).await;
        let challenge = response.headers().get("www-authenticate").map_or("", |value| value.to_str().unwrap()).into();
        Answer { status: response.status().as_u16(), challenge, body: response.text().await.unwrap() }
    }

    async fn wait_for(&self, token: &str, status: u16) {
        let deadline = Instant::now() + Duration::from_secs(20);
        while self.ask(token).await.status != status {
            assert!(Instant::now() < deadline, "the answer never became {status}: {}", self.server.log());
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}
