use super::*;

async fn may(client: &Client, operation: &str) -> bool {
    !client.try_call(operation, json!({})).await.is_err_and(|error| error.contains("Unknown tool"))
}

#[tokio::test]
async fn the_first_matching_rule_gives_the_agent_config() {
    let world = World::new().await;
    let support = world.client(json!({}));
    assert_eq!(support.call("get_ticket", json!({ "ticket_id": "TKT-1004" })).await["ticket"]["id"], "TKT-1004");
    assert!(!may(&support, "ticket_update").await);
    assert!(may(&world.client(json!({ "realm_access": { "roles": ["x", "lead"] } })), "ticket_update").await);
    // Without the first rule's scope, a later rule applies.
    assert!(!may(&world.client(json!({ "groups": ["admins", "support"] })), "ticket_update").await);
    let partner = json!({
        "groups": null, "email": null, "https://example.com/app": { "kind": "partner" }, "org": "demo", "helpdesk_user": "USR-901",
    });
    for other in [partner, json!({ "groups": null, "email": "robot@example.com", "email_verified": "true" })] {
        assert_eq!(world.ask(&world.token(other)).await.status, 200);
    }

    let short = world.ask(&world.token(json!({ "groups": "admins", "scope": "tickets:administer" }))).await;
    assert_eq!(short.status, 403);
    assert_mentions(
        &short.challenge,
        &[r#"error="insufficient_scope""#, r#"scope="tickets:admin""#, "resource_metadata="],
    );
    for (name, scopes) in [("scope", json!("email tickets:admin")), ("scp", json!(["tickets:admin"]))] {
        assert_eq!(world.ask(&world.token(json!({ "groups": "admins", name: scopes }))).await.status, 200);
    }
}

#[tokio::test]
async fn an_unmapped_token_gets_nothing() {
    let world = World::new().await;
    world.helpdesk.run(&["tenant", "create", "other"]).stdout();
    world.helpdesk.arrange("UPDATE users SET active = false WHERE id = 903").await;
    let partner = |org: Value, user: &str| json!({ "groups": null, "https://example.com/app.kind": "partner", "org": org, "helpdesk_user": user });
    assert_eq!(world.ask(&world.token(partner(json!("demo"), "USR-901"))).await.status, 200);
    for (change, reason) in [
        (json!({ "groups": null }), "No rule"),
        (json!({ "groups": ["Support", "support-alumni", "x support"] }), "No rule"),
        (json!({ "groups": { "support": true } }), "No rule"),
        (json!({ "groups": null, "email": "robot@example.com", "email_verified": false }), "No rule"),
        (json!({ "email_verified": false }), "no verified"),
        (json!({ "email_verified": "false" }), "no verified"),
        (json!({ "email_verified": null }), "no verified"),
        (json!({ "email": "\u{212a}im@example.com" }), "no verified"),
        (json!({ "email": "sam\0@example.com" }), "no verified"),
        (json!({ "email": "nobody@example.com" }), "no active user"),
        (json!({ "email": "cleo@example.com" }), "no active user"),
        (partner(json!("demo"), "USR-903"), "no active user"),
        (partner(json!("other"), "USR-901"), "no active user"),
        (partner(json!("missing"), "USR-901"), "no active user"),
        (partner(json!(["demo", "other"]), "USR-901"), "no one tenant"),
        (partner(json!("demo"), "901"), "no user's id"),
    ] {
        let answer = world.ask(&world.token(change.clone())).await;
        assert_eq!((answer.status, &*answer.challenge), (403, ""), "{change}");
        assert_mentions(&answer.body, &[reason]);
    }
}

#[tokio::test]
async fn a_tokens_role_never_exceeds_its_users() {
    let world = World::new().await;
    let in_admins = |email| world.client(json!({ "groups": "admins", "scope": "tickets:admin", "email": email }));
    assert!(may(&in_admins("kim@example.com"), "api_key_create").await);
    assert!(!may(&in_admins("sam@example.com"), "api_key_create").await);
    let customer = world.client(json!({ "email": "cleo@example.com" }));
    assert_mentions(&customer.error("get_ticket", json!({ "ticket_id": "TKT-1004" })).await, &["No ticket"]);

    let key = in_admins("kim@example.com").error("api_key_create", json!({ "name": "Mine", "agent": "admin" })).await;
    assert_mentions(&key, &["OAuth"]);
    let token = world.token(json!({}));
    assert_eq!(world.ask(&token).await.status, 200);
    world.helpdesk.arrange("UPDATE users SET active = false WHERE id = 901").await;
    world.wait_for(&token, 403).await;
}

#[tokio::test]
async fn a_tokens_writes_wait_are_audited_and_are_checked_again() {
    let world = World::new().await;
    // Each call brings a fresh token, as after a refresh.
    let triage = || world.client(json!({ "realm_access": { "roles": "triage" }, "jti": rand::random::<u64>() }));
    let note = json!({ "ticket_id": "TKT-1004", "body": "Once only", "idempotency_key": "a" });
    assert_eq!(triage().call("comment_create", note.clone()).await, triage().call("comment_create", note).await);
    assert_eq!(world.helpdesk.stored::<i64>("SELECT count(*) FROM ticket_events WHERE body = 'Once only'").await, 1);

    let rename = |subject| json!({ "ticket_id": "TKT-1004", "subject": subject });
    let id = approval_id(&triage().error("ticket_update", rename("Approved")).await);
    assert_eq!(approval_id(&triage().error("ticket_update", rename("Approved")).await), id);
    world.helpdesk.run(&["approvals", "approve", &id, "--user", "kim"]).stdout();
    assert_eq!(triage().call("ticket_update", rename("Approved")).await["approval"]["status"], "applied");
    let audited = "SELECT array_agg(DISTINCT concat_ws(' ', operation, user_id, agent, oauth_client, approved_by))
        FROM audit_logs WHERE oauth_client IS NOT NULL";
    assert_eq!(
        world.helpdesk.stored::<Vec<String>>(audited).await,
        ["comment_create 901 triage desktop-app", "ticket_update 901 triage desktop-app kim"]
    );

    let id = approval_id(&triage().error("ticket_update", rename("Too late")).await);
    world.helpdesk.arrange("UPDATE users SET role = 'viewer' WHERE id = 901").await;
    let refused = world.helpdesk.run(&["approvals", "approve", &id]);
    assert_mentions(&(refused.out + &refused.err), &["no longer has permission"]);
    assert!(world.helpdesk.stored::<bool>("SELECT subject = 'Approved' FROM tickets WHERE id = 1004").await);
}
