//! Reading export files.

use crate::support::*;

pub const JIRA: &str = include_str!("../fixtures/jira.csv");
const JIRA_IN_SPANISH: &str = include_str!("../fixtures/jira-es.csv");
pub const PLAIN: &str = include_str!("../fixtures/plain.csv");

/// A helpdesk with an empty tenant, `acme`.
pub fn acme() -> Helpdesk {
    let helpdesk = Helpdesk::demo();
    helpdesk.run(&["tenant", "create", "acme"]).stdout();
    helpdesk
}

pub fn run(helpdesk: &Helpdesk, file: impl AsRef<[u8]>, flags: &[&str]) -> Finished {
    helpdesk.write("export.csv", file);
    helpdesk.run(&[&["import", "export.csv", "--tenant", "acme"], flags].concat())
}

/// The report, which the exit status must agree with.
#[track_caller]
pub fn import(helpdesk: &Helpdesk, file: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    let Finished { success, out, err } = run(helpdesk, file, &[flags, &["--json"]].concat());
    let report: Value = serde_json::from_str(&out).unwrap_or_else(|_| panic!("no report: {err}"));
    assert_eq!(success, report["errors"] == json!([]), "{report}");
    report
}

/// Created, updated, unchanged, skipped and refused.
pub fn counts(report: &Value) -> [u64; 5] {
    ["created", "updated", "unchanged", "skipped", "error_count"].map(|name| report[name].as_u64().unwrap())
}

pub fn call(helpdesk: &Helpdesk, tool: &str, arguments: Value) -> Value {
    let output = helpdesk.run(&["call", "--all-tools", "--tenant", "acme", tool, &arguments.to_string()]);
    serde_json::from_str(&output.stdout()).unwrap()
}

pub fn get(helpdesk: &Helpdesk, id: &str) -> Value {
    call(helpdesk, "get_ticket", json!({ "ticket_id": id }))
}

/// The report's warnings, one a line.
pub fn warnings(report: &Value) -> String {
    column(&report["warnings"], "message").join("\n")
}

#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[name], value, "{name} of {actual}");
    }
}

#[test]
fn a_jira_export_keeps_ids_people_times_tags_and_comments() {
    let helpdesk = acme();
    let report = import(&helpdesk, JIRA, &[]);
    assert_eq!(counts(&report), [2, 0, 0, 0, 0]);
    assert_mentions(&report["warnings"].to_string(), &["guessed in_progress", "Waiting for QA"]);

    let found = get(&helpdesk, "HELP-7");
    let expected = json!({
        "id": "TKT-1001", "status": "in_progress", "priority": "urgent", "tags": ["billing", "tax"],
        "customer_name": "Customer One", "assigned_to": "Agent One",
        "created_at": "2025-08-20T09:38:00Z", "updated_at": "2025-08-21T12:05:00Z",
        "description": "Charged 21%, expected 9%.\nSee \"order 5510\".",
    });
    assert_has(&found["ticket"], expected);
    assert_has(&found["ticket"]["custom_fields"], json!({ "Region": "EU", "Original status": "Waiting for QA" }));
    let history = &found["history"];
    assert_eq!(column(history, "summary"), ["Checked the rate; it is wrong; fixing", "Any news?"]);
    assert_eq!(column(history, "author"), ["Agent One", "Customer One"]);
    assert_eq!(column(history, "event_type"), ["support_note", "customer_message"]);
    assert_eq!(column(history, "occurred_at"), ["2025-08-20T10:00:00Z", "2025-08-21T00:05:00Z"]);
    assert_eq!(column(history, "public"), ["false", "false"]);
    assert_has(&get(&helpdesk, "HELP-8")["ticket"], json!({ "status": "resolved", "assigned_to": null }));
    for query in ["VAT fixing", "5510", "HELP-7"] {
        let found = call(&helpdesk, "search_tickets", json!({ "query": query }));
        assert_eq!(column(&found["tickets"], "external_id"), ["HELP-7"], "{query}");
    }
}

#[test]
fn a_spanish_export_loads_from_stdin_in_the_given_zone() {
    let helpdesk = acme();
    let file = std::fs::File::open(helpdesk.write("es.csv", JIRA_IN_SPANISH)).unwrap();
    let mut command = helpdesk.command(&["import", "-", "--tenant", "acme", "--timezone", "Europe/Madrid"]);
    assert_mentions(&Finished::of(command.stdin(file)).stdout(), &["Jira CSV", "Europe/Madrid", "1 created"]);
    let found = get(&helpdesk, "SOP-2");
    assert_has(&found["ticket"], json!({ "status": "resolved", "created_at": "2026-01-14T08:10:00Z" }));
    assert_eq!(column(&found["history"], "summary"), ["Reiniciada"]);
}

#[test]
fn a_file_as_people_save_it_equals_the_clean_one() {
    let helpdesk = acme();
    import(&helpdesk, PLAIN, &[]);
    let expected = json!({
        "customer_name": "Zoë Müller", "team": "Shipping", "organization": "Example Ltd", "tags": ["late", "shipping"],
        "created_at": "2025-02-03T09:00:00Z", "custom_fields": { "Plan": "Pro" },
    });
    assert_has(&get(&helpdesk, "12")["ticket"], expected);

    let separated_by = |separator| {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        for row in csv::ReaderBuilder::new().has_headers(false).from_reader(PLAIN.as_bytes()).records() {
            writer.write_record(&row.unwrap()).unwrap();
        }
        writer.into_inner().unwrap()
    };
    let dated = |first, second| PLAIN.replace("2025-02-03", first).replace("2025-01-28", second).into_bytes();
    let variants: Vec<Vec<u8>> = vec![
        format!("\u{feff}{PLAIN}").into(),
        format!("\u{feff}{PLAIN}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        PLAIN.replace('\n', "\r\n").into(),
        PLAIN.replace('\n', "\r").into(),
        PLAIN.trim_end().into(),
        separated_by(b';'),
        separated_by(b'\t'),
        PLAIN.replace("id,subject", "ID, Subject ").replace("customer_email", "Customer Email").into(),
        format!("Summary\nExported today,by me\n\n{}", PLAIN.replace("\n13,", "\n\n,,,\n13.0,")).into(),
        format!("```\n{PLAIN}```\n").into(),
        dated("03/02/2025", "28/01/2025"),
        dated("2/3/25", "1/28/25"),
        "status,id\nopen,12\nIn Progress,13\nresolved,14\n".into(),
    ];
    for variant in variants {
        assert_eq!(counts(&import(&helpdesk, &variant, &[])), [0, 0, 3, 0, 0], "{}", variant.escape_ascii());
    }

    let legacy = encoding_rs::WINDOWS_1252.encode(PLAIN).0;
    assert_mentions(&run(&helpdesk, &legacy, &[]).failure(), &["line 2", "--encoding"]);
    assert_eq!(counts(&import(&helpdesk, &legacy, &["--encoding", "windows-1252"])), [0, 0, 3, 0, 0]);
}

#[test]
fn dates_that_could_mean_two_things_stop_the_import() {
    let helpdesk = acme();
    let ambiguous = "id,created_at\n1,03/02/2025\n";
    assert_mentions(&run(&helpdesk, ambiguous, &[]).failure(), &["03/02/2025", "line 2", "--date-order"]);
    let mixed = "id,created_at\n1,28/01/2025\n2,01/28/2025\n";
    assert_mentions(&run(&helpdesk, mixed, &[]).failure(), &["line 2", "line 3", "--date-order"]);
    assert_eq!(counts(&import(&helpdesk, ambiguous, &["--date-order", "mdy"])), [1, 0, 0, 0, 0]);
    assert_eq!(get(&helpdesk, "1")["ticket"]["created_at"], "2025-03-02T00:00:00Z");
}

#[test]
fn bad_rows_are_named_and_the_rest_load() {
    let helpdesk = acme();
    let rows = [
        "id,subject,created_at,customer_email",
        "1,\"Two\r\nlines\",2025-01-01,",
        "",
        "2,Bad date,31/Feb/25,",
        "1.03006E+13,Rounded id,,",
        ",No id,,",
        "5,Bad address,,nobody",
        "6,An unquoted, comma,,x",
        "1,Same id,,",
        &format!("7,{},,", "x".repeat(2 << 20)),
        &format!("8,NUL \0{},,", "é".repeat(600)),
        "9,\"Never closed,,",
        "10,Swallowed,,",
    ];
    let report = import(&helpdesk, rows.join("\r\n"), &[]);
    assert_eq!(counts(&report), [2, 0, 0, 0, 8]);
    let errors = &report["errors"];
    assert_eq!(column(errors, "line"), ["5", "6", "7", "8", "9", "10", "11", "13"]);
    let columns = ["created_at", "id", "id", "customer_email", "null", "id", "subject", "subject"];
    assert_eq!(column(errors, "column"), columns);
    let causes = ["not a date", "spreadsheet", "empty", "e-mail", "5 cells", "line 2", "2 MiB", "never closed"];
    for (cause, expected) in column(errors, "cause").iter().zip(causes) {
        assert_mentions(cause, &[expected]);
    }
    assert_mentions(&report["warnings"].to_string(), &["NUL replaced", "cut to 500"]);
    let kept = format!("NUL \u{fffd}{}", "é".repeat(600));
    assert_eq!(get(&helpdesk, "8")["ticket"]["custom_fields"]["Original subject"], kept);
}

#[test]
fn a_file_that_cannot_be_read_writes_nothing() {
    let helpdesk = acme();
    assert_mentions(&run(&helpdesk, "", &[]).failure(), &["empty"]);
    assert_mentions(&run(&helpdesk, "Betreff,Zustand\nHallo,offen\n", &[]).failure(), &["\"Betreff\"", "subject"]);
    let runaway = format!("id,subject\n1,Fine\n2,\"{}", "x".repeat(9 << 20));
    assert_mentions(&run(&helpdesk, runaway, &[]).failure(), &["line 3", "8 MiB"]);
    assert_eq!(call(&helpdesk, "count_tickets", json!({}))["total"], 0);
}

#[test]
fn ticket_text_cannot_steer_the_terminal() {
    let file = "id,status,created_at,\x1b[2Jheader\n1,\x1b]0;title\x07,,\n2,open,\x1b[31m\u{202e},\n";
    let Finished { out, err, .. } = run(&acme(), file, &["--dry-run"]);
    assert_mentions(&out, &[r"\u{1b}[2Jheader", r"\u{1b}]0;title"]);
    assert_mentions(&err, &[r"\u{1b}[31m"]);
    assert!(!(out + &err).contains(['\x1b', '\x07', '\u{202e}']));
}

#[tokio::test]
async fn a_dry_run_counts_and_writes_nothing() {
    let helpdesk = acme();
    let rows = "SELECT (SELECT count(*) FROM tickets) + (SELECT count(*) FROM users) + (SELECT count(*) FROM tags)
                     + (SELECT count(*) FROM imported_tickets) + (SELECT sum(last_ticket_id)::bigint FROM tenants)";
    let before: i64 = helpdesk.stored(rows).await;
    assert_mentions(&run(&helpdesk, JIRA, &["--dry-run"]).stdout(), &["\"Summary\" -> subject", "2 created"]);
    assert_eq!(helpdesk.stored::<i64>(rows).await, before);
}

#[tokio::test]
async fn namesakes_stay_different_people() {
    let helpdesk = acme();
    import(&helpdesk, PLAIN, &[]);
    let file = "Issue key,Reporter,Reporter Id\nA-1,Sam Lee,1:a\nA-2,Sam Lee,1:b\nA-3,Sam Lee,\nA-4,Sam Lee,1:a\n";
    import(&helpdesk, file, &[]);
    let tickets_each = "SELECT array_agg(tickets ORDER BY first) FROM (
        SELECT count(*) AS tickets, min(t.id) AS first FROM tickets t JOIN users u ON u.id = t.customer_id
        WHERE u.name = 'Sam Lee' GROUP BY u.id) people";
    assert_eq!(helpdesk.stored::<Vec<i64>>(tickets_each).await, [1, 1, 2, 1, 1]);
}

#[test]
fn a_customer_sees_only_comments_marked_public() {
    let helpdesk = acme();
    import(&helpdesk, "id,customer_email,comment,public_comment,Margin\n1,zoe@example.com,MARKER,Hello,MARKER\n", &[]);
    let grant = "call --all-tools --tenant acme --role customer --user zoe@example.com get_ticket";
    let seen = helpdesk.run(&grant.split(' ').chain([r#"{"ticket_id": "1"}"#]).collect::<Vec<_>>()).stdout();
    assert!(seen.contains("Hello") && !seen.contains("MARKER"), "{seen}");
}
