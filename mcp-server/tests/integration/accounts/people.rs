use super::*;

#[tokio::test]
async fn a_user_needs_only_a_name_or_an_address_and_a_purge_leaves_none_of_their_text() {
    let helpdesk = Helpdesk::demo();
    let (_server, admin) = operate(&helpdesk);
    assert_mentions(&admin.error("user_create", json!({})).await, &["a name or an email"]);
    assert_mentions(&admin.error("user_create", json!({ "name": "A", "timezone": "Mars" })).await, &["`timezone`"]);
    let fields = json!({
        "email": EMAIL, "password": PASSWORD, "timezone": "europe/lisbon", "skills": ["origami"],
        "billing_info": { "address": { "city": "Quillhaven" } }, "metadata": { "crm": "zx-991" },
    });
    let user = admin.call("user_create", fields).await["user"].take();
    assert_eq!(json!([user["name"], user["role"], user["timezone"]]), json!([EMAIL, "customer", "Europe/Lisbon"]));
    assert_holds_none(&user.to_string(), &[PASSWORD, "$argon2"]);
    assert_mentions(&admin.error("user_create", json!({ "email": "SAM@example.com" })).await, &["`email`"]);
    let updated =
        admin.call("user_update", json!({ "user_id": user["id"], "billing_info": { "plan": "Trade" } })).await;
    let billing = &updated["user"]["billing_info"];
    assert_eq!([&billing["plan"], &billing["address"]["city"]], ["Trade", "Quillhaven"]);
    assert!(signs_in(&admin, PASSWORD, None).await);
    let key = json!({ "name": "Sam's laptop", "agent": "support", "role": "customer", "user_id": user["id"] });
    admin.call("api_key_create", key).await;

    let texts = [EMAIL, "origami", "Quillhaven", "zx-991", "$argon2", "Sam's laptop"];
    assert_mentions(&dump(&helpdesk, ".").await, &texts);
    admin.call("user_delete", json!({ "user_id": user["id"], "purge": true })).await;
    assert_holds_none(&dump(&helpdesk, ".").await, &texts);
}

#[tokio::test]
async fn the_last_person_who_is_an_admin_stays_one() {
    let helpdesk = Helpdesk::demo();
    let (_server, admin) = operate(&helpdesk);
    let new_admin = async |name: &str| {
        admin.call("user_create", json!({ "name": name, "role": "admin" })).await["user"]["id"].take()
    };
    let first = new_admin("First").await;
    for (tool, arguments) in [
        ("user_delete", json!({ "user_id": first })),
        ("user_delete", json!({ "user_id": first, "purge": true })),
        ("user_update", json!({ "user_id": first, "role": "staff" })),
        ("user_update", json!({ "user_id": first, "active": false })),
    ] {
        assert_mentions(&admin.error(tool, arguments).await, &["Make someone else an admin"]);
    }
    let second = new_admin("Second").await;
    assert_mentions(&admin.error("user_batch_delete", json!({ "ids": [first, second] })).await, &["Make someone else"]);
    let (demoted, deleted) = tokio::join!(
        admin.try_call("user_update", json!({ "user_id": first, "role": "staff" })),
        admin.try_call("user_delete", json!({ "user_id": second })),
    );
    assert_ne!(demoted.is_ok(), deleted.is_ok());
}

#[tokio::test]
async fn members_join_up_to_the_limit_and_leave() {
    let helpdesk = Helpdesk::demo();
    let (_server, admin) = operate(&helpdesk);
    let created = admin.call("organization_create", json!({ "name": "Juniper", "limits": { "max_members": 2 } })).await;
    let organization = &created["organization"]["id"];
    let member = |user: &str| json!({ "organization_id": organization, "user_id": user });
    for user in ["USR-1", "USR-2", "USR-2"] {
        admin.call("organization_add_member", member(user)).await;
    }
    assert_mentions(&admin.error("organization_add_member", member("USR-3")).await, &["max_members"]);
    assert_mentions(&admin.error("organization_remove_member", member("USR-3")).await, &["are not in"]);
    admin.call("organization_remove_member", member("USR-1")).await;
    admin.call("organization_add_member", member("USR-3")).await;

    let listing = json!({ "organization_id": organization, "limit": 1 });
    assert_eq!(column(&admin.all("organization_list_members", listing, "members").await, "id"), ["USR-3", "USR-2"]);
}
