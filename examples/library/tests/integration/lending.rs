//! The library's own rules.

use mcp_gate_testing::*;

const ADA: &str = "--agent member --role customer --user ada@example.com";

#[tokio::test]
async fn a_renewal_waits_for_a_person_and_a_third_is_refused() {
    let library = Sandbox::demo("library-mcp");
    let server = library.serve();
    let ada = server.client(&library.key(ADA));
    let renew = |attempt: i32| json!({"loan_id": "LON-1", "idempotency_key": attempt.to_string()});
    for done in 0..2 {
        let request = approval_id(&ada.error("loan_renew", renew(done)).await);
        assert_eq!(library.stored::<i32>("SELECT renewals FROM loans WHERE id = 1").await, done);
        assert_mentions(&library.run(&["approvals", "show", &request]).stdout(), &["Middlemarch", "Ada Okafor"]);
        library.run(&["approvals", "approve", &request]).stdout();
    }
    assert_mentions(&ada.error("loan_renew", renew(2)).await, &["cannot be renewed again"]);
}

#[tokio::test]
async fn only_the_team_sees_everyones_overdue_loans() {
    let library = Sandbox::demo("library-mcp");
    library.arrange("UPDATE loans SET due_on = current_date - 5").await;
    let server = library.serve();
    for (grant, books) in [(ADA, &["Middlemarch"][..]), ("--agent librarian", &["Frankenstein", "Middlemarch"])] {
        let loans = server.client(&library.key(grant)).all("list_overdue_loans", json!({"limit": 1}), "loans").await;
        assert_eq!(column(&loans, "book"), books);
    }
}

#[tokio::test]
async fn a_note_needs_a_person_although_updates_are_auto_approved() {
    let library = Sandbox::demo("library-mcp");
    let server = library.serve();
    let librarian = server.client(&library.key("--agent librarian"));
    approval_id(&librarian.error("loan_update", json!({"loan_id": "LON-1", "note": "Ben has Frankenstein"})).await);
    let updated = librarian.call("loan_update", json!({"loan_id": "LON-1", "returned": true})).await;
    assert_eq!((&updated["loan"]["returned"], &updated["loan"]["note"]), (&json!(true), &Value::Null));
    assert_mentions(&librarian.error("loan_renew", json!({"loan_id": "LON-1"})).await, &["back already"]);
}

#[tokio::test]
async fn a_book_is_lent_to_one_member_at_a_time() {
    let library = Sandbox::demo("library-mcp");
    let server = library.serve();
    let librarian = server.client(&library.key("--agent librarian"));
    let ben = librarian.call("find_members", json!({"query": "BEN"})).await["members"][0]["id"].take();
    assert_mentions(
        &librarian.error("loan_create", json!({"book_id": "BOK-1", "member_id": ben})).await,
        &["`book_id`"],
    );
    approval_id(&librarian.error("loan_create", json!({"book_id": "BOK-3", "member_id": ben})).await);
}

#[test]
fn check_passes_and_ignores_another_programs_agent_configs() {
    let library = Sandbox::unmigrated("library-mcp");
    library.write("agent-config/other.yml", "include: [not_ours]");
    assert_mentions(&library.run(&["check"]).stdout(), &["librarian (", "member (", "passes the design check"]);
}

#[tokio::test]
async fn an_application_without_prompts_or_resources_advertises_none() {
    let library = Sandbox::demo("library-mcp");
    let server = library.serve();
    let mut ada = server.client(&library.key(ADA));
    for method in ["prompts/list", "resources/list", "resources/templates/list"] {
        assert_eq!(ada.rpc(method, json!({})).await["error"]["code"], -32601, "{method}");
    }
    ada.protocol = "2026-07-28";
    assert_eq!(ada.rpc("server/discover", json!({})).await["result"]["capabilities"], json!({"tools": {}}));
}
