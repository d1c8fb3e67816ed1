//! What real exports hold that an import could misread.

use std::fs;

use tickets_mcp::import::vocabulary::guess_status;
use tickets_mcp::import::{DateOrder, dates};

use crate::import::{acme, assert_has, call, counts, get, import, run, warnings};
use crate::import_json::zipped;
use crate::support::*;

const FAULTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/imports/faults");
const MAPPED: &[&str] = &["--mapping", "mapping.yaml"];

#[test]
fn each_sample_of_a_fault_gives_the_right_values_and_loads_once() {
    let helpdesk = Helpdesk::demo();
    let expected: Value = serde_json::from_slice(&fs::read(format!("{FAULTS}/expected.json")).unwrap()).unwrap();
    for (number, (file, checks)) in expected.as_object().unwrap().iter().enumerate() {
        let (tenant, path) = (format!("t{number}"), format!("{FAULTS}/{file}"));
        helpdesk.run(&["tenant", "create", &tenant]).stdout();
        helpdesk.run(&["import", &path, "--tenant", &tenant]).stdout();
        assert_mentions(&helpdesk.run(&["import", &path, "--tenant", &tenant]).stdout(), &["\n0 created, 0 updated"]);
        for check in checks.as_array().unwrap() {
            let (tool, arguments) = (check["tool"].as_str().unwrap(), check["arguments"].to_string());
            let answer = helpdesk.run(&["call", "--all-tools", "--tenant", &tenant, tool, &arguments]).stdout();
            let pointer = format!("/{}", check["path"].as_str().unwrap().replace('.', "/"));
            let answer: Value = serde_json::from_str(&answer).unwrap();
            assert_eq!(answer.pointer(&pointer), Some(&check["right"]), "{file}: {check}");
        }
    }
}

#[test]
fn other_helpdesks_load_under_their_own_name_or_none() {
    let helpdesk = acme();
    let ours = json!({ "subject": "Hi", "created_at": "2025-01-20T09:00:00Z", "resolved_at": "2025-01-21T09:00:00Z" });
    for (id, (header, status, source)) in [
        ("Issue ID,Title,State,Created At (UTC),Closed At (UTC)", "Closed", "gitlab"),
        ("ID,Title,Status,Created,Canceled,Cycle Name", "Canceled", "linear"),
        ("number,short_description,incident_state,sys_created_on,closed_at", "Closed Skipped", "servicenow"),
        ("Number,Short description,State,Opened,Resolved", "7", "servicenow"),
        ("#,Subject,Status,Created,Closed,Tracker", "Rejected", "redmine"),
        ("Bug ID,Summary,Status,Opened,Last Resolved,Product,Component", "VERIFIED", "bugzilla"),
        ("ID,Title,State,Created Date,Closed Date,Work Item Type", "Removed", "azure-devops"),
        ("Task ID,Name,Section/Column,Created At,Completed At", "Doing", "asana"),
        ("Ticket#,Title,State,Created,Closed,Queue", "closed successful", "csv"),
        ("Ticket ID,Ticket name,Ticket status,Create date,Close date", "Closed", "csv"),
        ("Ticket Id,Subject,Status,Created Time,Ticket Closed Time,Ticket Owner", "Closed", "csv"),
        ("ID,Title,Status,Created,Resolved,Assignee,Labels", "Done", "csv"),
        ("Clé de ticket,Résumé,État,Création,Résolu", "Fermé", "jira"),
        ("Chave da item,Resumo,Status,Criado,Categoria do status alterada", "Concluído", "jira"),
        ("Vorgangsschlüssel,Zusammenfassung,Status,Erstellt,Erledigt", "Fertig", "jira"),
        ("Klucz zgłoszenia,Podsumowanie,Status,Utworzono,Rozwiązane", "Gotowe", "jira"),
        ("이슈 키,요약,상태,만듦,해결됨", "완료", "jira"),
    ]
    .into_iter()
    .enumerate()
    {
        let file = format!("{header}\nX{id},Hi,{status},2025-01-20 09:00,2025-01-21 09:00\n");
        let report = import(&helpdesk, file, &[]);
        assert_eq!((&report["source"], counts(&report)), (&json!(source), [1, 0, 0, 0, 0]), "{header}");
        assert_has(&get(&helpdesk, &format!("X{id}"))["ticket"], ours.clone());
    }
    assert_eq!(call(&helpdesk, "count_tickets", json!({ "unresolved": true }))["total"], 0);
}

#[test]
fn a_guessed_or_missing_column_is_reported() {
    let helpdesk = acme();
    let guessed = "id,subject,workflowState,Raised (GMT),Raised by,SLA status\n1,Hi,Done,2025-01-20,Al,Met\n";
    let told = ["\"workflowState\" for the status", "\"Raised (GMT)\" for the creation time", "no resolution time"];
    assert_mentions(&warnings(&import(&helpdesk, guessed, &[])), &told);
    assert_has(&get(&helpdesk, "1")["ticket"], json!({ "status": "resolved", "created_at": "2025-01-20T00:00:00Z" }));

    let unclear = "id,subject,Dev status,QA status,Opened,Completed\n2,Hi,Done,Open,3,No\n";
    let told =
        ["any of \"Dev status\", \"QA status\"", "found no status", "\"Opened\" holds no dates", "no creation time"];
    assert_mentions(&warnings(&import(&helpdesk, unclear, &[])), &told);
    let json = r#"{"id": 3, "subject": "Hi", "phase": "closed", "since": "2025-01-20"}"#;
    assert_mentions(&warnings(&import(&helpdesk, json, &[])), &["found no status", "found no creation time"]);

    let moved = "Issue key,Status,Status Category Changed\nA-1,Triaging,2025-01-20\n";
    import(&helpdesk, moved, &[]);
    assert_has(&get(&helpdesk, "A-1")["ticket"], json!({ "status": "open", "resolved_at": null }));
    assert_eq!(counts(&import(&helpdesk, "id,subject\n4,\nTotal,\n", &[])), [1, 0, 0, 0, 1]);
    assert_eq!(get(&helpdesk, "4")["ticket"]["subject"], "(no subject)");
}

#[test]
fn a_header_or_a_code_is_read_as_its_file_means_it() {
    let helpdesk = acme();
    let (ten, noon) = ("2025-01-20T10:00:00Z", "2025-01-20T12:00:00Z");
    for (id, (header, cells, expected)) in [
        ("id,subject,City,State,Complaint Status", "Austin,TX,Closed", json!({ "status": "closed" })),
        ("id,subject,Country,State", "Peru,Closed", json!({ "status": "closed" })),
        (
            "id,Título,Estado,Fecha de apertura,Fecha de cierre",
            "Cerrado,2025-01-20 05:00,2025-01-20 07:00",
            json!({ "subject": "Hi", "created_at": ten, "resolved_at": noon }),
        ),
        (
            "id,subject,status,Created (GMT),Closed (UTC+05:30),Closed by",
            "Done,2025-01-20 10:00,2025-01-20 17:30,Al",
            json!({ "created_at": ten, "resolved_at": noon }),
        ),
        (
            "#,Subject,Tracker,Status,Closed",
            "Bug,Feedback,2025-01-20",
            json!({ "status": "waiting", "resolved_at": null }),
        ),
        (
            "id,subject,status,Created Date,Created Time,Closed Date,Closed Time",
            "Done,20/01/2025,5:00,20/01/2025,7:00 AM",
            json!({ "created_at": ten, "resolved_at": noon }),
        ),
        ("id,subject,Date,Time", "2025-01-20,05:00:00", json!({ "created_at": ten })),
        ("id,subject,Created Date,Created Time", "2025-01-20,2025-01-20 05:00", json!({ "created_at": ten })),
        ("number,short_description,state,priority", "7,1", json!({ "status": "closed", "priority": "urgent" })),
        ("id,subject,status,priority,fr_due_by", "4,1,", json!({ "status": "resolved", "priority": "low" })),
        ("Issue key,Summary,Custom field（Story Points）", "3", json!({ "story_points": 3 })),
    ]
    .into_iter()
    .enumerate()
    {
        import(&helpdesk, format!("{header}\nX{id},Hi,{cells}\n"), &["--timezone", "America/New_York"]);
        assert_has(&get(&helpdesk, &format!("X{id}"))["ticket"], expected);
    }
    import(&helpdesk, r#"{"key": "Y-1", "fields": {"summary": "Hi", "assignee": "Unassigned"}}"#, &[]);
    assert_has(&get(&helpdesk, "Y-1")["ticket"], json!({ "assigned_to": null }));
    assert_eq!(get(&helpdesk, "X0")["ticket"]["custom_fields"]["State"], "TX");
}

#[test]
fn home_made_json_is_read_under_no_helpdesks_name() {
    let helpdesk = acme();
    let first =
        r#"{"id": "A-1", "summary": "Hi", "status": "Done", "created": "2025-01-20", "resolved": "2025-01-21"}"#;
    let second =
        r#"{"id": "A-2", "title": "Hi", "status": "Done", "createdAt": "2025-01-20", "closedAt": "2025-01-21"}"#;
    for (id, file) in [("json:A-1", first), ("json:A-2", second)] {
        assert_has(&import(&helpdesk, file, &[]), json!({ "format": "plain JSON", "source": "json", "created": 1 }));
        assert_eq!(counts(&import(&helpdesk, file, &[])), [0, 0, 1, 0, 0]);
        let times = json!({ "created_at": "2025-01-20T00:00:00Z", "resolved_at": "2025-01-21T00:00:00Z" });
        assert_has(&get(&helpdesk, id)["ticket"], times);
        assert_has(&get(&helpdesk, id)["ticket"], json!({ "subject": "Hi", "status": "resolved" }));
    }
    // Release 0.1.0 read only these keys of the two, and took them for Zendesk's and GitHub's.
    import(&helpdesk, r#"{"id": "B-1", "status": "Done"}"#, &[]);
    import(&helpdesk, r#"{"title": "Ho", "createdAt": "2025-01-20"}"#, &[]);
    for file in [first, second] {
        assert_eq!(counts(&import(&helpdesk, file.replace("A-", "B-").replace("Hi", "Ho"), &[])), [0, 1, 0, 0, 0]);
    }
    assert_eq!(get(&helpdesk, "zendesk:B-1")["ticket"]["subject"], "Ho");
}

#[tokio::test]
async fn a_stand_in_takes_the_account_id_that_its_own_ticket_now_gives() {
    let helpdesk = acme();
    import(&helpdesk, "Issue key,Reporter,Assignee\nA-1,Al,Bo\nA-2,Al,Bo\nA-3,Cy,\n", &[]);
    let with_ids = "Issue key,Reporter,Assignee,Reporter Id,Assignee Id\nA-1,Al,Bo,5f:a,5f:b\nA-2,Al,Bo,5f:z,5f:b\nA-4,Cy,,5f:c,\n";
    assert_eq!(counts(&import(&helpdesk, with_ids, &[])), [1, 1, 1, 0, 0]);
    let users = "SELECT array_agg(external_id ORDER BY external_id) FROM users WHERE source = 'jira'";
    assert_eq!(helpdesk.stored::<Vec<String>>(users).await, ["5f:a", "5f:b", "5f:c", "5f:z", "name:Cy"]);
}

#[tokio::test]
async fn an_unchanged_ticket_names_a_group_that_the_release_did_not_remember() {
    let helpdesk = acme();
    let page = |tickets: [(u32, u32); 3]| {
        let tickets = (1..).zip(tickets).map(|(id, (group, day))| {
            json!({ "id": id, "subject": "Hi", "group_id": group, "updated_at": format!("2025-01-{day}T09:00:00Z") })
        });
        json!({ "tickets": Vec::from_iter(tickets) }).to_string()
    };
    let groups = json!({ "groups": [{ "id": 1, "name": "Billing" }, { "id": 2, "name": "Depot" }, { "id": 3, "name": "Legal" }] });
    import(&helpdesk, zipped(&[("1.json", page([(1, 20), (2, 20), (3, 20)])), ("2.json", groups.to_string())]), &[]);
    let forget = "DELETE FROM imported_names WHERE tenant_id = current_tenant();
                  UPDATE tickets SET team_id = (SELECT id FROM teams WHERE name = 'Depot') WHERE (source, external_id) = ('zendesk', '3')";
    helpdesk.arrange_in("acme", forget).await;
    import(&helpdesk, page([(2, 21), (2, 20), (3, 20)]), &[]);
    assert_eq!(get(&helpdesk, "zendesk:1")["ticket"]["team"], "Depot");
    // The third was moved here, so its team says nothing of its group.
    let names = "SELECT array_agg(external_id || ' ' || name) FROM imported_names";
    assert_eq!(helpdesk.stored::<Vec<String>>(names).await, ["2 Depot"]);
}

#[test]
fn a_status_of_several_words_is_finished_only_if_it_says_so() {
    let finished = [
        "Closed - no reply",
        "Auto-resolved",
        "Resolved pending confirmation",
        "Done (verified)",
        "7 - Closed",
        "3 - Done",
        "Work Complete",
        "Chiuso",
        "Закрыт",
        "Clôturée",
        "Close",
    ];
    let unfinished = [
        "Not done",
        "Not resolved",
        "Dev done",
        "LISTO PARA QA",
        "pending auto close+",
        "To be closed",
        "Unresolved",
        "Cancel requested",
        "Work not done",
    ];
    for (texts, is_done) in [(&finished[..], true), (&unfinished[..], false)] {
        for text in texts {
            assert_eq!(guess_status(text, "", false).is_done(), is_done, "{text}");
        }
    }
    assert!(!guess_status("Verified", "In Progress", false).is_done());
}

#[test]
fn dates_are_read_as_programs_and_languages_print_them() {
    let calendar = dates::Calendar { order: DateOrder::Dmy, zone: chrono_tz::UTC };
    let read = |text| Some(calendar.time(dates::parse(text)?)?.format("%F %R").to_string());
    for text in [
        "Fri Mar 21 2025 17:40:00 GMT+0100 (Mitteleuropäische Normalzeit)",
        "Fri Mar 21 2025 11:40:00 GMT-0500 (hora estándar de Colombia, y un nombre muy largo)",
        "Fri Mar 21 16:40:00 UTC 2025",
        "21/mars/25 4:40 PM",
        "21/Mär/25 4:40 PM",
        "21.03.2025 16:40 Uhr",
        "21 marca 2025 16:40",
        "Fr, 21 Mär 2025 17:40:00 +0100",
        "ven., 21 mars 2025 17:40:00 +0100",
        "sex, 21 mar 2025 13:40:00 -0300",
        "21/Mär/25 4:40 nachm.",
        "21/mar/25 4:40 da tarde",
        "21 de março de 2025 às 16:40",
        "21/3월/25 4:40 오후",
        "2025. 3. 21. 오후 4:40",
        "2025年3月21日 午後4:40",
    ] {
        assert_eq!(read(text).as_deref(), Some("2025-03-21 16:40"), "{text}");
    }
    for (month, number) in
        [("août", 8), ("juil.", 7), ("set", 9), ("out", 10), ("Dez", 12), ("paź", 10), ("lis", 11), ("12월", 12)]
    {
        let date = calendar.local(dates::parse(&format!("05/{month}/25")).unwrap()).unwrap();
        assert_eq!(date.to_string(), format!("2025-{number:02}-05 00:00:00"));
    }
    for text in ["25년 3월 21일", "21/13월/25", "2025-03-21 16:40 (PST)"] {
        assert_eq!(read(text), None, "{text}");
    }
}

#[test]
fn a_mapping_reads_any_words_for_months_and_halves_of_the_day() {
    let helpdesk = acme();
    for (id, mapping, date) in [
        (1, "{months: {thg 1: 1, thg 12: 12}, am: SA, pm: CH}", "21/thg 12/25 4:40 CH"),
        (2, "{months: {12월: 12}}", "21/12월/25 4:40 오후"),
        (3, "{date_format: '%y年%m月%d日 %p %I時%M分'}", "25年12月21日 午後 4時40分"),
    ] {
        helpdesk.write("mapping.yaml", mapping);
        import(&helpdesk, format!("id,created_at\n{id},{date}\n"), MAPPED);
        assert_eq!(get(&helpdesk, &id.to_string())["ticket"]["created_at"], "2025-12-21T16:40:00Z", "{date}");
    }
}

#[test]
fn an_account_id_gets_the_name_that_any_column_or_file_gives_it() {
    let helpdesk = acme();
    let first = "Clé de ticket,Résumé,Description,Commentaire,Commentaire\n\
                 A-1,Hi,Voir [~accountid:5f:b] et [~accountid:5f:z],05/mai/25 9:00 AM;5f:a;Oui,05/mai/25 9:05 AM;5f:c;[~accountid:5f:a]\n";
    let second = "Résumé,Clé de ticket,Observateurs,Observateurs,ID des observateurs,ID des observateurs\nHo,A-2,Al,Bo,5f:a,5f:b\n";
    import(&helpdesk, zipped(&[("1.csv", first.to_owned()), ("2.csv", second.to_owned())]), &[]);
    let found = get(&helpdesk, "A-1");
    assert_eq!(found["ticket"]["description"], "Voir @Bo et [~accountid:5f:z]");
    assert_eq!(column(&found["history"], "author"), ["Al", "5f:c"]);
    assert_eq!(column(&found["history"], "summary"), ["Oui", "@Al"]);
    import(&helpdesk, "Issue key,Reporter,Reporter Id\nA-3,Cy,5f:c\n", &[]);
    assert_eq!(column(&get(&helpdesk, "A-1")["history"], "author"), ["Al", "Cy"]);
}

#[tokio::test]
async fn planning_fields_are_real_follow_the_source_and_stay_custom_fields() {
    let helpdesk = acme();
    let header =
        "Issue key,Project key,Project name,Sprint,Sprint,Custom field (Story Points),Remaining Estimate,Environment";
    let rows = "WEB-1,WEB,Shop,Larch,Maple,3.0,5.400,\"Safari 17, macOS 14\"\nWEB-2,WEB,Shop,maple,,0.5,1h 30m,\n";
    let file = format!("{header}\n{rows}");
    assert_eq!(counts(&import(&helpdesk, &file, &["--dry-run"])), [2, 0, 0, 0, 0]);
    assert_mentions(&warnings(&import(&helpdesk, &file, &[])), &["Original story_points"]);
    let ticket = &get(&helpdesk, "WEB-1")["ticket"];
    let environment = json!({ "browser": "Safari 17", "os": "macOS 14" });
    assert_has(ticket, json!({ "story_points": 3, "remaining_estimate_minutes": 90, "environment": environment }));
    assert_has(
        &ticket["custom_fields"],
        json!({ "Sprint": ["Larch", "Maple"], "Story Points": "3.0", "Project key": "WEB" }),
    );
    assert_has(
        &get(&helpdesk, "WEB-2")["ticket"],
        json!({ "sprint_id": ticket["sprint_id"], "remaining_estimate_minutes": 90 }),
    );

    import(&helpdesk, format!("{header}\nWEB-1,WEB,Renamed,Maple,Oak,5,,\n"), &[]);
    assert_eq!(column(&call(&helpdesk, "project_list", json!({}))["projects"], "name"), ["Shop"]);
    let stays =
        "SELECT array_agg(concat_ws(' ', t.external_id, s.name, y.story_points, left_at IS NULL) ORDER BY t.id, y.id)
                 FROM sprint_stays y JOIN sprints s ON (s.tenant_id, s.id) = (y.tenant_id, y.sprint_id)
                 JOIN tickets t ON (t.tenant_id, t.id) = (y.tenant_id, y.ticket_id) WHERE t.source = 'jira'";
    assert_eq!(helpdesk.stored::<Vec<String>>(stays).await, ["WEB-1 Maple 3 f", "WEB-1 Oak 5 t", "WEB-2 Maple t"]);
}

#[test]
fn an_imported_custom_field_can_be_edited_and_each_conflict_names_its_ticket() {
    let helpdesk = acme();
    let wide = Vec::from_iter((0..120).map(|number| format!("c{number}"))).join(",");
    let file =
        |rows: [&str; 2]| format!("id,Plan,Shoe size,subject,{wide}\n{},Hi,{wide}\n{},Ho,{wide}\n", rows[0], rows[1]);
    import(&helpdesk, file(["1,Gold,44", "2,,45"]), &[]);
    let update = |id: &str, values: Value| {
        let arguments = json!({ "ticket_id": id, "custom_fields": values }).to_string();
        helpdesk.run(&["call", "--all-tools", "--no-approval", "--tenant", "acme", "ticket_update", &arguments])
    };
    update("csv:1", json!({ "Plan": "Silver", "Shoe size": null })).stdout();
    update("csv:2", json!({ "Plan": "Free" })).stdout();
    assert_mentions(&update("csv:1", json!({ "Plann": "x" })).failure(), &["no custom field", "Did you mean \"Plan\""]);
    assert_mentions(&update("csv:1", json!({ "Plan": "x".repeat(10_001) })).failure(), &["custom_fields.Plan"]);

    let report = import(&helpdesk, file(["1,Bronze,46", "2,Bronze,45"]), &[]);
    assert_mentions(&warnings(&report), &["\"Plan\" of \"1\"", "\"Shoe size\" of \"1\"", "\"Plan\" of \"2\""]);
    assert_has(&get(&helpdesk, "csv:1")["ticket"]["custom_fields"], json!({ "Plan": "Silver", "Shoe size": null }));
}

#[tokio::test]
async fn an_id_keeps_the_name_that_an_earlier_import_gave_it() {
    let helpdesk = acme();
    let page = |group: u32| {
        json!({ "tickets": [{ "id": 5, "subject": "Hi", "group_id": group, "organization_id": 9 }] }).to_string()
    };
    let names = json!({ "groups": [{ "id": 1, "name": "Billing" }, { "id": 2, "name": "Depot" }], "organizations": [{ "id": 9, "name": "Ltd" }] });
    import(&helpdesk, zipped(&[("1.json", page(1)), ("names.json", names.to_string())]), &[]);
    assert_eq!(counts(&import(&helpdesk, page(1), &[])), [0, 0, 1, 0, 0]);
    assert_eq!(counts(&import(&helpdesk, page(2), &[])), [0, 1, 0, 0, 0]);
    assert_has(&get(&helpdesk, "5")["ticket"], json!({ "team": "Depot", "organization": "Ltd" }));
    assert_mentions(&warnings(&import(&helpdesk, page(3), &[])), &["no import has named this group_id"]);
    assert_mentions(
        &warnings(&import(&helpdesk, page(2), &["--source", "other"])),
        &["no import has named this group_id"],
    );
    helpdesk.arrange_in("acme", "DELETE FROM organizations WHERE name = 'Ltd'").await;
    assert_eq!(helpdesk.stored::<i64>("SELECT count(*) FROM imported_names WHERE name = 'Ltd'").await, 0);
}

#[test]
fn files_of_users_and_comments_join_csv_and_json_alike() {
    let helpdesk = acme();
    let tickets = [
        ("t.csv", "id,subject,description,requester_id,group_id\n5,Hi,First,1,3\n".to_owned()),
        (
            "t.json",
            json!({ "id": 5, "subject": "Hi", "description": "First", "requester_id": 1, "group_id": 3 }).to_string(),
        ),
    ];
    let comments = "ticket_id;author_id;body;public;created_at\n5;1;First;TRUE;20.01.2025 09:00\n\
                    5;2;Note;;02.02.2025 09:00\n5;1;Thanks;yes;03.02.2025 09:00\n";
    let in_csv = vec![
        ("users.csv", "id,name,email,role,title\n1,Sam,sam@example.com,End-user,\n2,Al,,Agent,Boss\n".to_owned()),
        ("groups.csv", "id,name\n3,Depot\n".to_owned()),
        ("said.csv", comments.to_owned()),
    ];
    let comment = |id, author, body, public| json!({ "id": id, "author_id": author, "body": body, "public": public });
    let in_json = vec![
        ("u.json", json!({ "users": [{ "id": 1, "name": "Sam" }, { "id": 2, "name": "Al" }], "groups": [{ "id": 3, "name": "Depot" }] }).to_string()),
        ("comments/5.json", json!([comment(1, 1, "First", true), comment(2, 2, "Note", false), comment(3, 1, "Thanks", true)]).to_string()),
    ];
    for (source, ticket, beside) in [("a", 0, &in_csv), ("b", 0, &in_json), ("c", 1, &in_csv)] {
        let zip = zipped(&[&tickets[ticket..=ticket], beside].concat());
        assert_eq!(counts(&import(&helpdesk, &zip, &["--source", source])), [1, 0, 0, 0, 0]);
        assert_eq!(counts(&import(&helpdesk, &zip, &["--source", source])), [0, 0, 1, 0, 0]);
        let found = get(&helpdesk, &format!("{source}:5"));
        assert_has(&found["ticket"], json!({ "customer_name": "Sam", "team": "Depot" }));
        assert_eq!(column(&found["history"], "author"), ["Al", "Sam"], "{source}");
        assert_eq!(column(&found["history"], "public"), ["false", "true"]);
        assert_eq!(column(&found["history"], "event_type"), ["support_note", "customer_message"]);
    }
}

#[test]
fn github_issues_without_a_url_ask_where_they_are_from() {
    let helpdesk = acme();
    import(&helpdesk, r#"[{"number": 1, "title": "A", "url": "https://github.com/acme/web/issues/1"}]"#, &[]);
    let bare = r#"[{"number": 1, "title": "A"}]"#;
    assert_mentions(&run(&helpdesk, bare, &[]).failure(), &["nothing was imported", "--source github.acme.web"]);
    assert_eq!(counts(&import(&helpdesk, bare, &["--source", "github.acme.web"])), [0, 0, 1, 0, 0]);
}

#[tokio::test]
async fn every_export_of_ours_loads_and_doubles_nothing_at_home() {
    let helpdesk = acme();
    helpdesk.write("old.csv", "id,subject,comment\n12,Imported,Undated\n");
    helpdesk.run(&["import", "old.csv", "--tenant", "demo"]).stdout();
    let grow = "INSERT INTO tags (name) SELECT 'many' || n FROM generate_series(1, 1050) n;
        INSERT INTO ticket_tags (ticket_id, tag_id) SELECT 1001, id FROM tags WHERE name LIKE 'many%';
        INSERT INTO ticket_events (ticket_id, event_type, body) VALUES (1003, 'field_change', repeat('x', 9 << 20));
        UPDATE tickets SET custom_fields = jsonb_build_object('Log', 'a' || repeat(' ', 2 << 20) || 'z') WHERE id = 1002";
    helpdesk.arrange(grow).await;
    let rows =
        "SELECT (SELECT count(*) FROM tickets) + (SELECT count(*) FROM ticket_events) + (SELECT count(*) FROM users)";
    for (file, tenant) in [("out.csv", "one"), ("out.jsonl", "two")] {
        helpdesk.run(&["tenant", "create", tenant]).stdout();
        helpdesk.run(&["export", "--tenant", "demo", "--output", file]).stdout();
        let load = |tenant| helpdesk.run(&["import", file, "--tenant", tenant]).stdout();
        assert_mentions(&load(tenant), &["41 created"]);
        let before: i64 = helpdesk.stored(rows).await;
        assert_mentions(&load("demo"), &["\n0 created, 0 updated, 41 unchanged"]);
        assert_eq!(helpdesk.stored::<i64>(rows).await, before);
    }
    let tagged = "SELECT array_agg(tags) FROM (SELECT count(*) AS tags FROM ticket_tags y JOIN tags g ON (g.tenant_id, g.id) = (y.tenant_id, tag_id)
                  WHERE name LIKE 'many%' GROUP BY y.tenant_id) each";
    assert_eq!(helpdesk.stored::<Vec<i64>>(tagged).await, [1050; 3]);

    // A copy follows a newer export, though it has the same number, time and subject as its original.
    helpdesk
        .arrange("UPDATE tickets SET custom_fields = '{}', description = 'Newer' WHERE (tenant_id, id) = (current_tenant(), 1002)")
        .await;
    helpdesk.run(&["export", "--tenant", "demo", "--output", "out.csv"]).stdout();
    assert_mentions(&helpdesk.run(&["import", "out.csv", "--tenant", "one"]).stdout(), &["\n0 created, 1 updated"]);
}
