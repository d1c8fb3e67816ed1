use super::issuer::encoded;
use super::*;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

#[tokio::test]
async fn a_client_with_no_token_is_led_to_the_issuer() {
    let world = World::new().await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let get = async |path: &str| http.get(format!("{}{path}", world.server.url)).send().await.unwrap();
    for path in ["/mcp", "/mcp/tickets", "/mcp/admin"] {
        let refused = get(path).await;
        let wanted =
            format!(r#"Bearer resource_metadata="https://help.example.com{WELL_KNOWN}{path}", scope="tickets:admin""#);
        assert_eq!(
            (refused.status().as_u16(), refused.headers()["www-authenticate"].to_str().unwrap()),
            (401, &*wanted)
        );
        let document: Value = get(&format!("{WELL_KNOWN}{path}")).await.json().await.unwrap();
        assert_eq!(document["resource"], format!("https://help.example.com{path}"));
        assert_eq!(document["authorization_servers"], json!([world.issuer.url]));
        assert_eq!(document["scopes_supported"], json!(["tickets:admin"]));
    }
    assert_eq!(get(WELL_KNOWN).await.json::<Value>().await.unwrap()["resource"], RESOURCE);
    assert_eq!(get(&format!("{WELL_KNOWN}/mcp/nothing")).await.status(), 404);
    assert_eq!(get(&format!("/mcp?access_token={}", world.token(json!({})))).await.status(), 401);

    assert_eq!(world.ask(&world.helpdesk.key("--agent support")).await.status, 200);
    assert_mentions(&world.ask("tmk_wrong").await.challenge, &["resource_metadata=", r#"error="invalid_token""#]);
}

#[tokio::test]
async fn a_token_with_any_wrong_claim_is_invalid() {
    let world = World::new().await;
    for good in [json!({}), json!({ "aud": ["other", RESOURCE] }), json!({ "nbf": now() + 10 })] {
        assert_eq!(world.ask(&world.token(good)).await.status, 200);
    }
    for (change, reason) in [
        (json!({ "exp": now() - 40 }), "expired"),
        (json!({ "exp": null }), "lacks"),
        (json!({ "exp": "99999999999" }), "lacks"),
        (json!({ "nbf": now() + 300 }), "not valid yet"),
        (json!({ "nbf": "99999999999" }), "malformed"),
        (json!({ "iss": format!("{}/", world.issuer.url) }), "another issuer"),
        (json!({ "iss": null }), "lacks"),
        (json!({ "iss": 7 }), "lacks"),
        (json!({ "aud": "https://help.example.com" }), "another audience"),
        (json!({ "aud": [] }), "another audience"),
        (json!({ "aud": null }), "lacks"),
        (json!({ "aud": true }), "lacks"),
        (json!({ "cnf": { "jkt": "abc" } }), "bound"),
        (json!({ "padding": "x".repeat(13_000) }), "16 KiB"),
    ] {
        let token = world.token(change);
        let answer = world.ask(&token).await;
        assert_eq!(answer.status, 401, "{reason}: {}", answer.body);
        assert_mentions(&answer.challenge, &[r#"error="invalid_token""#, "resource_metadata=", reason]);
        assert!(!world.server.log().contains(token.rsplit('.').next().unwrap()));
    }
}

#[tokio::test]
async fn a_token_works_only_where_its_audience_says() {
    let world = World::with(Issuer::start(), "audience: api://tickets").await;
    let for_service = format!("{RESOURCE}/tickets");
    for (audience, path, status) in [
        (&*for_service, "/mcp/tickets", 200),
        (&*for_service, "/mcp", 401),
        (&*for_service, "/mcp/admin", 401),
        (RESOURCE, "/mcp/tickets", 200),
        ("api://tickets", "/mcp", 200),
    ] {
        // The same text each time, so that a remembered token is tried at the other addresses too.
        let token = world.token(json!({ "aud": audience }));
        world.ask_at("/mcp/tickets", &token).await;
        assert_eq!(world.ask_at(path, &token).await.status, status, "{audience} at {path}");
    }
    let chat = world.ask_at(tickets_common::web::chat_sign_in::KEY_PATH, &world.token(json!({}))).await;
    assert_eq!(chat.status, 401, "a token must not be traded for a key");
}

#[tokio::test]
async fn only_the_issuers_public_keys_count_each_with_its_own_algorithm() {
    let issuer = Issuer::start();
    let (p384, edwards, shared) = (Key::new("b", "ES384"), Key::new("c", "EdDSA"), Key::shared("d", b"published"));
    let (mut encrypting, mut mislabelled) = (Key::new("e", "ES256"), Key::new("f", "ES256"));
    encrypting.public["use"] = json!("enc");
    mislabelled.public["alg"] = json!("ES384");
    issuer.published().keys.extend([&p384, &edwards, &shared, &encrypting, &mislabelled].map(|key| key.public.clone()));
    let world = World::with(issuer, "").await;
    let (claims, key) = (world.claims(json!({})), &world.issuer.key);
    let with_extras = |extras| key.token_with(&changed(&key.header, extras), &claims);
    for token in [
        p384.token(&claims),
        edwards.token(&claims),
        key.token_with(&json!({ "alg": "ES256" }), &claims),
        with_extras(json!({ "ver": 2, "gty": ["password"], "more": { "is_new": true } })),
    ] {
        assert_eq!(world.ask(&token).await.status, 200);
    }

    let stranger = Key::new("first", "ES256");
    let (good, admin) = (key.token(&claims), world.token(json!({ "groups": "admins" })));
    let ((_, signature), (admins_claims, _)) = (good.rsplit_once('.').unwrap(), admin.rsplit_once('.').unwrap());
    for (what, token) in [
        ("unsigned", format!("{}.{}.", encoded(r#"{"alg":"none","kid":"first"}"#), encoded(claims.to_string()))),
        ("a shared secret", shared.token(&claims)),
        ("the public key as a secret", Key::shared("first", key.public.to_string().as_bytes()).token(&claims)),
        ("another key under our id", stranger.token(&claims)),
        ("a key in the header", stranger.token_with(&json!({ "alg": "ES256", "jwk": stranger.public }), &claims)),
        ("another algorithm", key.token_with(&json!({ "alg": "RS256", "kid": "first" }), &claims)),
        ("another curve's id", key.token_with(&json!({ "alg": "ES256", "kid": "b" }), &claims)),
        ("an extension", key.token_with(&json!({ "alg": "ES256", "kid": "first", "crit": ["b64"] }), &claims)),
        ("an extension that is no list", with_extras(json!({ "crit": 1 }))),
        ("an unencoded payload", with_extras(json!({ "b64": false }))),
        ("a compressed payload", with_extras(json!({ "zip": "DEF" }))),
        ("a key id that is no text", with_extras(json!({ "kid": 7 }))),
        ("claims that are no object", key.token(&json!([claims]))),
        ("a part too many", format!("{good}.{signature}")),
        ("a key for encryption", encrypting.token(&claims)),
        ("a key for another algorithm", mislabelled.token(&claims)),
        ("other claims", format!("{admins_claims}.{signature}")),
        ("no JWT", "a.b.c".into()),
    ] {
        assert_eq!(world.ask(&token).await.status, 401, "{what}");
    }
}
