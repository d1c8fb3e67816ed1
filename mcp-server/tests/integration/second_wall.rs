//! What PostgreSQL enforces even if a tool forgets.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection, PgConnection, query};
use tickets_db::{Database, Scope};

use crate::support::*;

#[tokio::test]
async fn every_table_forces_row_security_and_looks_empty_outside_a_tenant() {
    let helpdesk = Helpdesk::demo();
    let public = "FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relname NOT IN ('_sqlx_migrations', '_gate_migrations', '_gate_relations')";
    let open = format!(
        "SELECT ARRAY(SELECT relname::text {public} AND relkind = 'r' AND NOT (relrowsecurity AND relforcerowsecurity))"
    );
    assert_eq!(helpdesk.stored::<Vec<String>>(&open).await, [""; 0]);
    assert_eq!(
        helpdesk.stored::<i64>(&format!("SELECT count(*) {public} AND relowner = 'gate_test'::regrole")).await,
        0
    );

    let mut runtime = PgConnection::connect(&helpdesk.runtime_url).await.unwrap();
    let tables: Vec<String> =
        helpdesk.stored(&format!("SELECT ARRAY(SELECT relname::text {public} AND relkind IN ('r', 'v'))")).await;
    assert!(tables.contains(&"tickets".into()));
    for table in tables {
        match sqlx::query_scalar::<_, i64>(AssertSqlSafe(format!("SELECT count(*) FROM {table}")))
            .fetch_one(&mut runtime)
            .await
        {
            Ok(rows) => assert_eq!(rows, 0, "{table}"),
            Err(error) => assert_mentions(&error.to_string(), &["permission denied"]),
        }
    }
    assert_eq!(sqlx::query_scalar::<_, String>("SHOW statement_timeout").fetch_one(&mut runtime).await.unwrap(), "10s");
}

#[tokio::test]
async fn a_read_cannot_write_and_leaves_nothing_on_its_connection() {
    let helpdesk = Helpdesk::demo();
    let database = Database::connect(&helpdesk.runtime_url).await.unwrap();
    let demo = Scope::team(helpdesk.stored("SELECT id FROM tenants").await);
    let leftovers = "SELECT current_tenant(), current_setting('transaction_read_only')";
    let is_clean = async || {
        let (tenant, read_only): (Option<i64>, String) =
            database.outside_tenants(query(leftovers)).await.unwrap().remove(0);
        tenant.is_none() && read_only == "off"
    };

    for write in [
        "UPDATE tickets SET subject = 'changed' RETURNING id",
        "WITH changed AS (UPDATE tickets SET subject = 'changed' RETURNING id) SELECT id FROM changed",
    ] {
        assert!(database.read(demo).values::<i64>(query(write)).await.is_err(), "{write}");
    }
    let through_a_function = database.read(demo).values::<i64>(query("SELECT reserve_ticket_ids(1)")).await;
    assert_mentions(&through_a_function.unwrap_err().to_string(), &["read-only transaction"]);
    assert!(database.read(demo).value::<i64>(query("SELECT count(*) FROM tickets")).await.unwrap() > 0);
    assert!(is_clean().await);

    let cancelled = async { database.write(demo).await?.execute(query("SELECT pg_sleep(5)")).await };
    assert!(tokio::time::timeout(Duration::from_millis(200), cancelled).await.is_err());
    assert!(is_clean().await);
}

#[tokio::test]
async fn a_tenant_sees_nothing_of_another() {
    let helpdesk = Helpdesk::demo();
    helpdesk.run(&["tenant", "create", "other"]).stdout();
    let server = helpdesk.serve();
    let other = server.client(&helpdesk.key("--agent support --tenant other"));
    assert_eq!(other.call("count_tickets", json!({"group_by": "tag"})).await["total"], 0);
    assert_eq!(other.call("search_tickets", json!({"query": "refund"})).await["count"], 0);
    assert_eq!(other.call("search_ticket_events", json!({"event_type": "refund_update"})).await["count"], 0);
    assert_mentions(&other.error("get_ticket", json!({"ticket_id": "TKT-1004"})).await, &["No ticket"]);
}

#[tokio::test]
async fn a_customer_sees_only_the_public_parts_of_their_own_tickets() {
    let helpdesk = Helpdesk::demo();
    let own_ticket = "
        INSERT INTO organizations (id, name) VALUES (901, 'zzmarker company');
        INSERT INTO teams (id, name) VALUES (901, 'zzmarker team');
        INSERT INTO tags (id, name) VALUES (901, 'zzmarker');
        INSERT INTO users (id, name, email, role) VALUES (901, 'Own', 'own@example.com', 'customer'), (902, 'zzmarker', NULL, 'staff');
        INSERT INTO tickets (id, subject, customer_id, assignee_id, team_id, organization_id, custom_fields, source, external_id)
            VALUES (5001, 'Kettle leaks', 901, 902, 901, 901, '{\"zzmarker\": \"zzmarker\"}', 'zzmarker', 'K-1');
        INSERT INTO ticket_tags (ticket_id, tag_id) VALUES (5001, 901);
        INSERT INTO ticket_events (ticket_id, event_type, author_id, body, public) VALUES
            (5001, 'refund_update', 902, 'zzmarker gasket', false), (5001, 'support_note', 902, 'A new gasket is coming', true)";
    helpdesk.arrange(own_ticket).await;
    let server = helpdesk.serve();
    let customer = server.client(&helpdesk.key("--agent support --role customer --user own@example.com"));
    let staff = server.client(&helpdesk.key("--agent support"));

    let mut calls =
        vec![("get_ticket", json!({"ticket_id": "TKT-5001"})), ("search_tickets", json!({"query": "gasket"}))];
    calls.push(("search_ticket_events", json!({"event_type": "refund_update"})));
    calls.extend(["assigned_to", "team", "organization", "tag"].map(|by| ("count_tickets", json!({"group_by": by}))));
    for (tool, arguments) in calls {
        assert!(staff.call(tool, arguments.clone()).await.to_string().contains("zzmarker"), "{tool} {arguments}");
        let seen = customer.call(tool, arguments).await.to_string();
        assert!(!seen.contains("zzmarker") && !seen.contains("TKT-1"), "{seen}");
    }
    for (client, words, total) in
        [(&staff, "zzmarker", 1), (&customer, "zzmarker", 0), (&customer, "gasket", 1), (&customer, "refund", 0)]
    {
        assert_eq!(client.call("count_tickets", json!({"query": words})).await["total"], total, "{words}");
    }
    assert_eq!(customer.call("get_ticket", json!({"ticket_id": 5001})).await["history_count"], 1);
    for (tool, field, hidden, missing) in [
        ("get_ticket", "ticket_id", "TKT-1004", "TKT-9999"),
        ("search_tickets", "tag", "zzmarker", "zzabsent"),
        ("search_tickets", "assigned_to", "zzmarker", "zzabsent"),
    ] {
        let for_hidden = customer.error(tool, json!({field: hidden})).await;
        assert_eq!(for_hidden.replace(hidden, missing), customer.error(tool, json!({field: missing})).await);
    }
}

#[tokio::test]
async fn serve_refuses_a_role_that_row_security_would_not_hold() {
    let helpdesk = Helpdesk::demo();
    let refusal = |url: &str| {
        Finished::of(helpdesk.command(&["serve", "--bind", "127.0.0.1:0"]).env("DATABASE_URL", url)).failure()
    };
    assert_mentions(&refusal(&helpdesk.owner_url), &["superuser", "DATABASE_OWNER_URL", "tickets-mcp migrate"]);

    let role = format!("bypass_{:08x}", rand::random::<u32>());
    helpdesk.arrange(&format!("CREATE ROLE {role} LOGIN BYPASSRLS PASSWORD 'only-for-tests'")).await;
    let error = refusal(&helpdesk.runtime_url.replace("gate_test", &role));
    helpdesk.arrange(&format!("DROP ROLE {role}")).await;
    assert_mentions(&error, &["bypasses row security"]);

    helpdesk.arrange("INSERT INTO _sqlx_migrations VALUES (9999, 'from the future', now(), true, '', 0)").await;
    assert_mentions(&refusal(&helpdesk.runtime_url), &["newer than this binary"]);
    assert_mentions(&Helpdesk::unmigrated().run(&["serve"]).failure(), &["tickets-mcp migrate"]);
}

#[tokio::test]
async fn a_schema_with_a_gap_is_refused() {
    let helpdesk = Helpdesk::demo();
    let count = || helpdesk.run(&["call", "--agent", "support", "count_tickets"]);
    helpdesk
        .arrange("CREATE TABLE things (LIKE entity_columns INCLUDING ALL); GRANT SELECT ON things TO gate_test")
        .await;
    assert_mentions(&count().failure(), &["`things`", "secure_table"]);
    helpdesk.arrange("CALL secure_table('things')").await;
    assert_mentions(&count().failure(), &["`things`", "audit_table"]);
    helpdesk.arrange("CALL audit_table('things', 'thing', 'THG')").await;
    helpdesk.arrange("ALTER TABLE things NO FORCE ROW LEVEL SECURITY").await;
    assert_mentions(&count().failure(), &["`things`", "secure_table"]);
    helpdesk.arrange("ALTER TABLE things FORCE ROW LEVEL SECURITY").await;
    assert_mentions(&count().stdout(), &["total"]);

    helpdesk.arrange("DELETE FROM _sqlx_migrations WHERE version = 2").await;
    assert_mentions(&count().failure(), &["older than this binary"]);
}

#[tokio::test]
async fn a_database_error_is_logged_and_not_shown() {
    let helpdesk = Helpdesk::demo();
    let server = helpdesk.serve();
    let client = server.client(&helpdesk.key("--agent support"));
    helpdesk.arrange("ALTER TABLE ticket_events RENAME TO moved").await;
    let error = client.error("get_ticket", json!({"ticket_id": "TKT-1004"})).await;
    assert!(!error.contains("ticket_events") && error.contains("log"), "{error}");
    assert_mentions(&server.log(), &["42P01", "ticket_events"]);
}
