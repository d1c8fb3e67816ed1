use super::*;

async fn read(client: &Client, uri: &str) -> Value {
    let content = result(client, "resources/read", json!({ "uri": uri })).await["contents"][0].take();
    assert_eq!((&content["uri"], &content["mimeType"]), (&json!(uri), &json!("application/json")));
    let text = content["text"].as_str().unwrap();
    assert!(text.len() <= 40_000);
    serde_json::from_str(text).unwrap()
}

async fn listed(client: &Client) -> Vec<String> {
    let (mut uris, mut params) = (Vec::new(), json!({}));
    loop {
        let page = result(client, "resources/list", params).await;
        let resources = page["resources"].as_array().unwrap();
        assert!(resources.len() <= 100);
        uris.extend(resources.iter().map(|resource| resource["uri"].as_str().unwrap().to_owned()));
        let Some(cursor) = page.get("nextCursor") else { return uris };
        params = json!({ "cursor": cursor });
    }
}

#[tokio::test]
async fn a_ticket_is_what_get_ticket_gives_under_any_of_its_names_and_to_its_end() {
    let desk = Desk::open().await;
    desk.helpdesk.arrange("UPDATE tickets SET description = repeat('long ', 20000) WHERE id = 1").await;
    let client = desk.client("--agent support");
    let pages = client.pages("get_ticket", json!({ "ticket_id": "TKT-1" })).await;
    for uri in ["ticket://TKT-1", "TICKET://tkt-1/", "ticket://1", "ticket://old%3AA%2FB%207"] {
        assert_eq!(read(&client, uri).await, pages[0], "{uri}");
    }
    let templates = result(&client, "resources/templates/list", json!({})).await["resourceTemplates"].take();
    let later = templates[1]["uriTemplate"].as_str().unwrap().replace("{ticket_id}", "TKT-1");
    assert!(pages.len() > 2);
    for pair in pages.windows(2) {
        assert_eq!(read(&client, &later.replace("{cursor}", pair[0]["next_cursor"].as_str().unwrap())).await, pair[1]);
    }
    for (uri, expected) in [
        ("ticket://TKT-1?cursor=nonsense".into(), "`cursor`"),
        ("ticket://a%00b".into(), "NUL"),
        (format!("ticket://{}", "9".repeat(100_000)), "longer than"),
    ] {
        assert_mentions(&error(&client, "resources/read", json!({ "uri": uri })).await, &["-32602", expected]);
    }
}

#[tokio::test]
async fn every_wall_holds_and_looks_like_nothing_being_there() {
    let desk = Desk::open().await;
    desk.helpdesk.run(&["tenant", "create", "other"]).stdout();
    let client = |grant: &str| desk.client(&format!("{grant} --tenant demo"));
    let missing = error(&client("--agent support"), "resources/read", json!({ "uri": "ticket://TKT-9" })).await;
    for (client, sees, templates) in [
        (client(CUSTOMER), &["ticket://TKT-1"][..], 2),
        (client("--agent scoped"), &["ticket://TKT-1"], 2),
        (desk.client("--agent support --tenant other"), &[], 2),
        (client("--agent searcher"), &[], 0),
        (desk.at("people", "--all-tools --tenant demo"), &[], 0),
    ] {
        assert_eq!(listed(&client).await, sees);
        let offered = result(&client, "resources/templates/list", json!({})).await;
        assert_eq!(offered["resourceTemplates"].as_array().unwrap().len(), templates);
        for uri in ["ticket://TKT-2", "book://1", ""] {
            assert_eq!(error(&client, "resources/read", json!({ "uri": uri })).await, missing, "{uri}");
        }
    }
    assert!(!read(&client(CUSTOMER), "ticket://TKT-1").await.to_string().contains("zzinternal"));
    let getter = client("--agent getter");
    assert!(read(&getter, "ticket://TKT-1").await.to_string().contains("zzinternal"));
    assert!(listed(&getter).await.is_empty(), "it may read a ticket, but not find one");
}

#[tokio::test]
async fn the_list_has_the_newest_three_hundred_in_pages() {
    let desk = Desk::open().await;
    desk.helpdesk.arrange("INSERT INTO tickets (id, subject) SELECT n, 'Bulk' FROM generate_series(101, 450) n").await;
    let client = desk.client("--agent support");
    assert_eq!(listed(&client).await, Vec::from_iter((151..=450).rev().map(|id| format!("ticket://TKT-{id}"))));
    assert_mentions(&error(&client, "resources/list", json!({ "cursor": "nonsense" })).await, &["-32602", "`cursor`"]);
}
