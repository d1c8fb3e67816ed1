use super::*;

/// Asks as the server does, without the second for which it trusts a key that it has seen.
async fn works(helpdesk: &Helpdesk, secret: &str) -> bool {
    helpdesk.stored(&format!("SELECT EXISTS (SELECT FROM find_key(sha256('{secret}')))")).await
}

#[tokio::test]
async fn a_key_is_shown_once_and_works_until_revoked_expired_or_its_user_is_inactive() {
    let helpdesk = Helpdesk::demo();
    let (server, admin) = operate(&helpdesk);
    let arguments = json!({ "name": "Bot", "agent": "support", "expires_at": "2999-01-01", "idempotency_key": "once" });
    let created = admin.call("api_key_create", arguments.clone()).await;
    let (secret, id, user) = (shown_once(&created), &created["api_key"]["id"], &created["api_key"]["user_id"]);
    assert_eq!(server.client(&secret).tools().await.as_array().unwrap().len(), 4);
    let replayed = admin.call("api_key_create", arguments).await.to_string();
    assert_holds_none(&(dump(&helpdesk, ".").await + &replayed + &server.log()), &[&secret]);

    for (tool, arguments, then_works) in [
        ("api_key_delete", json!({ "api_key_id": id }), false),
        ("api_key_update", json!({ "api_key_id": id, "restore": true }), true),
        ("user_update", json!({ "user_id": user, "active": false }), false),
        ("user_update", json!({ "user_id": user, "active": true }), true),
    ] {
        admin.call(tool, arguments).await;
        assert_eq!(works(&helpdesk, &secret).await, then_works, "after {tool}");
    }
    helpdesk.arrange("UPDATE api_keys SET expires_at = now() WHERE name = 'Bot'").await;
    assert!(!works(&helpdesk, &secret).await);
}

#[tokio::test]
async fn no_key_grants_more_than_it_has() {
    let helpdesk = Helpdesk::demo();
    helpdesk.write("agent-config/minter.yml", "include: [api_key_create, api_key_update, tag_create, get_ticket]");
    helpdesk.write("agent-config/narrower.yml", "include: [get_ticket]");
    helpdesk.write("agent-config/wider.yml", "include: [get_ticket, search_tickets]");
    helpdesk.write("agent-config/bolder.yml", "include: [tag_create]\nauto_approve: [tag_create]");
    let (server, admin) = operate(&helpdesk);
    let minter = json!({ "name": "Minter", "agent": "minter", "role": "admin", "expires_at": "2999-01-01" });
    let minter = server.client(&shown_once(&admin.call("api_key_create", minter).await));
    let supervised = server.client(&helpdesk.key("--all-tools --role admin"));

    for (caller, mut grant, cause) in [
        (&minter, json!({ "agent": "wider" }), "use search_tickets"),
        (&minter, json!({ "agent": "bolder" }), "tag_create without approval"),
        (&minter, json!({ "all_tools": true }), "`all_tools`"),
        (&minter, json!({ "agent": "narrower", "expires_at": "3000-01-01" }), "outlast"),
        (&supervised, json!({ "all_tools": true, "no_approval": true }), "skip approval"),
        (&supervised, json!({ "agent": "bolder" }), "without approval"),
        (&admin, json!({ "agent": "missing" }), "narrower"),
        (&admin, json!({ "agent": "narrower", "role": "customer" }), "`user_id`"),
        (&admin, json!({ "agent": "narrower", "role": "admin", "user_id": "USR-1" }), "has the role"),
    ] {
        grant["name"] = "More".into();
        assert_mentions(&caller.error("api_key_create", grant).await, &[cause]);
    }

    let strong =
        admin.call("api_key_create", json!({ "name": "Strong", "all_tools": true })).await["api_key"]["id"].take();
    assert_mentions(
        &admin.error("api_key_update", json!({ "api_key_id": strong, "role": "admin" })).await,
        &["`role`"],
    );
    admin.call("api_key_delete", json!({ "api_key_id": strong })).await;
    let restore = minter.error("api_key_update", json!({ "api_key_id": strong, "restore": true })).await;
    assert_mentions(&restore, &["more than it has"]);

    let request = ask(&minter, "api_key_create", json!({ "name": "Less", "agent": "narrower" })).await;
    assert_mentions(&helpdesk.run(&["approvals", "approve", &request]).stdout(), &["tmk_"]);
    let made = admin.call("api_key_list", json!({ "agent": "narrower" })).await;
    assert_eq!(column(&made["api_keys"], "expires_at"), ["2999-01-01T00:00:00Z"]);
}
