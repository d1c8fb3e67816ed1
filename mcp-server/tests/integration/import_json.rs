//! Reading JSON exports, and folders and zips of pages.

use std::io::{Cursor, Write};

use crate::import::{acme, assert_has, counts, get, import};
use crate::support::*;

const ZENDESK_API: &str = include_str!("../fixtures/zendesk-api.json");
const ZENDESK_LINES: &str = include_str!("../fixtures/zendesk-export.json");
const GH: &str = include_str!("../fixtures/github-gh.json");
const GITHUB_REST: &str = include_str!("../fixtures/github-rest.json");

pub fn zipped(files: &[(&str, String)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn zendesk_keeps_ids_people_and_who_may_see_each_text() {
    let helpdesk = acme();
    assert_eq!(counts(&import(&helpdesk, ZENDESK_API, &[])), [1, 0, 0, 0, 0]);
    let expected = json!({ "status": "waiting", "priority": "medium", "tags": ["login"] });
    assert_has(&get(&helpdesk, "360044100123")["ticket"], expected);

    assert_mentions(&import(&helpdesk, ZENDESK_LINES, &[])["warnings"].to_string(), &["NUL replaced"]);
    let found = get(&helpdesk, "51");
    assert_has(&found["ticket"], json!({ "status": "resolved", "priority": "high", "customer_name": "Customer Four" }));
    assert_eq!(column(&found["history"], "author"), ["Agent One", "Agent One"]);
    assert_eq!(column(&found["history"], "public"), ["false", "true"]);

    import(
        &helpdesk,
        r#"{"ticket": {"id": 7, "subject": "Fraud?", "description": "Secret", "is_public": false}}"#,
        &[],
    );
    let found = get(&helpdesk, "7");
    assert!(!found["ticket"].to_string().contains("Secret"), "{found}");
    assert_has(&found["history"][0], json!({ "summary": "Secret", "public": false }));
}

#[test]
fn github_skips_pull_requests_and_keeps_repositories_apart() {
    let helpdesk = acme();
    assert_eq!(counts(&import(&helpdesk, GITHUB_REST, &[])), [1, 0, 0, 1, 0]);
    import(&helpdesk, GH, &[]);
    let found = get(&helpdesk, "12");
    let expected = json!({ "status": "closed", "subject": "Promise<string> is shown as Promise", "tags": ["bug"] });
    assert_has(&found["ticket"], expected);
    assert_eq!(column(&found["history"], "author"), ["user-b"]);
    let utf16: Vec<u8> = format!("\u{feff}{GH}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for same in [utf16, format!("[{GH}, []]").into(), format!("[]{{\"items\": {GH}}}").into()] {
        assert_eq!(counts(&import(&helpdesk, same, &[])), [0, 0, 1, 0, 0]);
    }

    let issue =
        |name| json!({ "number": 12, "title": name, "url": format!("https://github.com/acme/{name}/issues/12") });
    assert_eq!(counts(&import(&helpdesk, json!([issue("web"), issue("app")]).to_string(), &[])), [2, 0, 0, 0, 0]);
    assert_eq!(counts(&import(&helpdesk, issue("app").to_string(), &[])), [0, 0, 1, 0, 0]);
    assert_eq!(get(&helpdesk, "github.acme.app:12")["ticket"]["subject"], "app");

    // Without a repository, the second issue 1 is refused rather than taken for a copy.
    let issues = json!([
        { "number": 1, "title": "A", "createdAt": "2025-01-01T00:00:00Z" },
        { "number": 1, "title": "B", "createdAt": "2025-01-02T00:00:00Z" },
        { "number": 1, "title": "C", "repo": "https://github.com/acme/web" },
    ]);
    assert_eq!(counts(&import(&helpdesk, issues.to_string(), &["--source", "more"])), [2, 0, 0, 0, 1]);
}

#[test]
fn freshdesk_numbers_html_and_conversations_are_read() {
    let helpdesk = acme();
    let tickets = json!([
        { "id": 1, "subject": "Late", "status": 3, "priority": 4, "description": "<div>Tom &amp; <b>Jo</b></div>",
          "conversations": [
            { "id": 1, "body_text": "Reply", "private": false },
            { "id": 2, "body_text": "Note", "private": true },
            { "id": 3, "body_text": "Unmarked" }] },
        { "id": 2, "subject": "Custom", "status": 9 },
    ]);
    assert_mentions(&import(&helpdesk, tickets.to_string(), &[])["warnings"].to_string(), &["guessed open"]);
    let found = get(&helpdesk, "1");
    assert_has(&found["ticket"], json!({ "status": "waiting", "priority": "urgent", "description": "Tom & Jo" }));
    assert_eq!(column(&found["history"], "public"), ["true", "false", "false"]);
    assert_eq!(get(&helpdesk, "2")["ticket"]["custom_fields"]["Original status"], "9");
}

#[test]
fn a_bad_record_costs_only_itself() {
    let helpdesk = acme();
    let lines = [
        r#"{"id": 1, "subject": "cut sho"#.to_owned(),
        r#"{"id": 2, "subject": "fine"}"#.to_owned(),
        r#"{"id": 3, "subject": "late", "created_at": "soon"}"#.to_owned(),
        format!(r#"{{"id": 4, "subject": "deep", "x": {}{}}}"#, "[".repeat(100), "]".repeat(100)),
        format!(r#"{{"id": 5, "subject": "{}"}}"#, "x".repeat(9 << 20)),
        r#"{"id": 6, "subject": "fine"}"#.to_owned(),
    ];
    let report = import(&helpdesk, lines.join("\n"), &[]);
    assert_eq!(counts(&report), [2, 0, 0, 0, 4]);
    assert_eq!(column(&report["errors"], "line"), ["1", "3", "4", "5"]);
    assert_mentions(&report.to_string(), &["cut short", "created_at", "64 levels", "8 MiB", "no ticket text"]);
    assert_eq!(counts(&import(&helpdesk, r#"{"tickets": [{"id": 8, "subject": "a"},"#, &[])), [1, 0, 0, 0, 1]);
    assert_eq!(counts(&import(&helpdesk, format!("// A remark\n{GH}"), &[])), [1, 0, 0, 0, 1]);
}

#[test]
fn a_zip_or_a_folder_joins_its_files_and_takes_the_newer_copy() {
    let helpdesk = acme();
    let page = |subject, updated_at| {
        let ticket = json!({ "id": 5, "subject": subject, "requester_id": 1, "group_id": 1, "updated_at": updated_at });
        json!({ "tickets": [ticket] }).to_string()
    };
    let files = [
        ("1.json", page("New", "2025-02-01T00:00:00Z")),
        ("2.json", page("Old", "2025-01-01T00:00:00Z")),
        ("more.csv", "id,subject,created_at\n9,Bad,soon\n".to_owned()),
        ("comments/5.json", json!({ "comments": [{ "id": 1, "author_id": 2, "body": "Hi" }] }).to_string()),
        ("people/users.json", json!({ "users": [{ "id": 1, "name": "Sam" }, { "id": 2, "name": "Sam" }] }).to_string()),
        ("people/groups.json", json!([{ "id": 1, "name": "Billing" }]).to_string()),
        ("__MACOSX/._1.json", "\0\u{5}".to_owned()),
    ];
    let report = import(&helpdesk, zipped(&files), &[]);
    assert_eq!(counts(&report), [1, 0, 0, 1, 1]);
    assert_has(&report["errors"][0], json!({ "file": "more.csv", "line": 2 }));
    let found = get(&helpdesk, "5");
    assert_has(&found["ticket"], json!({ "subject": "New", "customer_name": "Sam", "team": "Billing" }));
    assert_has(&found["history"][0], json!({ "author": "Sam", "event_type": "support_note", "public": false }));

    let folder = tempfile::tempdir().unwrap();
    for (name, text) in &files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let again = helpdesk.run(&["import", folder.path().to_str().unwrap(), "--tenant", "acme"]);
    assert_mentions(&again.out, &["0 created, 0 updated, 1 unchanged, 1 skipped, 1 refused"]);
}

#[test]
fn a_zip_that_claims_to_be_huge_is_refused_unread() {
    let helpdesk = acme();
    let mut zip = zipped(&[("1.json", "[]".to_owned())]);
    let unpacked_size = zip.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap() + 24;
    zip[unpacked_size..][..4].copy_from_slice(&(1u32 << 30).to_le_bytes());
    helpdesk.write("pages.zip", zip);
    assert_mentions(&helpdesk.run(&["import", "pages.zip", "--tenant", "acme"]).failure(), &["200 times"]);
}
