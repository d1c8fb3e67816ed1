"""The paged reads that are timed at both sizes."""

import base64
import json
import random
from dataclasses import dataclass

from .database import Database
from .server import Record

VALUES = 20
RANDOM_TICKETS = 250
IN_SUBJECT = "subject ~ '[0-9]{6}'"


@dataclass(frozen=True)
class Read:
    tool: str
    calls: list[Record]
    # For a deep page: the time at which it starts.
    position: str | None = None
    may_be_empty: bool = False
    most_growth: float = 1.5


def moved(cursor: str, position: str) -> str:
    """The cursor that paging all the way to `position` would give."""
    listing, _ = json.loads(base64.urlsafe_b64decode(cursor + "=="))
    return base64.urlsafe_b64encode(json.dumps([listing, [position, 0]]).encode()).decode().rstrip("=")


def build(db: Database, originals: int, chance: random.Random) -> dict[str, Read]:
    """Filter values come from the tickets that both sizes share, so that both are asked the same."""
    ours = f"tenant_id = {db.tenant_id()}"

    def values(expression: str, condition: str = "true") -> list[str]:
        return db.values(f"""SELECT {expression} FROM tickets t WHERE {ours} AND id <= 1000 + {originals}
                             AND {condition} ORDER BY md5(id::text) LIMIT {VALUES}""")

    def busiest(column: str, prefix: str) -> list[str]:
        """Those with a full page at both sizes: a longer page would be slower for another reason."""
        return db.values(f"""SELECT '{prefix}-' || {column} FROM tickets WHERE {ours} AND id <= 1000 + {originals}
                             AND {column} IS NOT NULL GROUP BY {column} ORDER BY count(*) DESC, 1 LIMIT {VALUES}""")

    def day(share: float) -> str:
        span = "min(created_at) + (max(created_at) - min(created_at))"
        return db.values(f"SELECT ({span} * {share})::date FROM tickets WHERE {ours}")[0]

    agents, customers = busiest("assignee_id", "USR"), busiest("customer_id", "USR")
    teams = values(f"(SELECT name FROM teams WHERE {ours} AND id = team_id)")
    tags = values(
        f"(SELECT max(name) FROM ticket_tags JOIN tags g ON g.id = tag_id WHERE ticket_tags.{ours}"
        " AND ticket_id = t.id)"
    )
    statuses = ["open", "in_progress", "waiting", "resolved", "closed"]
    priorities = ["urgent", "high", "medium", "low"]
    numbers = db.values(f"SELECT id FROM tickets WHERE {ours}")
    tickets: list[Record] = [{"ticket_id": f"TKT-{n}"} for n in chance.choices(numbers, k=RANDOM_TICKETS)]
    middle, updated = day(0.5), {"sort": "recently_updated"}

    filters: dict[str, list[Record]] = {
        "no filter": [{}],
        "status": [{"status": status} for status in statuses],
        "priority": [{"priority": priority} for priority in priorities],
        "unresolved": [{"unresolved": True}],
        "unresolved, priority": [{"unresolved": True, "priority": priority} for priority in priorities],
        "unresolved, team": [{"unresolved": True, "team": team} for team in teams],
        "unassigned": [{"unassigned": True}],
        "assigned_to": [{"assigned_to": agent} for agent in agents],
        "customer": [{"customer": customer} for customer in customers],
        "organization": [{"organization": company} for company in busiest("organization_id", "ORG")],
        "team": [{"team": team} for team in teams],
        "tag": [{"tag": tag} for tag in tags],
        "created_before": [{"created_before": middle}],
        "unresolved, updated_before": [{"unresolved": True, "updated_before": day(0.99)}],
        "resolved_after": [{"resolved_after": middle}],
        "rare word": [{"query": order} for order in values("substring(description FROM '[0-9]+')")],
    }
    # The end of an order number starts no word, so only the search for any part finds it.
    rare_parts: list[Record] = [
        {"query": part} for part in values("substring(subject FROM '[0-9]([0-9]{5})')", IN_SUBJECT)
    ]
    parts = {
        "ticket_list, rare part": rare_parts,
        "ticket_list, common part": [{"query": part} for part in ("efund", "order", "nvoic")],
        "comment_list, rare part": [{"query": "zebra crossing"}, *rare_parts],
        "comment_list, common part": [{"query": part} for part in ("efund", "order", "thank")],
    }
    reads = {
        name: Read(name.split(",")[0], calls, may_be_empty="comment_list, rare" in name, most_growth=2)
        for name, calls in parts.items()
    }
    for name, calls in filters.items():
        reads[f"search_tickets, {name}"] = Read("search_tickets", calls)
        reads[f"search_tickets, {name}, by update"] = Read("search_tickets", [each | updated for each in calls])
    reads["search_tickets, created_before, by update"] = Read(
        "search_tickets", [{"created_before": middle} | updated], most_growth=2
    )
    events: list[Record] = [{"event_type": kind} for kind in ("refund_update", "support_note", "status_change")]
    deep = {
        "search_tickets": Read("search_tickets", [{}, {"sort": "oldest"}, updated], middle),
        "search_tickets, status": Read("search_tickets", filters["status"], middle),
        "search_tickets, tag": Read("search_tickets", filters["tag"], middle),
        "search_ticket_events": Read("search_ticket_events", events, middle),
        "ticket_list": Read("ticket_list", [{}, updated], middle),
        "comment_list": Read("comment_list", [{}, updated], middle),
    }
    return (
        reads
        | {f"{name}, deep page": read for name, read in deep.items()}
        | {
            "search_tickets, sla_breached": Read("search_tickets", [{"sla_breached": True}], may_be_empty=True),
            "get_ticket": Read("get_ticket", tickets),
            "ticket_get_history": Read("ticket_get_history", tickets, may_be_empty=True),
            "search_ticket_events": Read("search_ticket_events", events),
            "ticket_list": Read("ticket_list", [{}, updated, *filters["status"]]),
            "ticket_list, deleted": Read("ticket_list", [{"deleted": True}], may_be_empty=True),
            "comment_list": Read("comment_list", [{}, updated]),
            "comment_list, ticket": Read("comment_list", tickets, may_be_empty=True),
            "comment_list, author": Read("comment_list", [{"author_id": user} for user in agents + customers]),
        }
    )
