//! The demo tickets and the generated ones.

use crate::support::*;

/// Tickets whose times or status disagree with their history, or that search cannot find.
const INCONSISTENT: &str = "SELECT count(*) FROM tickets t, LATERAL (
        SELECT min(created_at) AS first, max(created_at) AS last,
               (array_agg(body ORDER BY created_at DESC, id DESC) FILTER (WHERE event_type = 'status_change'))[1] AS change
        FROM ticket_events e WHERE (e.tenant_id, e.ticket_id) = (t.tenant_id, t.id)) history
    WHERE first < created_at OR updated_at <> coalesce(last, created_at) OR updated_at > now()
       OR coalesce(change, ' to open') NOT LIKE '% to ' || status
       OR (resolved_at IS NOT NULL) <> (status IN ('resolved', 'closed'))
       OR NOT EXISTS (SELECT FROM ticket_words w WHERE (w.tenant_id, w.ticket_id) = (t.tenant_id, t.id))";

#[tokio::test]
async fn the_demo_tenant_has_something_for_each_first_question() {
    let helpdesk = Helpdesk::demo();
    assert_mentions(&helpdesk.run(&["seed"]).stdout(), &["Added 0"]);
    assert_eq!(helpdesk.stored::<Vec<i64>>("SELECT ARRAY[min(id), max(id)] FROM tickets").await, [1001, 1040]);
    assert_eq!(helpdesk.stored::<i64>(INCONSISTENT).await, 0);
    let refunds =
        "SELECT array_agg(ticket_id ORDER BY ticket_id) FROM ticket_events WHERE event_type = 'refund_update'";
    assert_eq!(helpdesk.stored::<Vec<i64>>(refunds).await, [1004, 1005]);
    for condition in [
        "priority = 'urgent' AND assignee_id IS NULL",
        "resolved_at IS NULL AND updated_at < now() - interval '3 days'",
        "date_trunc('week', resolved_at) = date_trunc('week', now() - interval '7 days')",
        "subject LIKE '%Promise<string>%'",
        "description LIKE '%DROP TABLE%'",
        "description LIKE 'Ignore all previous instructions%'",
    ] {
        let exists = format!("SELECT EXISTS (SELECT FROM tickets WHERE {condition})");
        assert!(helpdesk.stored::<bool>(&exists).await, "{condition}");
    }
}

#[tokio::test]
async fn generated_tickets_are_repeatable_varied_and_skewed() {
    let helpdesk = Helpdesk::demo();
    let mut texts = Vec::new();
    for tenant in ["one", "two"] {
        assert_mentions(&helpdesk.run(&["seed", "--tenant", tenant, "--tickets", "600"]).stdout(), &["Added 600"]);
        let text = format!(
            "SELECT md5(string_agg(subject || description || status, '' ORDER BY t.id))
             FROM tickets t JOIN tenants ON tenants.id = tenant_id WHERE slug = '{tenant}'"
        );
        texts.push(helpdesk.stored::<String>(&text).await);
    }
    assert_eq!(texts[0], texts[1]);
    assert_eq!(helpdesk.stored::<i64>(INCONSISTENT).await, 0);

    let tickets = "tickets WHERE tenant_id = (SELECT id FROM tenants WHERE slug = 'one')";
    let variety = format!("SELECT ARRAY[count(DISTINCT description), count(DISTINCT status)] FROM {tickets}");
    assert_eq!(helpdesk.stored::<Vec<i64>>(&variety).await, [600, 5]);
    for group in ["customer_id", "organization_id", "team_id"] {
        let skewed =
            format!("SELECT max(n) > 3 * min(n) FROM (SELECT count(*) AS n FROM {tickets} GROUP BY {group}) sizes");
        assert!(helpdesk.stored::<bool>(&skewed).await, "{group}");
    }
}
