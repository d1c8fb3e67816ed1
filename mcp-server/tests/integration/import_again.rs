//! Importing into a tenant that has had an import.

use std::process::Stdio;
use std::time::Duration;

use crate::import::{JIRA, PLAIN, acme, assert_has, call, counts, get, import};
use crate::support::*;

fn newer_jira() -> String {
    JIRA.replace("21/Aug/25 12:05 PM", "25/Aug/25 9:00 AM")
        .replace("Waiting for QA", "Done")
        .replace("Highest", "Low")
        .replace("billing,tax", "billing,fixed")
        .replace("it is wrong; fixing", "corrected")
        .replace("21/Aug/25 12:05 AM;5f02:bb;Any news?", "25/Aug/25 9:00 AM;5f02:bb;Splendid")
}

#[test]
fn a_newer_export_updates_and_the_same_or_an_older_one_does_not() {
    let helpdesk = acme();
    import(&helpdesk, JIRA, &[]);
    let first = get(&helpdesk, "HELP-7");
    assert_eq!(counts(&import(&helpdesk, JIRA, &[])), [0, 0, 2, 0, 0]);
    assert_eq!(counts(&import(&helpdesk, "Issue key,Assignee\nHELP-7,Agent One\n", &[])), [0, 0, 1, 0, 0]);
    assert_eq!(get(&helpdesk, "HELP-7"), first);

    assert_eq!(counts(&import(&helpdesk, newer_jira(), &[])), [0, 1, 1, 0, 0]);
    let second = get(&helpdesk, "HELP-7");
    let expected = json!({ "status": "resolved", "tags": ["billing", "fixed"], "updated_at": "2025-08-25T09:00:00Z" });
    assert_has(&second["ticket"], expected);
    assert_eq!(column(&second["history"], "summary"), ["Checked the rate; corrected", "Any news?", "Splendid"]);
    assert_eq!(call(&helpdesk, "search_tickets", json!({ "query": "splendid" }))["count"], 1);

    assert_eq!(counts(&import(&helpdesk, JIRA, &[])), [0, 0, 1, 1, 0]);
    assert_eq!(get(&helpdesk, "HELP-7"), second);
}

#[tokio::test]
async fn work_done_here_is_never_undone() {
    let helpdesk = acme();
    import(&helpdesk, JIRA, &[]);
    let work = "UPDATE tickets SET priority = 'high', subject = 'Ours' WHERE external_id = 'HELP-7';
                DELETE FROM tickets WHERE external_id = 'HELP-8';
                DELETE FROM ticket_events WHERE body = 'Any news?';
                UPDATE ticket_events SET body = 'Redacted', version = 2 WHERE body LIKE 'Checked the rate%';
                DELETE FROM ticket_tags WHERE tag_id IN (SELECT id FROM tags WHERE name = 'billing')";
    helpdesk.arrange_in("acme", work).await;
    assert_eq!(counts(&import(&helpdesk, JIRA, &[])), [0, 0, 1, 1, 0]);

    let report = import(&helpdesk, newer_jira(), &[]);
    assert_eq!(counts(&report), [0, 1, 0, 1, 0]);
    assert_mentions(&column(&report["warnings"], "message").join("\n"), &["conflict: \"priority\"", "deleted here"]);
    let found = get(&helpdesk, "HELP-7");
    assert_has(
        &found["ticket"],
        json!({ "subject": "Ours", "priority": "high", "status": "resolved", "tags": ["fixed"] }),
    );
    let work = ["Subject changed", "Priority changed from urgent to high"];
    assert_eq!(column(&found["history"], "summary")[..4], [["Redacted", "Splendid"], work].concat());
    assert_eq!(found["history_count"], 5, "the last event is the removed tag");
}

#[test]
fn a_reopened_ticket_loses_its_resolution_time() {
    let helpdesk = acme();
    import(&helpdesk, "id,status,resolved_at\n1,resolved,2025-01-02\n", &[]);
    assert_eq!(get(&helpdesk, "1")["ticket"]["resolved_at"], "2025-01-02T00:00:00Z");
    import(&helpdesk, "id,status\n1,open\n", &[]);
    assert_has(&get(&helpdesk, "1")["ticket"], json!({ "status": "open", "resolved_at": null }));
}

#[test]
fn two_helpdesks_with_the_same_id_do_not_collide() {
    let helpdesk = acme();
    import(&helpdesk, PLAIN, &[]);
    let other = "id,subject,created_at\n12,Something else,2025-06-01\n";
    assert_mentions(&import(&helpdesk, other, &[])["errors"].to_string(), &["--source"]);
    assert_eq!(counts(&import(&helpdesk, other, &["--source", "other"])), [1, 0, 0, 0, 0]);
    assert_eq!(get(&helpdesk, "csv:12")["ticket"]["subject"], "Parcel is late");
    assert_eq!(get(&helpdesk, "other:12")["ticket"]["subject"], "Something else");
}

#[test]
fn rows_without_ids_are_neither_merged_nor_doubled() {
    let helpdesk = acme();
    let file = "subject,status\nReset my password,open\nReset my password,open\nLate parcel,open\n";
    assert_eq!(counts(&import(&helpdesk, file, &[])), [3, 0, 0, 0, 0]);
    assert_eq!(counts(&import(&helpdesk, file.replace("parcel,open", "parcel,closed"), &[])), [0, 1, 2, 0, 0]);
}

#[tokio::test]
async fn a_killed_import_is_finished_by_the_next() {
    const ROWS: u64 = 2000;
    let helpdesk = acme();
    let file: String = (0..ROWS).map(|id| format!("{id},Ticket {id},Comment {id}\n")).collect();
    let file = format!("id,subject,comment\n{file}");
    helpdesk.write("big.csv", &file);
    let mut first = helpdesk.command(&["import", "big.csv", "--tenant", "acme"]).stdout(Stdio::null()).spawn().unwrap();
    while !helpdesk.stored::<bool>("SELECT EXISTS (SELECT FROM imported_tickets)").await {
        assert!(first.try_wait().unwrap().is_none(), "the import ended without writing");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    first.kill().unwrap();
    first.wait().unwrap();

    let [created, _, unchanged, ..] = counts(&import(&helpdesk, &file, &[]));
    assert!(unchanged > 0 && created + unchanged == ROWS, "{created} created, {unchanged} unchanged");
    let comments: i64 = helpdesk.stored("SELECT count(*) FROM ticket_events WHERE external_id IS NOT NULL").await;
    assert_eq!(comments as u64, ROWS);
    assert_eq!(call(&helpdesk, "count_tickets", json!({ "query": "comment" }))["total"], ROWS);
}
