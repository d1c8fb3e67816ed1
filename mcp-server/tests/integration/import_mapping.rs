//! `import --mapping`.

use crate::import::{JIRA, acme, assert_has, call, counts, get, import, run};
use crate::support::*;

const GERMAN: &str = include_str!("../fixtures/german.csv");
const MAPPING: &str = include_str!("../fixtures/german.yaml");
const FLAG: &[&str] = &["--mapping", "mapping.yaml"];

#[test]
fn a_mapping_loads_any_csv() {
    let helpdesk = acme();
    helpdesk.write("mapping.yaml", MAPPING);
    let report = import(&helpdesk, GERMAN, FLAG);
    assert_eq!(counts(&report), [2, 0, 0, 0, 0]);
    assert!(!report["warnings"].to_string().contains("guessed"), "{report}");
    let found = get(&helpdesk, "7");
    let expected = json!({
        "subject": "Paket fehlt", "status": "waiting", "priority": "urgent", "assigned_to": null,
        "created_at": "2025-03-03T09:15:00Z", "due_at": "2025-04-01T00:00:00Z",
        "custom_fields": { "Filiale": "Köln", "Original status": "Rückfrage", "Original priority": "1" },
    });
    assert_has(&found["ticket"], expected);
    assert_eq!(column(&found["history"], "summary"), ["Lager fragen", "Wir suchen es"]);
    assert_eq!(column(&found["history"], "public"), ["false", "true"]);

    helpdesk.write("mapping.yaml", format!("\u{feff}{}", MAPPING.replace('\n', "\r\n")));
    let saved = format!("sep=;\nAlle Anfragen;;\n\n{}", GERMAN.replace("Betreff", " BETREFF").replace(',', ";"));
    let saved = saved.replace("März", "Ma\u{308}rz");
    assert_eq!(counts(&import(&helpdesk, saved, FLAG)), [0, 0, 2, 0, 0]);

    let manual = include_str!("../../../docs/guides/importing.md");
    assert!(manual.contains(MAPPING), "the manual's example is the one tested here");
}

#[test]
fn a_mapping_extends_a_known_format() {
    let helpdesk = acme();
    let columns = "columns: {Custom field (Region): team, Labels: ignore, Priority: custom}";
    helpdesk.write("mapping.yaml", format!("{columns}\nvalues: {{status: {{waiting for qa: waiting}}}}"));
    let report = import(&helpdesk, JIRA, FLAG);
    assert_has(&report, json!({ "source": "jira", "created": 2 }));
    assert!(!report["warnings"].to_string().contains("guessed"), "{report}");
    let ticket = &get(&helpdesk, "HELP-7")["ticket"];
    assert_has(ticket, json!({ "team": "EU", "status": "waiting", "priority": "medium" }));
    assert_eq!(ticket["custom_fields"]["Priority"], "Highest");
    assert!(!ticket.to_string().contains("billing"), "{ticket}");
}

#[test]
fn a_wrong_mapping_is_explained_and_writes_nothing() {
    let helpdesk = acme();
    for (mapping, expected) in [
        ("", &["mapping.yaml", "empty"][..]),
        ("colums: {Betreff: subject}", &["colums", "columns"]),
        ("values: {staus: {}}", &["staus", "status"]),
        ("columns: {Betreff: subjet}", &["\"subjet\"", "subject, description"]),
        ("columns: {subject: Betreff}", &["header: field"]),
        ("columns: {Betreff: subject, Nummer: id}", &["lacks: \"Nummer\"", "\"Nr\""]),
        ("columns: {Betreff: subject, Nr: subject}", &["both subject"]),
        ("columns: {Zustand: status}", &["subject or the external_id"]),
        ("values: {status: {offen: opn}}", &["values.status", "\"opn\"", "in_progress"]),
        ("months: {Mai: 13}", &["\"Mai\"", "1 to 12"]),
        ("date_format: DD.MM.YYYY", &["date_format", "strftime"]),
        (&"#".repeat(2 << 20), &["1 MiB"]),
    ] {
        helpdesk.write("mapping.yaml", mapping);
        assert_mentions(&run(&helpdesk, GERMAN, FLAG).failure(), expected);
    }
    assert_eq!(call(&helpdesk, "count_tickets", json!({}))["total"], 0);
}

#[test]
fn an_unknown_file_gets_a_mapping_that_works_after_the_marked_edit() {
    let helpdesk = acme();
    #[rustfmt::skip]
    let headers = [
        "ID", "Betreff", "a: b # c", "say \"x\" \\n", "two\nlines", "null", "12", "<<", "#", "*", "", "件名", "Kosten $",
        "Kosten %", "Notiz", "Notiz", "\x1b[2J\u{202e}\u{85}x", &"\x07".repeat(900),
    ];
    let mut writer = csv::WriterBuilder::new().delimiter(b';').from_writer(b"Alle Anfragen, Juni\n".to_vec());
    writer.write_record(headers).unwrap();
    writer.write_record((0..headers.len()).map(|index| format!("v{index}"))).unwrap();
    let file = writer.into_inner().unwrap();

    let error = run(&helpdesk, &file, &[]).failure();
    assert_mentions(&error, &["Line 2 has: \"ID\", \"Betreff\"", "--mapping"]);
    assert!(!error.contains(['\x1b', '\x07', '\u{202e}']));
    let offered = &error[error.find("# EDIT").unwrap()..];
    helpdesk.write("mapping.yaml", offered);
    assert_eq!(counts(&import(&helpdesk, &file, &[FLAG, &["--dry-run"]].concat())), [1, 0, 0, 0, 0]);

    let edited = offered.replace("\"Betreff\": custom", "\"Betreff\": subject").replace("%\": custom", "%\": team");
    helpdesk.write("mapping.yaml", edited);
    import(&helpdesk, &file, FLAG);
    let ticket = &get(&helpdesk, "v0")["ticket"];
    assert_has(ticket, json!({ "subject": "v1", "team": "v13" }));
    assert_has(&ticket["custom_fields"], json!({ "Kosten $": "v12", "two\nlines": "v4", "Notiz": ["v14", "v15"] }));
}
