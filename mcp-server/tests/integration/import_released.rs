//! Files that release 0.1.0 imported, and that are now recognised or read differently.

use sqlx::{AssertSqlSafe, Executor};

use crate::import::{assert_has, counts, get, warnings};
use crate::support::*;

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/imports/released");
const RELEASE: &str = include_str!("../fixtures/releases/0.1.0.sql");
/// What that release added to its dump when it imported each of the files, with its mapping if it has one.
const STORED: &str = include_str!("../fixtures/imports/released/stored.sql");

/// Each file, and the rows of it that the release refused.
#[rustfmt::skip]
const IMPORTED: &[(&str, u64)] = &[
    ("gitlab.csv", 0), ("linear.csv", 1), ("servicenow.csv", 0), ("redmine.csv", 0), ("french.csv", 0), ("jira.csv", 1),
    ("lookalike.csv", 0), ("without-ids.csv", 0), ("github.json", 0), ("github-with-url.json", 0), ("folder", 0),
];

async fn upgraded() -> Helpdesk {
    let helpdesk = Helpdesk::unmigrated();
    helpdesk.as_owner().await.execute(AssertSqlSafe(format!("{RELEASE}\n{STORED}"))).await.unwrap();
    helpdesk.run(&["migrate"]).stdout();
    helpdesk
}

fn import(helpdesk: &Helpdesk, file: &str, is_mapped: bool, flags: &[&str]) -> Value {
    let (path, mapping) = (format!("{FILES}/{file}"), format!("{FILES}/{}.yaml", file.trim_end_matches(".csv")));
    let mapping =
        if is_mapped && std::fs::exists(&mapping).unwrap() { vec!["--mapping", &mapping] } else { Vec::new() };
    let output = helpdesk.run(&[&["import", &path, "--tenant", "acme", "--json"], &mapping[..], flags].concat());
    serde_json::from_str(&output.stdout()).unwrap()
}

#[tokio::test]
async fn nothing_doubles_and_what_was_misread_is_corrected_unless_it_was_edited() {
    // The mapping is dropped once the format is built in, before or after an import that still has it.
    for is_mapped in [true, false] {
        let helpdesk = upgraded().await;
        helpdesk.arrange_in("acme", "UPDATE tickets SET status = 'waiting' WHERE external_id = '42'").await;
        let fields = "SELECT jsonb_object_agg(t.id, custom_fields) FROM tickets t JOIN tenants n ON n.id = tenant_id WHERE slug = 'acme'";
        let fields_before: Value = helpdesk.stored(fields).await;
        for (file, refused) in IMPORTED {
            assert_eq!(import(&helpdesk, file, is_mapped, &["--dry-run"])["created"], *refused, "{file}");
            let report = import(&helpdesk, file, is_mapped, &[]);
            assert_eq!(report["created"], *refused, "{file}");
            if *file == "gitlab.csv" {
                assert_eq!(report["source"], "jira");
                assert_mentions(&warnings(&report), &["\"status\" of \"42\"", "before as the source jira"]);
            }
            assert_eq!(counts(&import(&helpdesk, file, is_mapped, &[]))[..2], [0, 0], "{file}");
            assert_eq!(import(&helpdesk, file, !is_mapped, &[])["created"], 0, "{file}");
        }

        let parts = "SELECT ARRAY[(SELECT count(*) FROM tickets WHERE tenant_id = n.id),
                (SELECT count(*) FROM ticket_events WHERE tenant_id = n.id AND event_type NOT LIKE '%_change'),
                (SELECT count(*) FROM ticket_links WHERE tenant_id = n.id), (SELECT count(*) FROM time_entries WHERE tenant_id = n.id)]
            FROM tenants n WHERE slug = 'acme'";
        assert_eq!(helpdesk.stored::<Vec<i64>>(parts).await, [17, 5, 6, 2]);
        let fields_now: Value = helpdesk.stored(fields).await;
        for (id, before) in fields_before.as_object().unwrap() {
            assert_has(&fields_now[id], before.clone());
        }

        for (id, expected) in [
            (
                "jira:41",
                json!({ "status": "closed", "created_at": "2024-05-21T10:00:00Z", "updated_at": "2024-05-23T08:00:00Z" }),
            ),
            ("jira:42", json!({ "status": "waiting", "created_at": "2024-06-17T09:30:00Z", "resolved_at": null })),
            ("OPS-1", json!({ "resolved_at": "2025-04-17T09:00:00Z", "story_points": 2 })),
            ("INC0000101", json!({ "status": "closed", "created_at": "2025-03-17T06:04:00Z" })),
            ("9108", json!({ "status": "open", "customer_name": "Ed Example" })),
            ("ACC-5", json!({ "status": "resolved", "created_at": "2025-02-17T15:10:00Z" })),
            ("FAC-9", json!({ "status": "resolved", "story_points": 3 })),
            ("701", json!({ "status": "closed", "created_at": "2025-01-20T00:00:00Z" })),
            ("801", json!({ "customer_name": "Flo Example" })),
        ] {
            assert_has(&get(&helpdesk, id)["ticket"], expected);
        }
        let history = &get(&helpdesk, "FAC-9")["history"];
        let first = history.as_array().unwrap().iter().find(|event| event["summary"] == "Ask @Kim Example");
        assert_eq!(first.unwrap()["author"], "Kim Example");
    }
}

#[tokio::test]
async fn another_helpdesk_with_the_same_ids_is_not_taken_for_the_old_one() {
    let helpdesk = upgraded().await;
    let other =
        "Issue ID,Title,Description,Assignee,Labels,State,Created At (UTC)\n41,Other,,,,Open,2025-01-20 09:00\n";
    assert_has(&crate::import::import(&helpdesk, other, &[]), json!({ "source": "gitlab", "created": 1 }));
    assert_eq!(get(&helpdesk, "jira:41")["ticket"]["subject"], "Badge printer jams");
}

#[test]
fn a_mapping_that_named_no_id_can_be_dropped() {
    let helpdesk = crate::import::acme();
    // Under this mapping the file is read, and stored, as the release read it with only the subject named.
    helpdesk.write("mapping.yaml", "columns: {Resumo: subject, Chave da item: custom, Criado: custom}");
    let file = "Resumo,Chave da item,Criado\nOi,A-1,2025-01-20\nOi,A-2,2025-01-21\n";
    crate::import::import(&helpdesk, file, &["--mapping", "mapping.yaml", "--source", "csv"]);
    assert_eq!(crate::import::import(&helpdesk, file.replace("A-", "B-"), &["--dry-run"])["created"], 2);
    assert_eq!(counts(&crate::import::import(&helpdesk, file, &[])), [0, 2, 0, 0, 0]);
    assert_eq!(get(&helpdesk, "csv:A-2")["ticket"]["created_at"], "2025-01-21T00:00:00Z");
}
