//! `doctor` finds every fault in one run, names its fix, and changes nothing.

use std::net::TcpListener;

use crate::embedded::Install;
use crate::support::*;

const EVERY_ROW: &str = "SELECT md5(string_agg(query_to_xml(format('SELECT t::text FROM %I t ORDER BY 1', tablename), true, false, '')::text, '' ORDER BY tablename))
                         FROM pg_tables WHERE schemaname = 'public'";

/// A port of ours that hangs up on everyone.
fn rude_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    port
}

fn faults(helpdesk: &Helpdesk) -> String {
    let found = helpdesk.run(&["doctor"]);
    assert!(!found.success, "{}", found.out);
    let all = found.out + &found.err;
    assert!(!all.contains("hunter2") && !all.contains("only-for-tests"), "{all}");
    all
}

#[test]
fn a_sound_set_up_passes() {
    let report = Helpdesk::demo().run(&["doctor"]).stdout();
    assert_mentions(
        &report,
        &["ok       database: PostgreSQL", "direct", "ok       agent configs: admin", "No fault found."],
    );
}

#[test]
fn a_file_of_authorities_must_hold_one() {
    let helpdesk = Helpdesk::demo().with("SSL_CERT_FILE", "authorities.pem");
    assert_mentions(&faults(&helpdesk), &["FAULT    certificates", "PEM"]);
    for text in ["hunter2", "-----BEGIN CERTIFICATE-----\nMIIB"] {
        helpdesk.write("authorities.pem", text);
        assert_mentions(&faults(&helpdesk), &["FAULT    certificates", "PEM"]);
    }
    helpdesk.write("authorities.pem", include_str!("../../../testing/fixtures/authority.pem"));
    assert_mentions(&helpdesk.run(&["doctor"]).stdout(), &["ok       certificates"]);
}

#[test]
fn a_name_that_postgres_rewrites_is_no_sign_of_a_pooler() {
    assert_mentions(&Helpdesk::demo().with("PGAPPNAME", "café").run(&["doctor"]).stdout(), &[", direct"]);
}

#[tokio::test]
async fn it_goes_on_after_each_fault_and_writes_nothing() {
    let port = rude_port();
    let helpdesk = Helpdesk::demo()
        .with("TICKETS_SMTP_URL", &format!("smtp://me:hunter2@127.0.0.1:{port}"))
        .with("TICKETS_EMBEDDING_URL", &format!("http://127.0.0.1:{port}/v1?key=hunter2"))
        .with("TICKETS_OAUTH_CONFIG", "oauth.yml");
    let rule = "{when: {groups: support}, tenant: demo, role: staff, agent: support}";
    helpdesk.write(
        "oauth.yml",
        format!("issuer: http://127.0.0.1:{port}\nresource: https://help.example.com/mcp\nrules: [{rule}]"),
    );
    let secret = helpdesk.write("token", "hunter2");
    let sources = format!(
        "INSERT INTO sources (name, kind, url, project, secret_path, account, fields, statuses, assigns_by_email, has_public_tags)
         SELECT name, 'gitea', 'http://127.0.0.1:{port}', 'a/b', '{}' || suffix, 'me', '{{}}', '{{}}', false, false
         FROM (VALUES ('down', ''), ('keyless', '-gone')) given (name, suffix)",
        secret.display()
    );
    helpdesk.arrange(&sources).await;
    let before: String = helpdesk.stored(EVERY_ROW).await;
    assert_mentions(
        &faults(&helpdesk),
        &[
            "FAULT    OAuth: cannot read the issuer's keys",
            "FAULT    mail:",
            "password in TICKETS_SMTP_URL",
            "FAULT    source down in demo",
            "Check that this machine reaches",
            "FAULT    source keyless in demo",
            "Put a working secret in",
            "FAULT    semantic search: the embedding model",
            "run `tickets-mcp migrate` with TICKETS_EMBEDDING_URL",
            "faults found: 6",
        ],
    );
    assert_eq!(helpdesk.stored::<String>(EVERY_ROW).await, before);
}

#[test]
fn each_wrong_database_gets_its_own_fix() {
    let mut helpdesk = Helpdesk::demo();
    helpdesk.write("agent-config/mine.yml", "include: [get_tiket]");
    let (runtime, owner) = (helpdesk.runtime_url.clone(), helpdesk.owner_url.clone());
    for (url, fix) in [
        (
            format!("{runtime}&dbname=missing").replacen('&', if runtime.contains('?') { "&" } else { "?" }, 1),
            "CREATE DATABASE",
        ),
        (runtime.replace("gate_test:only-for-tests", "nobody_here:hunter2"), "role, password and sslmode"),
        (format!("postgres://me:hunter2@127.0.0.1:{}/tickets?sslmode=disable", rude_port()), "host, port"),
        ("postgres://me:hunter2#@127.0.0.1/tickets".into(), "percent-encode"),
        (owner, "row security"),
    ] {
        helpdesk.runtime_url = url;
        assert_mentions(&faults(&helpdesk), &["FAULT    database:", fix, "FAULT    agent configs:", "get_tiket"]);
    }
    let unmigrated = Helpdesk::unmigrated();
    assert_mentions(&faults(&unmigrated), &["tickets-mcp migrate"]);
}

#[test]
fn the_embedded_database_is_neither_created_nor_started() {
    let install = Install::at("data");
    assert_mentions(&install.run("doctor"), &["not created yet"]);
    assert!(!install.scratch.path().join("data").exists());
    install.run("tenant list");
    assert_mentions(&install.run("doctor"), &["ok       database: PostgreSQL"]);
    install.run("db stop");
    assert_mentions(&install.run("doctor"), &["is stopped"]);
    assert_mentions(&install.run("db stop"), &["not running"]);
}
