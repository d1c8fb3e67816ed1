//! Tickets and what hangs on them: comments, history, links, files and time.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::support::*;

struct Desk {
    admin: Client,
    /// Maya Okafor, whose ticket TKT-1001 is.
    customer: Client,
    customer_id: String,
    staff_id: String,
    server: Running,
    helpdesk: Helpdesk,
}

impl Desk {
    async fn open() -> Self {
        let helpdesk = Helpdesk::demo().with("TICKETS_TOOL_SURFACE_PROFILE", "full").with("TICKETS_RATE_LIMIT", "0");
        let writes = "[ticket_create, ticket_update, ticket_delete, ticket_link, comment_create, comment_update, \
                      comment_delete, attachment_create]";
        helpdesk.write("agent-config/eager.yml", format!("include: {writes}\nauto_approve: {writes}\n"));
        let email: String = helpdesk.stored("SELECT email FROM users WHERE name = 'Maya Okafor'").await;
        let customer_id = helpdesk.stored("SELECT 'USR-' || id FROM users WHERE name = 'Maya Okafor'").await;
        let staff_id = helpdesk.stored("SELECT 'USR-' || id FROM users WHERE name = 'Daniel Cho'").await;
        let server = helpdesk.serve();
        let admin = server.client(&helpdesk.key("--all-tools --no-approval --role admin"));
        let customer =
            server.client(&helpdesk.key(&format!("--all-tools --no-approval --role customer --user {email}")));
        Self { admin, customer, customer_id, staff_id, server, helpdesk }
    }

    async fn create(&self, fields: Value) -> Value {
        self.admin.call("ticket_create", fields).await["ticket"].take()
    }

    async fn ticket(&self, id: &Value) -> Value {
        self.admin.call("ticket_get", json!({ "ticket_id": id })).await["ticket"].take()
    }

    async fn update(&self, id: &Value, mut fields: Value) -> Value {
        fields["ticket_id"] = id.clone();
        self.admin.call("ticket_update", fields).await["ticket"].take()
    }
}

async fn history(client: &Client, id: &Value) -> Vec<String> {
    column(&client.all("ticket_get_history", json!({ "ticket_id": id }), "history").await, "summary")
}

/// Every writable field that reads back as it was sent, and is internal.
fn internal_fields() -> Value {
    json!({
        "team": "Night shift", "tags": ["fragile"], "type": "bug", "channel": "phone", "severity": "major",
        "category": "Lamps", "language": "pt-BR", "order_reference": "48102", "environment": { "os": "Debian 12" },
        "steps_to_reproduce": "Switch it on.", "original_estimate_minutes": 90, "remaining_estimate_minutes": 60,
        "story_points": 3, "start_date": "2031-03-01", "due_at": "2031-03-04T12:00:00Z", "resolution": "fixed",
        "resolution_note": "Loose wire.", "satisfaction_rating": 4, "parent_id": "TKT-1002",
    })
}

#[tokio::test]
async fn the_team_reads_every_field_back_and_the_customer_only_the_public_ones() {
    let desk = Desk::open().await;
    let mut fields = internal_fields();
    fields["subject"] = "The lamp flickers".into();
    fields["customer_id"] = desk.customer_id.clone().into();
    fields["assignee_id"] = desk.staff_id.clone().into();
    let id = desk.create(fields).await["id"].take();
    desk.admin.call("ticket_log_time", json!({ "ticket_id": id, "minutes": 20 })).await;
    desk.admin.call("ticket_add_watcher", json!({ "ticket_id": id, "user_id": desk.staff_id })).await;
    desk.admin
        .call("ticket_link", json!({ "ticket_id": id, "link_type": "blocks", "linked_ticket_id": "TKT-1001" }))
        .await;
    desk.admin
        .call("attachment_create", json!({ "ticket_id": id, "file_name": "a.txt", "content_base64": "YWJj" }))
        .await;

    for tool in ["ticket_get", "get_ticket"] {
        let seen = desk.admin.call(tool, json!({ "ticket_id": id })).await["ticket"].take();
        for (name, value) in internal_fields().as_object().unwrap() {
            assert_eq!(&seen[name], value, "{tool} {name}");
        }
        assert_eq!(seen["time_spent_minutes"], 20);
        assert_eq!(seen["watchers"], json!([desk.staff_id]));
        assert_eq!(seen["links"], json!([{ "link_type": "blocks", "ticket_id": "TKT-1001", "status": "closed" }]));
        assert_eq!(column(&seen["attachments"], "file_name"), ["a.txt"]);

        let seen = desk.customer.call(tool, json!({ "ticket_id": id })).await["ticket"].take();
        assert_eq!(seen["subject"], "The lamp flickers");
        let public = "id version subject description status priority customer_id customer_name created_at updated_at";
        for (name, value) in seen.as_object().unwrap() {
            let is_empty = value.is_null() || name == "tags" && value == &json!([]);
            assert!(is_empty || public.split(' ').any(|known| known == name), "{tool} shows a customer {name}");
        }
    }
    let seen = desk.admin.call("get_ticket", json!({ "ticket_id": id })).await;
    assert_eq!(seen["ticket"]["organization"], "Harbor Lane Hotels");
}

#[tokio::test]
async fn a_subject_is_enough_and_the_status_is_not_writable() {
    let desk = Desk::open().await;
    let ticket = desk.create(json!({ "subject": "Bare" })).await;
    assert_eq!((&ticket["status"], &ticket["priority"]), (&json!("open"), &json!("medium")));
    assert_eq!(history(&desk.admin, &ticket["id"]).await, [""; 0]);
    let refusal = desk.admin.error("ticket_update", json!({ "ticket_id": ticket["id"], "status": "closed" })).await;
    assert_mentions(&refusal, &["`status`"]);
}

#[tokio::test]
async fn teams_and_tags_are_found_by_name_or_made_once() {
    let desk = Desk::open().await;
    let items = json!([
        { "subject": "One", "team": "Returns desk", "tags": ["Gift", "gift ", "SHIPPING"] },
        { "subject": "Two", "team": "shipping", "tags": ["GIFT"] },
        { "subject": "Three" },
    ]);
    let ids = desk.admin.call("ticket_batch_create", json!({ "items": items })).await["tickets"].take();
    let (one, two) = (&ids[0]["id"], &ids[1]["id"]);
    assert_eq!(desk.ticket(one).await["tags"], json!(["Gift", "shipping"]));
    assert_eq!(desk.ticket(two).await["team"], "Shipping");

    let changed = desk.update(one, json!({ "add_tags": ["late"], "remove_tags": ["GIFT"] })).await;
    assert_eq!((&changed["tags"], &changed["team"]), (&json!(["late", "shipping"]), &json!("Returns desk")));
    let items =
        json!([{ "ticket_id": one, "priority": "low" }, { "ticket_id": two, "tags": ["late"], "clear": ["team"] }]);
    desk.admin.call("ticket_batch_update", json!({ "items": items })).await;
    assert_eq!(desk.ticket(one).await["team"], "Returns desk");
    let cleared = desk.ticket(two).await;
    assert_eq!((&cleared["tags"], &cleared["team"]), (&json!(["late"]), &Value::Null));

    let late: String = desk.helpdesk.stored("SELECT 'TAG-' || id FROM tags WHERE name = 'late'").await;
    desk.admin.call("tag_delete", json!({ "tag_id": late })).await;
    let items = json!([{ "subject": "Fine" }, { "subject": "Not", "tags": ["Late"] }]);
    assert_mentions(
        &desk.admin.error("ticket_batch_create", json!({ "items": items })).await,
        &["items[1].tags", &late],
    );
    desk.update(two, json!({ "tags": ["Gift"] })).await;
    desk.admin.call("tag_update", json!({ "tag_id": late, "restore": true })).await;
    assert_eq!(desk.ticket(two).await["tags"], json!(["Gift", "late"]));
}

#[tokio::test]
async fn a_customer_opens_and_comments_only_as_themselves() {
    let desk = Desk::open().await;
    let id = desk.customer.call("ticket_create", json!({ "subject": "Where is it?" })).await["ticket"]["id"].take();
    let stored = desk.ticket(&id).await;
    assert_eq!(stored["customer_id"], desk.customer_id);
    assert!(stored["organization_id"].is_string());
    for (field, value) in [("customer_id", json!(desk.staff_id)), ("tags", json!(["vip"])), ("team", json!("Mine"))] {
        assert_mentions(&desk.customer.error("ticket_create", json!({ "subject": "x", field: value })).await, &[field]);
    }

    let sent = json!({ "ticket_id": id, "body": "Any news?", "public": false, "event_type": "refund_update" });
    let comment = desk.customer.call("comment_create", sent).await["comment"].take();
    assert_eq!((&comment["public"], &comment["event_type"]), (&json!(true), &json!("customer_message")));
    let note = desk.admin.call("comment_create", json!({ "ticket_id": id, "body": "Lost." })).await["comment"].take();
    assert_eq!(note["public"], false);
    desk.update(&id, json!({ "priority": "high" })).await;
    assert_eq!(history(&desk.customer, &id).await, ["Any news?"]);
    let listed = desk.customer.all("comment_list", json!({ "ticket_id": id }), "comments").await;
    assert_eq!(column(&listed, "excerpt"), ["Any news?"]);
    assert_mentions(&desk.customer.error("comment_get", json!({ "comment_id": note["id"] })).await, &["No comment"]);

    for (tool, mut arguments) in [("comment_create", json!({ "body": "Hello" })), ("ticket_get_history", json!({}))] {
        arguments["ticket_id"] = "TKT-1002".into();
        let anothers = desk.customer.error(tool, arguments.clone()).await;
        arguments["ticket_id"] = "TKT-9002".into();
        assert_eq!(anothers.replace("1002", "9002"), desk.customer.error(tool, arguments).await);
    }
}

#[tokio::test]
async fn only_text_that_a_customer_can_read_needs_a_person() {
    let desk = Desk::open().await;
    let agent = desk.server.client(&desk.helpdesk.key("--agent eager"));
    let internal = desk.create(json!({ "subject": "Ours" })).await["id"].take();
    let deleted = desk.create(json!({ "subject": "Gone", "customer_id": desk.customer_id })).await["id"].take();
    let note =
        agent.call("comment_create", json!({ "ticket_id": "TKT-1001", "body": "Note" })).await["comment"]["id"].take();
    let reply = json!({ "ticket_id": "TKT-1001", "body": "Reply", "public": true });
    let reply = desk.admin.call("comment_create", reply).await["comment"]["id"].take();
    let file =
        |public| json!({ "ticket_id": "TKT-1001", "file_name": "a", "content_base64": "YWJj", "public": public });
    let mut triage = internal_fields();
    triage["ticket_id"] = "TKT-1001".into();

    for (tool, arguments) in [
        ("ticket_create", json!({ "subject": "No customer" })),
        ("ticket_update", triage),
        ("ticket_update", json!({ "ticket_id": "TKT-1001", "priority": "low", "assignee_id": desk.staff_id })),
        ("ticket_update", json!({ "ticket_id": internal, "description": "Anything" })),
        ("ticket_link", json!({ "ticket_id": "TKT-1001", "link_type": "causes", "linked_ticket_id": internal })),
        ("ticket_delete", json!({ "ticket_id": deleted })),
        ("attachment_create", file(false)),
    ] {
        agent.call(tool, arguments).await;
    }
    for (tool, arguments) in [
        ("ticket_create", json!({ "subject": "Secret", "customer_id": desk.customer_id })),
        ("ticket_update", json!({ "ticket_id": "TKT-1001", "subject": "Secret" })),
        ("ticket_update", json!({ "ticket_id": "TKT-1001", "description": "Secret" })),
        ("ticket_update", json!({ "ticket_id": internal, "customer_id": desk.customer_id })),
        ("ticket_update", json!({ "ticket_id": "TKT-1002", "customer_id": desk.customer_id })),
        ("ticket_update", json!({ "ticket_id": deleted, "restore": true })),
        ("comment_create", json!({ "ticket_id": "TKT-1001", "body": "Secret", "public": true })),
        ("comment_update", json!({ "comment_id": note, "public": true })),
        ("comment_update", json!({ "comment_id": reply, "body": "Secret" })),
        ("attachment_create", file(true)),
    ] {
        assert_mentions(&agent.error(tool, arguments).await, &["APR-"]);
    }
    agent.call("comment_delete", json!({ "comment_id": reply })).await;
    assert_mentions(&agent.error("comment_update", json!({ "comment_id": reply, "restore": true })).await, &["APR-"]);
}

#[tokio::test]
async fn history_tells_every_change_in_ids_and_fixed_words() {
    let desk = Desk::open().await;
    let id = desk.create(json!({ "subject": "First", "customer_id": desk.customer_id, "tags": ["late"] })).await["id"]
        .take();
    desk.update(&id, json!({ "priority": "high" })).await;
    desk.update(&id, json!({ "subject": "Second" })).await;
    desk.update(&id, json!({ "team": "Billing" })).await;
    desk.update(&id, json!({ "tags": [] })).await;
    desk.admin.call("ticket_assign", json!({ "ticket_id": id, "assignee_id": desk.staff_id })).await;
    desk.helpdesk.arrange("UPDATE tickets SET status = 'resolved' WHERE subject = 'Second'").await;

    let late: String = desk.helpdesk.stored("SELECT 'TAG-' || id FROM tags WHERE name = 'late'").await;
    let expected = [
        "Status changed from open to resolved",
        &format!("Assignee changed from none to {}", desk.staff_id),
        &format!("Tag {late} removed"),
        "Team set",
        "Subject changed",
        "Priority changed from medium to high",
    ];
    assert_eq!(history(&desk.admin, &id).await, expected);
    assert_eq!(history(&desk.customer, &id).await, expected[..1]);

    let changes = desk
        .admin
        .all("ticket_get_history", json!({ "ticket_id": id, "event_type": "field_change", "limit": 2 }), "history")
        .await;
    assert_eq!(column(&changes, "summary"), expected[1..]);
    assert!(changes[0]["author"].is_string());
    let rewrite = json!({ "comment_id": changes[0]["id"], "body": "Nothing happened" });
    assert_mentions(&desk.admin.error("comment_update", rewrite).await, &["No comment"]);
}

#[tokio::test]
async fn a_comment_touches_its_ticket_and_hides_with_it() {
    let desk = Desk::open().await;
    let before = desk.create(json!({ "subject": "Quiet" })).await;
    let id = &before["id"];
    let comment = desk.admin.call("comment_create", json!({ "ticket_id": id, "body": "Hm", "public": true })).await["comment"]["id"].take();
    let after = desk.ticket(id).await;
    assert_eq!((&after["version"], &after["comment_count"]), (&before["version"], &json!(1)));
    assert_ne!(after["updated_at"], before["updated_at"]);
    let moved = json!({ "comment_id": comment, "ticket_id": "TKT-1001" });
    assert_mentions(&desk.admin.error("comment_update", moved).await, &["`ticket_id`"]);

    desk.admin.call("ticket_delete", json!({ "ticket_id": id })).await;
    assert_mentions(&desk.admin.error("comment_get", json!({ "comment_id": comment })).await, &["No comment"]);
    desk.update(id, json!({ "restore": true })).await;
    assert_eq!(history(&desk.admin, id).await, ["Ticket restored", "Ticket deleted", "Hm"]);
}

#[tokio::test]
async fn an_overlong_imported_comment_is_cut_in_lists_and_stays_editable() {
    let desk = Desk::open().await;
    let insert = "INSERT INTO ticket_events (ticket_id, event_type, body)
                  SELECT 1001, 'support_note', repeat('é ', 40000) FROM generate_series(1, 12)";
    desk.helpdesk.arrange(insert).await;
    let newest = desk.admin.call("comment_list", json!({ "ticket_id": "TKT-1001" })).await["comments"][0].take();
    assert_mentions(newest["excerpt"].as_str().unwrap(), &["[cut"]);
    desk.admin.call("comment_update", json!({ "comment_id": newest["id"], "public": true })).await;
    assert_eq!(desk.helpdesk.stored::<i32>("SELECT max(length(body)) FROM ticket_events WHERE public").await, 80_000);
    let events = desk.admin.all("ticket_get_history", json!({ "ticket_id": "TKT-1001" }), "history").await;
    assert_eq!(column(&events, "truncated").iter().filter(|cut| *cut == "true").count(), 12);
}

#[tokio::test]
async fn links_show_from_both_ends_and_cannot_contradict() {
    let desk = Desk::open().await;
    let link = |from, link_type, to, remove| json!({ "ticket_id": from, "link_type": link_type, "linked_ticket_id": to, "remove": remove });
    for _ in 0..2 {
        desk.admin.call("ticket_link", link("TKT-1001", "blocks", "TKT-1002", false)).await;
    }
    assert_eq!(column(&desk.ticket(&json!("TKT-1002")).await["links"], "link_type"), ["blocked_by"]);
    assert_eq!(history(&desk.admin, &json!("TKT-1002")).await[0], "Link added: blocked_by TKT-1001");
    for (arguments, cause) in [
        (link("TKT-1002", "blocks", "TKT-1001", false), "contradicts"),
        (link("TKT-1001", "blocks", "TKT-1001", false), "itself"),
        (link("TKT-1001", "causes", "TKT-1002", true), "no link"),
        (link("TKT-1001", "causes", "TKT-9999", false), "No ticket"),
    ] {
        assert_mentions(&desk.admin.error("ticket_link", arguments).await, &[cause]);
    }
    desk.admin.call("ticket_link", link("TKT-1002", "blocked_by", "TKT-1001", true)).await;
    assert_eq!(desk.helpdesk.stored::<i64>("SELECT count(*) FROM ticket_links").await, 0);
}

#[tokio::test]
async fn parents_cannot_loop_and_customers_cannot_be_assigned() {
    let desk = Desk::open().await;
    let items = json!([{ "ticket_id": "TKT-1001", "parent_id": "TKT-1002" }, { "ticket_id": "TKT-1002", "parent_id": "TKT-1001" }]);
    assert_mentions(&desk.admin.error("ticket_batch_update", json!({ "items": items })).await, &["items[0].parent_id"]);
    desk.update(&json!("TKT-1001"), json!({ "parent_id": "TKT-1002" })).await;
    assert_eq!(desk.ticket(&json!("TKT-1002")).await["child_ids"], json!(["TKT-1001"]));

    let to_customer = json!({ "ticket_id": "TKT-1001", "assignee_id": desk.customer_id });
    assert_mentions(&desk.admin.error("ticket_assign", to_customer).await, &["assignee_id", "is a customer"]);
    assert_mentions(&desk.admin.error("ticket_assign", json!({ "ticket_id": "TKT-1001" })).await, &["unassign"]);
    let freed = desk.admin.call("ticket_assign", json!({ "ticket_id": "TKT-1001", "unassign": true })).await;
    assert_eq!((&freed["ticket"]["id"], &freed["ticket"]["assignee_id"]), (&json!("TKT-1001"), &Value::Null));
}

#[tokio::test]
async fn a_file_comes_back_byte_for_byte_up_to_the_limit() {
    let desk = Desk::open().await;
    let file =
        |name: &str, content: &str| json!({ "ticket_id": "TKT-1001", "file_name": name, "content_base64": content });
    let bytes: Vec<u8> = (0..100_000u32).map(|index| (index * 31 % 256) as u8).collect();
    let stored =
        desk.admin.call("attachment_create", file("scan é.pdf", &BASE64_STANDARD.encode(&bytes))).await["attachment"]
            .take();
    assert_eq!((&stored["size_bytes"], &stored["content"]), (&json!(100_000), &Value::Null));
    let by_id = json!({ "attachment_id": stored["id"] });
    assert_mentions(&desk.customer.error("attachment_get", by_id.clone()).await, &["No attachment"]);
    desk.admin.call("attachment_update", json!({ "attachment_id": stored["id"], "public": true })).await;
    let pages = desk.customer.pages("attachment_get", by_id).await;
    let content: String = pages.iter().filter_map(|page| page["attachment"]["content"].as_str()).collect();
    assert!(BASE64_STANDARD.decode(content).unwrap() == bytes);

    let abc = desk.admin.call("attachment_create", file("abc", "YW\r\nJj\n")).await;
    assert_eq!(abc["attachment"]["sha256"], "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    desk.admin.call("attachment_create", file("full", &BASE64_STANDARD.encode(vec![7; 2 << 20]))).await;
    let too_big = file("big", &BASE64_STANDARD.encode(vec![7; (2 << 20) + 1]));
    assert_mentions(&desk.admin.error("attachment_create", too_big).await, &["content_base64", "2 MiB"]);
    assert_mentions(&desk.admin.error("attachment_create", file("a", "not base64!")).await, &["content_base64"]);
    for name in ["../notes", "a\\b", "..", "two\nlines", "photo\u{202e}gpj.exe", "notes\u{e0041}.txt"] {
        assert_mentions(&desk.admin.error("attachment_create", file(name, "YWJj")).await, &["file_name"]);
    }
}

#[tokio::test]
async fn logged_time_adds_up_on_the_ticket() {
    let desk = Desk::open().await;
    let id = desk.create(json!({ "subject": "Slow work" })).await["id"].take();
    let logged = json!({ "ticket_id": id, "minutes": 25, "remaining_estimate_minutes": 15 });
    let entry = desk.admin.call("ticket_log_time", logged).await["time_entry"].take();
    assert!(entry["user_id"].is_string() && entry["date"].is_string());
    desk.admin.call("time_entry_create", json!({ "ticket_id": id, "minutes": 10, "user_id": desk.staff_id })).await;
    let ticket = desk.ticket(&id).await;
    assert_eq!((&ticket["time_spent_minutes"], &ticket["remaining_estimate_minutes"]), (&json!(35), &json!(15)));
    desk.admin.call("time_entry_delete", json!({ "time_entry_id": entry["id"] })).await;
    assert_eq!(desk.ticket(&id).await["time_spent_minutes"], 10);
    let by_customer = json!({ "ticket_id": id, "minutes": 5, "user_id": desk.customer_id });
    assert_mentions(&desk.admin.error("ticket_log_time", by_customer).await, &["user_id", "is a customer"]);
}

#[tokio::test]
async fn purging_a_ticket_takes_all_that_hangs_on_it() {
    let desk = Desk::open().await;
    let id = desk.create(json!({ "subject": "Zebra", "tags": ["late"] })).await["id"].take();
    for (tool, mut arguments) in [
        ("comment_create", json!({ "body": "Zebra" })),
        ("attachment_create", json!({ "file_name": "Zebra", "content_base64": "YWJj" })),
        ("ticket_log_time", json!({ "minutes": 5, "note": "Zebra" })),
        ("ticket_link", json!({ "link_type": "relates_to", "linked_ticket_id": "TKT-1001" })),
    ] {
        arguments["ticket_id"] = id.clone();
        desk.admin.call(tool, arguments).await;
    }
    desk.update(&json!("TKT-1002"), json!({ "parent_id": id })).await;
    let traces = "SELECT count(*) FROM (SELECT r::text FROM audit_logs r UNION ALL SELECT r::text FROM ticket_events r
                  UNION ALL SELECT r::text FROM attachments r UNION ALL SELECT r::text FROM time_entries r) rows (line)
                  WHERE line LIKE '%Zebra%'";
    assert_eq!(desk.helpdesk.stored::<i64>(traces).await, 7);
    desk.admin.call("ticket_delete", json!({ "ticket_id": id, "purge": true })).await;
    assert_eq!(desk.helpdesk.stored::<i64>(traces).await, 0);
    assert_eq!(desk.ticket(&json!("TKT-1002")).await["parent_id"], Value::Null);
}
