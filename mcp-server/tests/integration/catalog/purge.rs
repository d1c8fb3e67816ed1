use super::*;

/// Creates each entity through an approval, with a marker in every text field that takes one, and purges it.
#[tokio::test]
async fn a_purge_leaves_none_of_a_records_text_in_any_table() {
    let helpdesk = demo_with_mail().with("TICKETS_TOOL_SURFACE_PROFILE", "full");
    let server = helpdesk.serve();
    let agent = server.client(&helpdesk.key("--all-tools --role admin"));
    let operator = server.client(&helpdesk.key("--all-tools --no-approval --role admin"));
    for entity in tickets_mcp::entities::all().iter().filter(|entity| entity.spec.append_only.is_none()) {
        let (name, marker) = (entity.spec.name, format!("zzmark{}q", entity.prefix.to_lowercase()));
        let (create, id_argument) = (format!("{name}_create"), format!("{name}_id"));
        let mut arguments = example(named(&create));
        let mut approval = None;
        let is_text = |rules: &Value| rules["type"] == "string" && rules["enum"].is_null() && rules["format"].is_null();
        // A team is a record of its own, which outlives the tickets that name it.
        for (field, _) in entity.shape().writable.iter().filter(|(field, rules)| is_text(rules) && *field != "team") {
            let mut marked = arguments.clone();
            (marked[field], marked["idempotency_key"]) = (json!(marker), json!(format!("{name} {field}")));
            let answer = agent.error(&create, marked.clone()).await;
            if answer.contains("APR-") {
                // Each earlier request is a rejected draft of the same record, which a purge cannot know.
                helpdesk
                    .arrange(&format!("DELETE FROM approvals WHERE 'APR-' || id = '{}'", approval.unwrap_or_default()))
                    .await;
                (arguments, approval) = (marked, Some(approval_id(&answer)));
            }
        }
        helpdesk.run(&["approvals", "approve", &approval.expect(name)]).stdout();
        let id = agent.call(&create, arguments).await[name]["id"].take();
        if name == "ticket" {
            operator.call("comment_create", json!({"ticket_id": id, "body": marker, "idempotency_key": "c"})).await;
            approval_id(&agent.error("comment_create", json!({"ticket_id": id, "body": marker})).await);
        }
        let holding = helpdesk.tables_holding(&marker).await;
        assert!(
            ["audit_logs", "approvals"].iter().all(|table| holding.contains(&table.to_string())),
            "{name}: {holding:?}"
        );
        operator.call(&format!("{name}_delete"), json!({id_argument: id, "purge": true})).await;
        assert_eq!(helpdesk.tables_holding(&marker).await, [""; 0], "{name}");
    }
}
