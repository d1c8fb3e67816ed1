use super::*;

#[tokio::test]
async fn a_new_key_is_fetched_and_a_removed_one_expires() {
    let world = World::with(Issuer::start(), "key_seconds: 2").await;
    let (old, next) = (world.token(json!({})), Key::new("second", "ES256"));
    assert_eq!(world.ask(&old).await.status, 200);
    world.issuer.published().keys.push(next.public.clone());
    // Past the pause between fetches, but before a refresh is due: only the unknown id can cause this one.
    tokio::time::sleep(Duration::from_millis(700)).await;
    assert_eq!(world.ask(&next.token(&world.claims(json!({})))).await.status, 200);
    assert_eq!(world.ask(&old).await.status, 200);
    world.issuer.published().keys = vec![next.public];
    world.wait_for(&old, 401).await;
}

#[tokio::test]
async fn unknown_key_ids_do_not_flood_the_issuer() {
    let world = World::new().await;
    let (started, claims) = (Instant::now(), world.claims(json!({})));
    for id in 0..12 {
        assert_eq!(world.ask(&Key::new(&id.to_string(), "ES256").token(&claims)).await.status, 401);
    }
    assert!(world.issuer.published().key_fetches as u64 <= 2 + started.elapsed().as_secs() / 10);
}

#[tokio::test]
async fn tokens_fail_closed_while_the_issuer_is_down_and_keys_work_on() {
    let issuer = Issuer::start();
    issuer.published().is_down = true;
    let world = World::with(issuer, "key_seconds: 1").await;
    let token = world.token(json!({}));
    assert_eq!(world.ask(&token).await.status, 503);
    assert_eq!(world.ask(&world.helpdesk.key("--agent support")).await.status, 200);
    world.issuer.published().is_down = false;
    world.wait_for(&token, 200).await;
    world.issuer.published().is_down = true;
    world.wait_for(&token, 503).await;
}

#[tokio::test]
async fn metadata_is_found_at_each_address_and_must_name_the_issuer() {
    let world = World::with(Issuer::start(), "key_seconds: 1").await;
    let token = world.token(json!({}));
    for path in ["/.well-known/oauth-authorization-server/realm", "/.well-known/openid-configuration/realm"] {
        world.issuer.published().metadata["issuer"] = json!("another");
        world.wait_for(&token, 503).await;
        world.issuer.published().metadata_path = path.into();
        world.issuer.published().metadata["issuer"] = json!(world.issuer.url);
        world.wait_for(&token, 200).await;
    }
    world.issuer.published().metadata["jwks_uri"] = json!("file:///keys");
    world.wait_for(&token, 503).await;
    assert_mentions(&world.server.log(), &["names the issuer", "jwks_uri is not https"]);
}
