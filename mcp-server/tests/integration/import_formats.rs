//! Jira's JSON and XML, and workbooks.

use crate::import::{acme, assert_has, call, counts, get, import, run, warnings};
use crate::import_json::zipped;
use crate::support::*;

const JIRA_JSON: &str = include_str!("../fixtures/imports/jira-search.json");
const JIRA_XML: &str = include_str!("../fixtures/imports/jira-search.xml");
const FRESHDESK_XLS: &str = include_str!("../fixtures/imports/freshdesk.xls");

#[test]
fn jira_gives_the_same_ticket_in_every_format_and_none_doubles_another() {
    let csv = "Issue key,Comment,Log Work,Outward issue link (Blocks)\n\
               SUP-1,17/Mar/25 10:00 AM;5f:b;Looking.,;17/Mar/25 10:30 AM;5f:b;600,SUP-2\n";
    for (format, file) in [("Jira JSON", JIRA_JSON), ("Jira XML", JIRA_XML)] {
        let helpdesk = acme();
        assert_has(&import(&helpdesk, file, &[]), json!({ "format": format, "source": "jira", "created": 2 }));
        let found = get(&helpdesk, "SUP-1");
        let expected = json!({
            "subject": "Cannot print labels", "description": "Since Monday & still.", "status": "resolved", "type": "bug",
            "priority": "urgent", "tags": ["printing"], "customer_name": "Ann Example", "assigned_to": null,
            "created_at": "2025-03-17T08:00:00Z", "resolved_at": "2025-03-18T10:00:00Z", "due_at": "2025-03-20T00:00:00Z",
            "story_points": 3, "original_estimate_minutes": 120,
        });
        assert_has(&found["ticket"], expected);
        assert_has(&found["ticket"]["custom_fields"], json!({ "Region": "EU", "Project key": "SUP" }));
        assert_has(&found["history"][0], json!({ "author": "Bo Example", "summary": "Looking.", "public": false }));
        assert_eq!(get(&helpdesk, "SUP-2")["ticket"]["description"], "For @Ann Example.");
        assert_eq!(column(&call(&helpdesk, "sprint_list", json!({}))["sprints"], "name"), ["Maple"]);

        let single = serde_json::from_str::<Value>(JIRA_JSON).unwrap()["issues"][0].to_string();
        for other in [JIRA_JSON, JIRA_XML, csv, &single] {
            assert_has(&import(&helpdesk, other, &[]), json!({ "created": 0, "error_count": 0 }));
        }
        let ticket = &call(&helpdesk, "ticket_get", json!({ "ticket_id": "SUP-1" }))["ticket"];
        assert_has(ticket, json!({ "comment_count": 1, "time_spent_minutes": 10 }));
        assert_eq!(column(&ticket["links"], "link_type"), ["blocks"]);
    }
}

#[test]
fn xml_that_is_broken_foreign_or_past_a_limit_says_so() {
    let helpdesk = acme();
    let item = |inside: &str| format!("<rss><item><key>A-1</key>{inside}</item></rss>");
    for (file, cause) in [
        (JIRA_XML.replace("</channel>\n</rss>", ""), "cut short"),
        (JIRA_XML.replace("</summary>", "</title>"), "line 10 is not valid XML"),
        (item(&"<a>".repeat(100)), "64 levels"),
        (item(&"<a/>".repeat(100_001)), "100000 tags"),
        (item(&"x".repeat(9 << 20)), "8 MiB"),
        ("<rss><item><title>News</title></item></rss>".to_owned(), "neither Jira's XML export"),
        ("<html><table><tr><td>Key</td></tr></table></html>".to_owned(), "XML or HTML"),
    ] {
        assert_mentions(&run(&helpdesk, file, &[]).failure(), &[cause]);
    }
    assert_mentions(&run(&helpdesk, b"\xd0\xcf\x11\xe0\xa1\xb1", &[]).failure(), &["save it as .xlsx"]);
    assert_eq!(call(&helpdesk, "count_tickets", json!({}))["total"], 0);

    let report = import(&helpdesk, JIRA_XML.replace("Mon, 17 Mar 2025 12:00:00 +0100", "soon"), &[]);
    assert_has(&report["errors"][0], json!({ "line": 36, "column": "fields.created" }));
    let defined = format!("<!DOCTYPE rss [<!ENTITY word \"expanded\">]>{}", item("<summary>&word;</summary>"));
    import(&helpdesk, defined, &[]);
    assert_eq!(get(&helpdesk, "A-1")["ticket"]["subject"], "&word;");
}

#[test]
fn an_xml_workbook_is_read_as_its_csv() {
    let helpdesk = acme();
    let report = import(&helpdesk, FRESHDESK_XLS, &[]);
    assert_has(&report, json!({ "source": "freshdesk", "created": 1 }));
    assert_has(&report["errors"][0], json!({ "line": 5, "column": "Created time" }));
    let expected = json!({ "subject": "Tom & Zoë wait", "status": "closed", "created_at": "2025-02-03T09:00:00Z" });
    assert_has(&get(&helpdesk, "880")["ticket"], expected);
    let utf16 = format!("\u{feff}{}", FRESHDESK_XLS.replace("UTF-8", "UTF-16"));
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(counts(&import(&helpdesk, utf16, &[])), [0, 0, 1, 0, 1]);
}

/// Each sheet is a name and its cells, by place. A number is a number, and one after `@` has a date's format.
fn xlsx(sheets: &[(&str, &[(&str, &str)])], shared: &str) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let cell = |(place, text): &(&str, &str)| {
        let cell = match (text.strip_prefix('@'), text.parse::<f64>()) {
            (Some(days), _) => format!(r#"<c r="{place}" s="1"><v>{days}</v></c>"#),
            (_, Ok(_)) => format!(r#"<c r="{place}"><v>{text}</v></c>"#),
            _ if text.is_empty() => format!(r#"<c r="{place}" t="s"><v>0</v></c>"#),
            _ => format!(r#"<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>"#),
        };
        format!(r#"<row r="{}">{cell}</row>"#, place.trim_start_matches(char::is_alphabetic))
    };
    let relation = |id: &str, kind: &str, to: &str| {
        format!(r#"<Relationship Id="{id}" Type="{RELATIONS}/{kind}" Target="{to}"/>"#)
    };
    let (mut listed, mut relations, mut files) = (String::new(), String::new(), Vec::new());
    for (name, cells) in sheets {
        listed += &format!(r#"<sheet name="{name}" sheetId="1" r:id="{name}"/>"#);
        relations += &relation(name, "worksheet", &format!("worksheets/{name}.xml"));
        let rows: String = cells.iter().map(cell).collect();
        files.push((
            format!("xl/worksheets/{name}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ));
    }
    let mut files = Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), text.clone())));
    files.extend([
        (
            "_rels/.rels",
            format!("<Relationships>{}</Relationships>", relation("a", "officeDocument", "xl/workbook.xml")),
        ),
        ("xl/workbook.xml", format!(r#"<workbook xmlns:r="{RELATIONS}"><sheets>{listed}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{relations}</Relationships>")),
        (
            "xl/styles.xml",
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#.to_owned(),
        ),
        ("xl/sharedStrings.xml", format!("<sst><si><t>{shared}</t></si></sst>")),
    ]);
    zipped(&files)
}

#[test]
fn a_workbook_has_real_dates_row_numbers_and_several_sheets() {
    let helpdesk = acme();
    #[rustfmt::skip]
    let tickets = [
        ("A1", "All tickets"), ("A3", "Id"), ("B3", "Subject"), ("C3", "Created at"), ("D3", "Requester id"), ("E3", "Seen"),
        ("A4", "360044100123"), ("B4", ""), ("C4", "@45691.375"), ("D4", "1"), ("E4", "@45692"), ("G4", "Aside"),
        ("A5", "1234567890123456789"), ("B5", "Rounded"),
        ("A1048576", "3"), ("XFD1048576", "Stray"),
    ];
    let users = [("A1", "id"), ("B1", "name"), ("A2", "1"), ("B2", "Sam")];
    let workbook = xlsx(
        &[("Chart", &[("A1", "Total"), ("B1", "2")]), ("Empty", &[]), ("Tickets", &tickets), ("Users", &users)],
        "Two\nlines",
    );
    let report = import(&helpdesk, &workbook, &[]);
    assert_eq!(counts(&report), [1, 0, 0, 0, 2]);
    assert_eq!(column(&report["errors"], "line"), ["5", "1048576"]);
    assert_mentions(&report["errors"].to_string(), &["\"Tickets\"", "rounded by a spreadsheet", "stray"]);
    assert_mentions(&warnings(&report), &["left out \"Chart\""]);
    let ticket = &get(&helpdesk, "360044100123")["ticket"];
    assert_has(
        ticket,
        json!({ "subject": "Two\nlines", "created_at": "2025-02-03T09:00:00Z", "customer_name": "Sam" }),
    );
    assert_has(&ticket["custom_fields"], json!({ "Seen": "2025-02-04", "Column 7": "Aside" }));

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("all.xlsx"), workbook).unwrap();
    let again = helpdesk.run(&["import", folder.path().to_str().unwrap(), "--tenant", "acme"]);
    assert_mentions(&again.out, &["0 created, 0 updated, 1 unchanged"]);
}

#[test]
fn a_workbook_that_repeats_a_long_text_past_the_limit_is_refused() {
    let places = Vec::from_iter((1..=70).map(|row| format!("A{row}")));
    let cells = Vec::from_iter(places.iter().map(|place| (place.as_str(), "")));
    let workbook = xlsx(&[("Tickets", &cells)], &"x".repeat(1 << 20));
    assert_mentions(&run(&acme(), workbook, &[]).failure(), &["over 64 MiB", "save it as CSV"]);
}
