//! Every cursor makes progress, and a listing that writes have disturbed says so.

use std::collections::BTreeSet;

use mcp_gate::values::paging::Cursor;
use mcp_gate::values::window::{json_size, part_of};

use crate::support::*;

const SHIFTED: &str = "changed_while_paging";

fn start() -> (Client, Running, Helpdesk) {
    let helpdesk = Helpdesk::demo();
    let server = helpdesk.serve();
    (server.client(&helpdesk.key("--all-tools --no-approval --role admin")), server, helpdesk)
}

fn join(whole: &mut Value, part: &Value) {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.push_str(part),
        (whole, Value::Object(part)) => part.iter().for_each(|(key, part)| join(&mut whole[key], part)),
        (whole, part) => *whole = part.clone(),
    }
}

/// Puts each long key back in its place.
fn restored(value: &Value) -> Value {
    let Some(fields) = value.as_object() else { return value.clone() };
    let field = |(key, value): (&String, &Value)| match key.contains("[long key") {
        true => (value["key"].as_str().unwrap().to_owned(), restored(&value["value"])),
        false => (key.clone(), restored(value)),
    };
    Value::Object(fields.iter().map(field).collect())
}

#[tokio::test]
async fn a_key_too_long_for_a_page_is_read_to_its_end() {
    let (admin, _server, helpdesk) = start();
    let fields = json!({ "a": 1, "k".repeat(45_000): "v".repeat(50_000), "k".repeat(45_001): true, "z": "last" });
    admin.call("organization_update", json!({ "organization_id": "ORG-1", "clear": ["metadata"] })).await;
    admin.call("organization_update", json!({ "organization_id": "ORG-1", "metadata": fields })).await;
    helpdesk.arrange(&format!("UPDATE tickets SET custom_fields = '{fields}' WHERE id = 1004")).await;
    for (tool, arguments, pointer) in [
        ("organization_get", json!({ "organization_id": "ORG-1" }), "/organization/metadata"),
        ("ticket_get", json!({ "ticket_id": "TKT-1004" }), "/ticket/custom_fields"),
        ("get_ticket", json!({ "ticket_id": "TKT-1004" }), "/ticket/custom_fields"),
    ] {
        let (pages, mut whole) = (admin.pages(tool, arguments).await, Value::Null);
        pages.iter().filter_map(|page| page.pointer(pointer)).for_each(|part| join(&mut whole, part));
        assert!(restored(&whole) == fields && pages.len() < 12, "{tool}, in {} pages", pages.len());
    }
}

#[test]
fn keys_that_are_too_long_only_together_are_read_to_their_end() {
    const ROOM: usize = 25_000;
    for (key, depth) in [("k".repeat(9_000), 8), ("\u{1}".repeat(1_000), 8), ("é".repeat(400), 100)] {
        let value = (0..depth).fold(json!("v".repeat(30_000)), |inner, _| json!({ &key: inner, "n": 1 }));
        let (mut whole, mut next) = (Value::Null, Some(0));
        while let Some(start) = next {
            let part;
            (part, next) = part_of(value.as_object().unwrap().clone(), start, ROOM);
            assert!(next.is_none_or(|next| next > start) && json_size(&part) <= ROOM + 2, "at {start}");
            join(&mut whole, &part.into());
        }
        assert!(restored(&whole) == value, "{depth} levels");
    }
}

#[tokio::test]
async fn a_listing_names_each_row_that_a_write_may_have_moved() {
    let (admin, _server, _helpdesk) = start();
    let mut edits = 0..;
    for (tool, sort) in [
        ("search_tickets", "recently_updated"),
        ("search_tickets", "least_recently_updated"),
        ("search_tickets", "due"),
        ("search_tickets", "relevance"),
        ("ticket_list", "recently_updated"),
        ("ticket_list", "least_recently_updated"),
        ("ticket_list", "due"),
        ("user_list", "recently_updated"),
    ] {
        let rows = if tool == "user_list" { "users" } else { "tickets" };
        let ids = |page: &Value| Vec::from_iter(page[rows].as_array().unwrap().iter().map(|row| row["id"].clone()));
        let mut arguments = match sort {
            _ if tool == "user_list" => json!({ "sort": sort, "limit": 4, "role": "customer" }),
            "relevance" => json!({ "sort": sort, "limit": 4, "query": "order" }),
            _ => json!({ "sort": sort, "limit": 4, "unresolved": true }),
        };
        let quiet = admin.pages(tool, arguments.clone()).await;
        assert!(quiet.len() > 2 && quiet.iter().all(|page| page.get(SHIFTED).is_none()), "{tool} {sort}");
        let all = Vec::from_iter(quiet.iter().flat_map(ids));

        let first = admin.call(tool, arguments.clone()).await;
        let (seen, unseen) = (&all[1], all.last().unwrap());
        for id in [seen, unseen] {
            let edit = edits.next().unwrap();
            let due_at = format!("{}-01-01", if id == seen { 2100 + edit } else { 2000 - edit });
            match tool {
                "user_list" => admin.call("user_update", json!({ "user_id": id, "name": format!("No. {edit}") })).await,
                _ => admin.call("ticket_update", json!({ "ticket_id": id, "due_at": due_at })).await,
            };
        }
        // This one is closed, so it is in no listing of the unresolved.
        if sort != "relevance" {
            admin.call("comment_create", json!({ "ticket_id": "TKT-1001", "body": "Elsewhere" })).await;
        }
        arguments["cursor"] = first["next_cursor"].clone();
        let later = admin.pages(tool, arguments).await;
        assert!(later.iter().all(|page| page[SHIFTED]["ids"] == json!([unseen, seen])), "{tool} {sort}: {later:?}");
        let shown = BTreeSet::from_iter(later.iter().chain([&first]).flat_map(ids).map(|id| id.to_string()));
        assert!(all.iter().all(|id| id == unseen || shown.contains(&id.to_string())), "{tool} {sort}");
    }
}

#[tokio::test]
async fn only_a_write_since_the_first_page_is_reported_and_only_where_it_can_move_a_row() {
    let (admin, _server, helpdesk) = start();
    helpdesk.arrange("INSERT INTO tickets (id, subject) SELECT n, 'Bulk' FROM generate_series(1, 60) n").await;
    helpdesk.arrange("UPDATE tickets SET updated_at = '2999-01-01' WHERE id = 1001").await;
    let after = async |sort: &str, write: &str| {
        let first = admin.call("search_tickets", json!({ "sort": sort })).await;
        helpdesk.arrange(write).await;
        admin.call("search_tickets", json!({ "sort": sort, "cursor": first["next_cursor"] })).await[SHIFTED].take()
    };
    let touch_all = "UPDATE tickets SET updated_at = now() WHERE id < 1000";
    assert_eq!(after("recently_updated", "SELECT").await, Value::Null);
    assert_eq!(after("oldest", touch_all).await, Value::Null);
    let many = after("recently_updated", touch_all).await;
    assert_eq!((many["ids"].as_array().unwrap().len(), &many["truncated"]), (50, &json!(true)));
}

#[tokio::test]
async fn a_write_that_was_under_way_during_the_first_page_is_reported() {
    let (admin, _server, helpdesk) = start();
    let mut writer = helpdesk.as_owner().await;
    sqlx::raw_sql("BEGIN; UPDATE tickets SET updated_at = now() WHERE id = 1001").execute(&mut writer).await.unwrap();
    let first = admin.call("search_tickets", json!({ "sort": "recently_updated" })).await;
    sqlx::raw_sql("COMMIT").execute(&mut writer).await.unwrap();
    let next = json!({ "sort": "recently_updated", "cursor": first["next_cursor"] });
    assert_eq!(admin.call("search_tickets", next).await[SHIFTED]["ids"], json!(["TKT-1001"]));
}

#[tokio::test]
async fn a_cursor_of_the_first_release_goes_on() {
    let (admin, _server, _helpdesk) = start();
    let all = admin.call("search_tickets", json!({ "sort": "recently_updated" })).await["tickets"].take();
    let number: i64 = all[4]["id"].as_str().unwrap()["TKT-".len()..].parse().unwrap();
    let released = Cursor::new(&json!({ "sort": "recently_updated" }), &(&all[4]["updated_at"], number)).unwrap();
    let next = admin.call("search_tickets", json!({ "sort": "recently_updated", "cursor": released })).await;
    assert_eq!(next["tickets"][0], all[5]);
}
