//! Only our own roles reach our objects. `pg_monitor` stands in for a host's role, such as Supabase's `anon`.

use super::*;

/// As Supabase sets a project up.
const OPEN_DEFAULTS: &str = "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO pg_monitor;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON FUNCTIONS TO pg_monitor;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO pg_monitor;
    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;";

/// Asks PostgreSQL, and not the lists that `migrate` keeps.
async fn within_reach(place: &Helpdesk) -> Vec<String> {
    let ask = "SELECT ARRAY(
        SELECT proname::text FROM pg_proc
        WHERE pronamespace = 'public'::regnamespace AND has_function_privilege('pg_monitor', oid, 'EXECUTE')
        UNION SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND CASE
            WHEN relkind = 'S' THEN has_sequence_privilege('pg_monitor', oid, 'USAGE, SELECT, UPDATE')
            WHEN relkind IN ('r', 'p', 'v', 'm') THEN has_table_privilege('pg_monitor', oid, 'DELETE, TRUNCATE, TRIGGER')
                OR has_any_column_privilege('pg_monitor', oid, 'SELECT, INSERT, UPDATE, REFERENCES') END
        ORDER BY 1)";
    place.stored(ask).await
}

#[tokio::test]
async fn default_privileges_open_nothing_in_a_new_database_or_an_upgraded_one() {
    // This also makes the runtime role.
    let _demo = Helpdesk::demo();
    for earlier in ["", include_str!("../../fixtures/releases/0.1.0.sql")] {
        let helpdesk = Helpdesk::unmigrated();
        as_owner(&helpdesk, &format!("{OPEN_DEFAULTS} CREATE FUNCTION theirs() RETURNS integer RETURN 1; {earlier}"))
            .await;
        assert_eq!(within_reach(&helpdesk).await.contains(&"find_key".into()), !earlier.is_empty());
        assert_mentions(&helpdesk.run(&["migrate"]).err, &["pg_monitor has lost its privileges", "allow_role"]);
        assert_eq!(within_reach(&helpdesk).await, ["theirs"]);
        start(&helpdesk, &tickets_db::SCHEMA).await.unwrap();
    }
}

#[tokio::test]
async fn any_application_is_closed_even_if_a_migration_fails_or_no_role_serves() {
    let library = "CREATE TABLE books (LIKE entity_columns INCLUDING ALL, copy serial); CALL secure_table('books');
        CREATE FUNCTION fine() RETURNS integer SECURITY DEFINER RETURN 1";
    let place = Helpdesk::unmigrated();
    as_owner(&place, OPEN_DEFAULTS).await;
    migrate(&place, &application(&[library, "SELECT 1 / 0"])).await.unwrap_err();
    assert_eq!(within_reach(&place).await, [""; 0]);
    let with_view = application(&[library, "CREATE VIEW copies AS SELECT copy FROM books"]);
    Owner::connect(&place.owner_url).await.unwrap().migrate(&with_view, None).await.unwrap();
    assert_eq!(within_reach(&place).await, [""; 0]);
}

#[tokio::test]
async fn a_later_grant_stops_the_start_until_it_is_revoked_or_its_role_is_allowed() {
    let (place, schema) = (Helpdesk::unmigrated(), application(&[]));
    migrate(&place, &schema).await.unwrap();
    for (grant, complaint) in [
        ("EXECUTE ON FUNCTION list_tenants TO PUBLIC", "PUBLIC, on `ROUTINE list_tenants()`"),
        ("SELECT (email) ON users TO pg_monitor", "pg_monitor, on `users`"),
        (
            "SELECT ON users TO pg_monitor WITH GRANT OPTION; SET ROLE pg_monitor; GRANT SELECT ON users TO PUBLIC",
            "PUBLIC, on `users`",
        ),
    ] {
        as_owner(&place, &format!("GRANT {grant}")).await;
        assert_mentions(
            &start(&place, &schema).await.err().unwrap().to_string(),
            &[complaint, "migrate", "allow_role"],
        );
        migrate(&place, &schema).await.unwrap();
        assert_eq!(within_reach(&place).await, [""; 0]);
        start(&place, &schema).await.unwrap();
    }
    as_owner(&place, "CALL allow_role('pg_monitor', 'Reports.'); GRANT SELECT ON users TO pg_monitor").await;
    migrate(&place, &schema).await.unwrap();
    assert_eq!(within_reach(&place).await, ["users"]);
    start(&place, &schema).await.unwrap();
}
