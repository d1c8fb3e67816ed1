"""Compares what callers were promised with what the database holds and the webhook received."""

from collections import defaultdict

from callers import Json
from cluster import Cluster
from daemons import wait_for
from helpdesk import ADMIN
from traffic import SUBJECT, Traffic

STORED = f"""
    SELECT subject, 'TKT-' || t.id AS id, extract(epoch FROM t.created_at) AS created_at,
           (SELECT coalesce(json_agg(json_build_array('APR-' || approval_id, approved_by)), '[]') FROM audit_logs
            WHERE (tenant_id, record_id, action) = (t.tenant_id, 'TKT-' || t.id, 'create')) AS audit
    FROM tickets t WHERE subject LIKE '{SUBJECT} %'"""
ASKED_TWICE = "SELECT arguments ->> 'subject' AS subject FROM approvals GROUP BY idempotency_key, 1 HAVING count(*) > 1"


def await_outbox(cluster: Cluster) -> None:
    waiting = "SELECT count(*) FROM deliveries WHERE status = 'pending'"
    wait_for("the outbox to empty", lambda: cluster.sql(f"SELECT pg_sleep(0.3); {waiting}") == "0", seconds=300)


def stored_tickets(cluster: Cluster) -> dict[str, list[Json]]:
    by_subject = defaultdict(list)
    for ticket in cluster.rows(STORED):
        by_subject[ticket["subject"]].append(ticket)
    return dict(by_subject)


def broken_promises(cluster: Cluster, traffic: Traffic) -> dict[str, list[str]]:
    """Empty if all is well."""
    stored, broken = stored_tickets(cluster), defaultdict(list)
    for write in traffic.acknowledged:
        tickets = stored.get(write.subject, [])
        if len(tickets) != 1:
            broken["doubled" if tickets else "lost"].append(write.subject)
        elif write.ticket not in (None, tickets[0]["id"]):
            broken["lost"].append(write.subject)
        elif tickets[0]["audit"] != [[write.approval, write.approval and ADMIN]]:
            broken["misaudited"].append(write.subject)
        elif not traffic.delivered[tickets[0]["id"]]:
            broken["undelivered"].append(write.subject)
    broken["doubled"] += [row["subject"] for row in cluster.rows(ASKED_TWICE)]
    ids = {ticket["id"] for tickets in stored.values() for ticket in tickets}
    broken["announced but not stored"] = sorted(traffic.delivered.keys() - ids)
    broken["refused"] = traffic.refusals
    return {kind: cases for kind, cases in broken.items() if cases}


def counts(cluster: Cluster, traffic: Traffic) -> dict[str, int]:
    """How much was done, and how often a fault hit the moments that matter."""
    stored, writes = stored_tickets(cluster), traffic.acknowledged
    cut_off = "SELECT count(*) FROM delivery_attempts WHERE outcome = 'unfinished'"
    return {
        "direct writes": sum(write.approval is None for write in writes),
        "approved writes": sum(write.approval is not None for write in writes),
        "committed, answer lost, retried": sum(stored[w.subject][0]["created_at"] < w.sent_at for w in writes),
        "deliveries cut off": int(cluster.sql(cut_off)),
        "webhooks received": len(traffic.delivered),
        "webhooks received more than once": sum(times > 1 for times in traffic.delivered.values()),
    }
