//! The server does not start on a schema that would let a tenant or a change slip through.

use super::*;

const BOOKS: &str = "CREATE TABLE books (LIKE entity_columns INCLUDING ALL, title text);
    CALL secure_table('books'); CALL audit_table('books', 'book', 'BK')";

async fn refusal(place: &Helpdesk, schema: &Schema) -> String {
    format!("{:#}", start(place, schema).await.err().expect("it started"))
}

#[tokio::test]
async fn every_reachable_relation_is_secured_and_audited_or_excused() {
    // What a migration does, what is said of it, and a migration that mends it.
    let gaps = [
        ("CREATE VIEW titles AS TABLE books", "`titles` is a view", "ALTER VIEW titles SET (security_invoker)"),
        ("CREATE TABLE genres (name text)", "`genres` has no tenant_id", "CALL exempt_relation('genres', 'Shared.')"),
        (
            "CREATE TABLE likes (tenant_id bigint, book_id bigint); CALL secure_table('likes')",
            "`likes` has no audit",
            "CALL audit_table('likes', 'book', 'BK', belongs_to => 'book_id')",
        ),
        ("DROP TRIGGER audit_deleted ON likes", "`likes` has no audit", "CALL skip_audit('likes', 'Harmless.')"),
        (
            "ALTER TABLE books DISABLE TRIGGER audit_inserted",
            "`books` has no audit",
            "ALTER TABLE books ENABLE TRIGGER audit_inserted",
        ),
        ("CREATE MATERIALIZED VIEW kept AS TABLE books", "`kept` is a materialized", "CALL limit_access('kept', '{}')"),
        (
            "CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
             CREATE FOREIGN TABLE far (line text) SERVER files OPTIONS (filename 'unread')",
            "`far` is a materialized view or a foreign table",
            "DROP FOREIGN TABLE far",
        ),
        (
            "CREATE TABLE visits (LIKE entity_columns INCLUDING ALL) PARTITION BY LIST (tenant_id);
             CREATE TABLE all_visits PARTITION OF visits DEFAULT; CALL limit_access('all_visits', '{SELECT}');
             CALL secure_table('visits'); CALL audit_table('visits', 'visit', 'VIS')",
            "`all_visits` has no row security",
            "CALL limit_access('all_visits', '{}')",
        ),
        ("CREATE POLICY anyone ON books USING (true)", "`books` has a policy", "DROP POLICY anyone ON books"),
    ];
    let (place, mut scripts) = (Helpdesk::unmigrated(), vec![BOOKS]);
    for (gap, complaint, mend) in gaps {
        scripts.push(gap);
        migrate(&place, &application(&scripts)).await.unwrap();
        assert_mentions(&refusal(&place, &application(&scripts)).await, &[complaint, "exempt_relation"]);
        scripts.push(mend);
        migrate(&place, &application(&scripts)).await.unwrap();
        start(&place, &application(&scripts)).await.unwrap();
    }
    as_owner(&place, "GRANT TRUNCATE ON books TO gate_test").await;
    assert_mentions(&refusal(&place, &application(&scripts)).await, &["`books` can be emptied"]);
}

#[tokio::test]
async fn any_privilege_on_a_foreign_table_counts_but_not_on_an_extensions() {
    let (place, schema) = (Helpdesk::unmigrated(), application(&[]));
    migrate(&place, &schema).await.unwrap();
    let foreign = "CREATE EXTENSION pg_stat_statements; CREATE SCHEMA hr; GRANT USAGE ON SCHEMA hr TO PUBLIC;
                   CREATE TABLE hr.pay (amount integer)";
    as_owner(&place, foreign).await;
    for (privilege, role) in [("SELECT (amount)", "gate_test"), ("DELETE", "gate_test"), ("INSERT", "PUBLIC")] {
        start(&place, &schema).await.unwrap();
        as_owner(&place, &format!("GRANT {privilege} ON hr.pay TO {role}")).await;
        assert_mentions(&refusal(&place, &schema).await, &["`hr.pay`", "revoke"]);
        as_owner(&place, &format!("REVOKE ALL ON hr.pay FROM {role}")).await;
    }
}

#[tokio::test]
async fn an_edited_migration_stops_the_start() {
    let place = Helpdesk::unmigrated();
    migrate(&place, &application(&[BOOKS])).await.unwrap();
    let edited = application(&["CREATE TABLE books (LIKE entity_columns INCLUDING ALL, title text, author text)"]);
    let advice = ["was edited", "migration 1 (library)", "new migration"];
    assert_mentions(&refusal(&place, &edited).await, &advice);
    assert_mentions(&migrate(&place, &edited).await.unwrap_err().to_string(), &advice);

    as_owner(&place, "UPDATE _gate_migrations SET checksum = '' WHERE version = 3").await;
    assert_mentions(&refusal(&place, &application(&[BOOKS])).await, &["the gate's migration 3"]);
}
