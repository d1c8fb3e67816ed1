use super::*;

fn of_prompt(name: &str, argument: &str, typed: &str) -> Value {
    json!({ "ref": { "type": "ref/prompt", "name": name }, "argument": { "name": argument, "value": typed } })
}

async fn values(client: &Client, params: Value) -> Value {
    result(client, "completion/complete", params).await["completion"]["values"].take()
}

#[tokio::test]
async fn ids_words_teams_and_choices_are_completed() {
    let desk = Desk::open().await;
    let client = desk.client("--agent support");
    let nine = json!(Vec::from_iter((1001..=1009).rev().map(|id| format!("TKT-{id}"))));
    for (params, expected) in [
        (ticket_ids("tkt-100"), nine.clone()),
        (ticket_ids(" 100"), nine),
        (ticket_ids("kett"), json!(["TKT-2", "TKT-1", "TKT-1013"])),
        (ticket_ids("zzz' OR ':*!"), json!([])),
        (of_prompt("draft_reply", "ticket_id", "1004"), json!(["TKT-1004"])),
        (of_prompt("draft_reply", "tone", "F"), json!(["friendly", "formal"])),
        (of_prompt("draft_reply", "points", "So"), json!([])),
        (of_prompt("weekly_report", "team", "le"), json!(["Ledger", "Legal"])),
    ] {
        assert_eq!(values(&client, params.clone()).await, expected, "{params}");
    }
    desk.helpdesk.arrange("INSERT INTO tickets (id, subject) SELECT n, 'Bulk' FROM generate_series(101, 220) n").await;
    for typed in ["", "t", "TKT-", "TKT-1"] {
        let completion = result(&client, "completion/complete", ticket_ids(typed)).await["completion"].take();
        assert_eq!((completion["values"].as_array().unwrap().len(), &completion["hasMore"]), (50, &json!(true)));
    }
    for (params, expected) in
        [(ticket_ids(&"x".repeat(600)), "`argument.value`"), (of_prompt("draft_reply", "mood", ""), "`argument.name`")]
    {
        assert_mentions(&error(&client, "completion/complete", params).await, &["-32602", expected]);
    }
}

#[tokio::test]
async fn nothing_is_suggested_that_the_caller_could_not_find() {
    let desk = Desk::open().await;
    let (customer, scoped) = (desk.client(CUSTOMER), desk.client("--agent scoped"));
    for client in [&customer, &scoped] {
        for typed in ["", "kett"] {
            assert_eq!(values(client, ticket_ids(typed)).await, json!(["TKT-1"]));
        }
    }
    assert_eq!(values(&customer, ticket_ids("zzintern")).await, json!([]));
    assert_eq!(values(&scoped, of_prompt("weekly_report", "team", "")).await, json!(["Ledger"]));
    assert_eq!(values(&desk.client("--agent getter"), ticket_ids("")).await, json!([]));

    let unknown = error(&customer, "completion/complete", of_prompt("no_such", "team", "")).await;
    assert_eq!(error(&customer, "completion/complete", of_prompt("weekly_report", "team", "")).await, unknown);
    assert_eq!(error(&desk.client("--agent searcher"), "completion/complete", ticket_ids("")).await, unknown);
}
