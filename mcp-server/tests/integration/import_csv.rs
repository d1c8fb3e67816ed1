//! What is particular to each helpdesk's CSV export.

use crate::import::{acme, assert_has, counts, get, import};
use crate::support::*;

const ZENDESK: &str = include_str!("../fixtures/zendesk.csv");
const FRESHDESK: &str = include_str!("../fixtures/freshdesk.csv");

#[test]
fn a_zendesk_export_loads_but_for_the_id_that_a_spreadsheet_rounded() {
    let helpdesk = acme();
    let report = import(&helpdesk, ZENDESK, &[]);
    assert_has(&report, json!({ "format": "Zendesk CSV", "source": "zendesk", "created": 1 }));
    assert_eq!(column(&report["errors"], "line"), ["3"]);
    assert_mentions(&report["errors"].to_string(), &["1.03006E+13", "spreadsheet"]);
    let expected = json!({
        "status": "waiting", "priority": "medium", "created_at": "2025-03-01T19:02:00Z", "tags": ["lost", "shipping"],
        "customer_name": "Customer Two", "assigned_to": "Agent One",
        "custom_fields": { "Ticket type": "Incident", "Original status": "Pending", "Original priority": "Normal" },
    });
    assert_has(&get(&helpdesk, "4101")["ticket"], expected);

    let sparse = "Id,Subject,Requester email,Requester id,Assignee,Solved at,Priority,Plan [list]\n\
                  7,,seven@example.com,3.6E+11,-,-,-,Pro\n";
    assert_eq!(counts(&import(&helpdesk, sparse, &[])), [1, 0, 0, 0, 0]);
    let expected = json!({ "subject": "(no subject)", "assigned_to": null, "custom_fields": { "Plan": "Pro" } });
    assert_has(&get(&helpdesk, "7")["ticket"], expected);
}

#[tokio::test]
async fn a_freshdesk_export_keeps_people_and_custom_statuses() {
    let helpdesk = acme();
    assert_has(&import(&helpdesk, FRESHDESK, &[]), json!({ "format": "Freshdesk CSV", "created": 2 }));
    let expected = json!({
        "status": "resolved", "priority": "urgent", "created_at": "2025-02-03T09:00:00Z",
        "customer_name": "Customer Five", "organization": "Example Ltd",
    });
    assert_has(&get(&helpdesk, "880")["ticket"], expected);
    assert_has(&get(&helpdesk, "881")["ticket"], json!({ "assigned_to": null, "created_at": "2025-01-28T21:07:00Z" }));

    let file = "Ticket ID,Status,Group,Tags,Full name,Contact ID\n9,Waiting on Depot,No Group,\"two words,b\",Al,Al@example.com\n";
    assert_mentions(&import(&helpdesk, file, &[])["warnings"].to_string(), &["guessed waiting", "Waiting on Depot"]);
    let expected =
        json!({ "team": null, "tags": ["b", "two words"], "custom_fields": { "Original status": "Waiting on Depot" } });
    assert_has(&get(&helpdesk, "9")["ticket"], expected);
    assert_eq!(helpdesk.stored::<String>("SELECT email FROM users WHERE name = 'Al'").await, "al@example.com");
}

#[test]
fn a_few_columns_still_tell_which_helpdesk_a_file_is_from() {
    let helpdesk = acme();
    for (header, source) in [
        ("Id,Subject,Status", "zendesk"),
        ("ID;SUBJECT;REQUESTER", "zendesk"),
        ("id,subject,plan [list]", "zendesk"),
        ("Ticket ID,Subject,Status", "freshdesk"),
        ("sep=;\r\nticket id;subject;agent", "freshdesk"),
        ("Issue key\tStatus", "jira"),
        ("id,subject,status", "csv"),
        ("id,subject,assignee,created_at", "csv"),
    ] {
        assert_eq!(import(&helpdesk, format!("{header}\n"), &["--dry-run"])["source"], source, "{header}");
    }
    assert_eq!(import(&helpdesk, "id,subject\n", &["--source", "zendesk"])["format"], "Zendesk CSV");
}

#[test]
fn only_our_own_export_loses_the_apostrophe_before_a_formula() {
    let helpdesk = acme();
    import(&helpdesk, "external_id,ticket_id,subject,description\n1,TKT-1,'=1+1,'Tis broken\n", &[]);
    assert_has(&get(&helpdesk, "1")["ticket"], json!({ "subject": "=1+1", "description": "'Tis broken" }));
    import(&helpdesk, "external_id,subject\n2,'=1+1\n", &[]);
    assert_eq!(get(&helpdesk, "2")["ticket"]["subject"], "'=1+1");
}

#[test]
fn a_spreadsheets_word_for_no_value_is_nobodys_id() {
    let helpdesk = acme();
    let report = import(&helpdesk, "id,customer_name,customer_id\n#N/A,Al,1\n2,Bo,NaN\n3,Cy,NaN\n", &[]);
    assert_eq!(column(&report["errors"], "line"), ["2"]);
    assert_eq!(get(&helpdesk, "3")["ticket"]["customer_name"], "Cy");
}

#[tokio::test]
async fn jira_links_and_work_logs_become_real_ones() {
    let english = "Issue key,Issue id,Issue Type,Assignee,Assignee Id,Outward issue link (Blocks),\
                   Inward issue link (Duplicate),Outward issue link (Cloners),Parent,Log Work,Log Work";
    let spanish = "Clave de incidencia,ID de la incidencia,Tipo de Incidencia,Persona asignada,\
                   ID de la persona asignada,Enlace de incidencia saliente (Blocks),\
                   Enlace a la incidencia interna (Duplicate),Enlace de incidencia saliente (Cloners),Principal,\
                   Registrar Horas de Trabajo,Registrar Horas de Trabajo";
    let rows = "A-1,101,Bug,,,A-2,A-3,A-4,104,Read; fixed;20/Aug/25 11:30 PM;5f:a;1800,an hour\n\
                A-2,102,,Agent One,5f:a,,,,,,\nA-3,103,,,,,,,,,\nA-4,104,Epic,,,,,,,,\n";
    for header in [english, spanish] {
        let helpdesk = acme();
        let file = format!("{header}\n{rows}");
        let flags = ["--timezone", "America/Lima"];
        assert_mentions(&import(&helpdesk, &file, &flags)["warnings"].to_string(), &["Original work log"]);
        assert_eq!(counts(&import(&helpdesk, &file, &flags)), [0, 0, 4, 0, 0]);

        let links = "SELECT array_agg(link_type || ' ' || other.external_id ORDER BY other.id) FROM tickets t
            JOIN ticket_links l ON (l.tenant_id, l.ticket_id) = (t.tenant_id, t.id)
            JOIN tickets other ON (other.tenant_id, other.id) = (t.tenant_id, linked_ticket_id)
            WHERE t.external_id = 'A-1'";
        assert_eq!(helpdesk.stored::<Vec<String>>(links).await, ["blocks A-2", "duplicated_by A-3", "relates_to A-4"]);
        let rest = "SELECT concat_ws('|', t.type, parent.external_id, minutes, date, note, u.name) FROM tickets t
            JOIN tickets parent ON (parent.tenant_id, parent.id) = (t.tenant_id, t.parent_id)
            JOIN time_entries e ON (e.tenant_id, e.ticket_id) = (t.tenant_id, t.id)
            JOIN users u ON (u.tenant_id, u.id) = (t.tenant_id, e.user_id) WHERE t.external_id = 'A-1'";
        assert_eq!(helpdesk.stored::<String>(rest).await, "bug|A-4|30|2025-08-20|Read; fixed|Agent One");
        let custom_fields = get(&helpdesk, "A-1")["ticket"]["custom_fields"].to_string();
        assert_mentions(&custom_fields, &["(Cloners)", "an hour"]);
        assert!(!custom_fields.contains("Blocks") && !custom_fields.contains("fixed"), "{custom_fields}");
    }
}
