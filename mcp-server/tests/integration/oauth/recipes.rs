//! The files in `deploy/oauth`, each with its issuer's addresses, keys and tokens in their documented shapes.

use super::*;
use crate::support::receiver::eventually;
use crate::support::tls::{AUTHORITY, behind_tls};

const ENTRA: &str = include_str!("../../../../deploy/oauth/entra.yml");
const OKTA: &str = include_str!("../../../../deploy/oauth/okta.yml");
const AUTH0: &str = include_str!("../../../../deploy/oauth/auth0.yml");
const KEYCLOAK: &str = include_str!("../../../../deploy/oauth/keycloak.yml");

const NO_ADDRESS: (u16, &str) = (403, "no verified e-mail");
const NO_RULE: (u16, &str) = (403, "No rule");
const NO_SCOPE: (u16, &str) = (403, "lacks a scope");
const NOT_FOR_US: (u16, &str) = (401, "another audience");

/// An issuer at the recipe's own path, over HTTPS, and the recipe with that issuer's origin in it.
fn issuer_for(recipe: &str, about_key: Value) -> (Issuer, String) {
    let written = recipe.lines().find_map(|line| line.strip_prefix("issuer: ")?.split(' ').next()).unwrap();
    let path = url::Url::parse(written).unwrap().path().to_owned();
    let mut issuer = Issuer::start();
    let origin = behind_tls(issuer.url.trim_end_matches("/realm"));
    (issuer.url, issuer.key) = (format!("{origin}{path}"), Key::rsa("first"));
    let mut published = issuer.published();
    published.metadata_path = format!("{}/.well-known/openid-configuration", path.trim_end_matches('/'));
    published.metadata = json!({
        "issuer": issuer.url, "jwks_uri": format!("{origin}/keys"), "token_endpoint": format!("{origin}/token"),
        "response_types_supported": ["code"], "scopes_supported": ["openid", "profile", "email", "offline_access"],
    });
    published.keys = vec![changed(&issuer.key.public, about_key)];
    drop(published);
    let config = recipe.replace(written, &issuer.url).replace("tenant: acme", "tenant: demo");
    (issuer, config)
}

async fn trusting((issuer, config): (Issuer, String)) -> World {
    World::of(Helpdesk::demo().with("SSL_CERT_FILE", AUTHORITY), issuer, &config).await
}

/// The tokens of one issuer: Sam's, who may triage, and that one changed.
struct Tokens {
    world: World,
    sams: Value,
}

impl Tokens {
    fn new(mut world: World, header: Value, claims: Value) -> Self {
        world.issuer.key.header = changed(&world.issuer.key.header, header);
        let sams = changed(&claims, json!({ "iss": world.issuer.url, "iat": now(), "exp": now() + 3600 }));
        Self { world, sams }
    }

    fn with(&self, changes: Value) -> String {
        self.world.issuer.key.token(&changed(&self.sams, changes))
    }

    /// Sam's writes wait in the name of Sam and of the `client`. With `as_reader`, Sam only reads.
    async fn sign_in(&self, client: &str, as_reader: Value) {
        let sam = self.world.server.client(&self.with(json!({})));
        let _ = sam.try_call("ticket_update", json!({ "ticket_id": "TKT-1004", "subject": "New" })).await;
        let asked = "SELECT concat_ws(' ', user_id, oauth_client) FROM approvals";
        assert_eq!(self.world.helpdesk.stored::<String>(asked).await, format!("901 {client}"));
        let tools = column(&self.world.server.client(&self.with(as_reader)).tools().await, "name");
        assert_eq!(tools.len(), 4, "{tools:?}");
    }

    /// Clients are told to ask for `scopes`, with no token and with one that lacks them.
    async fn advertise(&self, scopes: &[&str]) {
        let get =
            async |path| plain_http().build().unwrap().get(format!("{}{path}", self.world.server.url)).send().await;
        let document: Value = get("/.well-known/oauth-protected-resource/mcp").await.unwrap().json().await.unwrap();
        assert_eq!(document["scopes_supported"], json!(scopes));
        assert_eq!(document["authorization_servers"], json!([self.world.issuer.url]));
        let invitation = get("/mcp").await.unwrap().headers()["www-authenticate"].to_str().unwrap().to_owned();
        let unscoped = self.world.ask(&self.with(json!({ "scp": null, "scope": "openid" }))).await;
        for challenge in [invitation, unscoped.challenge] {
            let asked = challenge.split("scope=\"").nth(1).unwrap().split('"').next().unwrap();
            let mut asked = Vec::from_iter(asked.split(' '));
            asked.sort_unstable();
            assert_eq!(asked, scopes);
        }
    }

    async fn refuse(&self, cases: &[(&str, Value, (u16, &str))]) {
        for (what, changes, (status, reason)) in cases {
            let answer = self.world.ask(&self.with(changes.clone())).await;
            assert!(answer.status == *status && answer.body.contains(reason), "{what}: {}", answer.body);
        }
    }
}

#[tokio::test]
async fn entra() {
    let about_key = json!({ "x5t": "first", "x5c": ["MIIC"], "issuer": "https://login.microsoftonline.com/x/v2.0" });
    let claims = json!({
        "aud": "APPLICATION_ID", "nbf": now(), "aio": "opaque", "azp": "the-client", "azpacr": "0", "name": "Sam",
        "oid": "690222be", "preferred_username": "kim@example.com", "rh": "I", "roles": ["Tickets.Triage"],
        "scp": "tickets", "sub": "HKZpfaHy", "tid": "DIRECTORY_ID", "uti": "fqiBqXLP", "ver": "2.0",
        "email": "Sam@example.com", "xms_edov": true,
    });
    let tokens = Tokens::new(trusting(issuer_for(ENTRA, about_key)).await, json!({ "typ": "JWT" }), claims);
    tokens.sign_in("the-client", json!({ "roles": ["Tickets.Read"] })).await;
    tokens.advertise(&["https://help.example.com/mcp/tickets"]).await;
    let cases = [
        ("an ID token", json!({ "scp": null, "azp": null, "azpacr": null, "nonce": "1" }), NO_SCOPE),
        ("an application's own", json!({ "scp": null, "email": null, "xms_edov": null, "idtyp": "app" }), NO_SCOPE),
        ("a guest with our address", json!({ "xms_edov": false, "idp": "https://sts.windows.net/x/" }), NO_ADDRESS),
        ("no xms_edov", json!({ "xms_edov": null, "email_verified": true }), NO_ADDRESS),
        ("only a username", json!({ "email": null }), NO_ADDRESS),
        ("no role", json!({ "roles": null }), NO_RULE),
        ("Graph's", json!({ "aud": "00000003-0000-0000-c000-000000000000" }), NOT_FOR_US),
        ("version 1", json!({ "iss": "https://sts.windows.net/DIRECTORY_ID/", "ver": "1.0" }), (401, "another issuer")),
    ];
    tokens.refuse(&cases).await;
    // Entra signs for every directory with the same keys.
    let elsewhere = json!({ "iss": tokens.world.issuer.url.replace("DIRECTORY_ID", "other"), "tid": "other" });
    tokens.refuse(&[("another directory's", elsewhere, (401, "another issuer"))]).await;
}

#[tokio::test]
async fn entras_issuer_for_all_directories_lets_nobody_in() {
    let (issuer, config) = issuer_for(&ENTRA.replace("/DIRECTORY_ID/", "/common/"), json!({}));
    issuer.published().metadata["issuer"] = issuer.url.replace("common", "{tenantid}").into();
    let world = trusting((issuer, config)).await;
    assert_eq!(world.ask(&world.token(json!({}))).await.status, 503);
    assert_mentions(&world.server.log(), &["Put your directory's id in it"]);
}

#[tokio::test]
async fn okta() {
    let claims = json!({
        "ver": 1, "jti": "AT.0mP4", "aud": RESOURCE, "cid": "0oa1", "uid": "00u1", "scp": ["openid", "tickets"],
        "auth_time": now(), "sub": "kim@example.com", "login": "Sam@Example.com", "helpdesk_groups": ["helpdesk-triage"],
    });
    let tokens = Tokens::new(trusting(issuer_for(OKTA, json!({ "alg": "RS256" }))).await, json!({}), claims);
    tokens.world.helpdesk.arrange("INSERT INTO users (name, email, role) VALUES ('O', 'o@example.org', 'staff')").await;
    tokens.sign_in("0oa1", json!({ "helpdesk_groups": ["helpdesk-read"] })).await;
    tokens.advertise(&["tickets"]).await;
    let cases = [
        ("an ID token", json!({ "aud": "0oa1", "scp": null, "cid": null, "jti": "ID.4eAW" }), NOT_FOR_US),
        (
            "only a profile's address",
            json!({ "login": null, "email": "sam@example.com", "email_verified": true }),
            NO_ADDRESS,
        ),
        ("another domain", json!({ "login": "o@example.org" }), NO_ADDRESS),
        ("a longer domain", json!({ "login": "sam@not-example.com" }), NO_ADDRESS),
        ("no domain", json!({ "login": "sam" }), NO_ADDRESS),
        ("no group", json!({ "helpdesk_groups": null }), NO_RULE),
    ];
    tokens.refuse(&cases).await;
}

#[tokio::test]
async fn auth0() {
    let (email, verified) = ("https://help.example.com/email", "https://help.example.com/email_verified");
    let claims = json!({
        "sub": "auth0|123456", "aud": [RESOURCE, "https://YOUR_TENANT.auth0.com/userinfo"], "azp": "my_client_id",
        "scope": "openid tickets", "permissions": ["tickets", "tickets:triage"], email: "sam@example.com", verified: true,
    });
    let world = trusting(issuer_for(AUTH0, json!({ "alg": "RS256", "x5t": "dGh1bWI", "x5c": ["MIID"] }))).await;
    assert!(world.issuer.url.ends_with('/'));
    let mut tokens = Tokens::new(world, json!({ "typ": "JWT" }), claims);
    tokens.sign_in("my_client_id", json!({ "permissions": ["tickets", "tickets:read"] })).await;
    tokens.advertise(&["tickets"]).await;
    let cases = [
        ("an ID token", json!({ "aud": "my_client_id", "scope": null, "permissions": null }), NOT_FOR_US),
        ("an unverified address", json!({ verified: false }), NO_ADDRESS),
        ("no Action", json!({ email: null, verified: null }), NO_ADDRESS),
        (
            "a permission that was only asked for",
            json!({ "scope": "tickets tickets:triage", "permissions": [] }),
            NO_RULE,
        ),
    ];
    tokens.refuse(&cases).await;

    tokens.world.issuer.key.header["typ"] = "at+jwt".into();
    let rfc_9068 = tokens.with(json!({ "azp": null, "client_id": "my_client_id", "jti": "73Wakrf" }));
    assert_eq!(tokens.world.ask(&rfc_9068).await.status, 200);
}

#[tokio::test]
async fn keycloak() {
    let (issuer, config) = issuer_for(KEYCLOAK, json!({ "alg": "RS256", "x5c": ["MIIC"], "x5t#S256": "dGh1bWI" }));
    let for_encryption = changed(&issuer.key.public, json!({ "kid": "second", "alg": "RSA-OAEP", "use": "enc" }));
    issuer.published().keys.insert(0, for_encryption);
    let claims = json!({
        "jti": "onrtac:1", "aud": [RESOURCE, "account"], "sub": "f1d2", "typ": "Bearer", "azp": "desktop", "sid": "7c",
        "realm_access": { "roles": ["default-roles-realm"] }, "scope": "profile tickets email", "email_verified": true,
        "groups": ["/helpdesk/triage"], "preferred_username": "kim@example.com", "email": "sam@example.com",
    });
    let tokens = Tokens::new(trusting((issuer, config)).await, json!({ "typ": "JWT" }), claims);
    tokens.sign_in("desktop", json!({ "groups": ["/helpdesk/read"] })).await;
    tokens.advertise(&["email", "tickets"]).await;
    let cases = [
        (
            "an ID token with our audience",
            json!({ "typ": "ID", "scope": null, "aud": ["desktop", RESOURCE] }),
            NO_SCOPE,
        ),
        ("no audience mapper", json!({ "aud": "account" }), NOT_FOR_US),
        (
            "an address that was just changed",
            json!({ "email": "kim@example.com", "email_verified": false }),
            NO_ADDRESS,
        ),
        ("a group of the same name", json!({ "groups": ["/other/helpdesk/triage"] }), NO_RULE),
    ];
    tokens.refuse(&cases).await;
}

#[tokio::test]
async fn an_issuer_from_an_unknown_authority_gives_no_keys() {
    let (issuer, config) = issuer_for(KEYCLOAK, json!({}));
    let world = World::of(Helpdesk::demo(), issuer, &config).await;
    assert_eq!(world.ask(&world.token(json!({}))).await.status, 503);
    eventually(async || world.server.log().contains("PEM file in SSL_CERT_FILE").then_some(())).await;
    assert_eq!(world.issuer.published().key_fetches, 0);
}
