"""What is asked: each workload is one row of the report."""

import random
from dataclasses import dataclass

from . import peer_sql
from .database import Database
from .peer_sql import Arguments, Statement

NAMES = ["get_ticket", "search_tickets", "search_tickets_text"]
SEED = 1
VALUES_PER_FILTER = 6
COMMON_WORDS = ["order", "delivery", "refund", "invoice", "password", "photo", "tracking parcel", "payment declined"]
UNCOMMON_WORDS = [
    "kayak",
    "theremin",
    "chargeback",
    "fraud",
    "gasket",
    "damaged lamp",
    "webhook timeout",
    "tent refund",
]


@dataclass(frozen=True)
class Answer:
    """What every reply to a call is checked against under load."""

    first_ticket: str
    rows: int


@dataclass
class Call:
    tool: str
    arguments: Arguments
    statement: Statement
    # For a search it is set once the servers have been seen to agree.
    answer: Answer | None = None


@dataclass(frozen=True)
class Workload:
    name: str
    calls: list[Call]
    # Set when the calls differ only in one number, which covers this range.
    numbers: range | None = None


def build(database: Database) -> list[Workload]:
    tenant = database.tenant_id()
    first, last = map(
        int, database.values(f"SELECT min(id), max(id) FROM tickets WHERE tenant_id = {tenant}")[0].split("|")
    )
    numbers = range(first, last + 1)
    chance = random.Random(SEED)

    def of_random_tickets(expression: str, amount: int = VALUES_PER_FILTER) -> list[str]:
        """Values as often as they occur, so a busy customer is asked about more than a quiet one."""
        return database.values(f"""
            SELECT value FROM (SELECT id, {expression} AS value FROM tickets t WHERE tenant_id = {tenant} OFFSET 0) found
            WHERE value IS NOT NULL ORDER BY md5(id || '{chance.random()}') LIMIT {amount}""")

    def linked(table: str, column: str, key: str) -> list[str]:
        return of_random_tickets(f"(SELECT {column} FROM {table} WHERE tenant_id = {tenant} AND id = {key})")

    def searches(name: str, filters: list[Arguments]) -> Workload:
        return Workload(name, [Call("search_tickets", each, peer_sql.search_tickets(tenant, each)) for each in filters])

    tickets = [
        Call("get_ticket", {"ticket_id": f"TKT-{n}"}, peer_sql.get_ticket(tenant, n), Answer(f"TKT-{n}", 1))
        for n in chance.sample(numbers, min(len(numbers), 100_000))
    ]

    statuses = ["open", "in_progress", "waiting", "resolved", "closed", "open"]
    priorities = ["urgent", "high", "medium", "low", "urgent", "high"]
    tag = f"(SELECT max(tag_id) FROM ticket_tags WHERE tenant_id = {tenant} AND ticket_id = t.id)"
    [stale] = database.values(f"SELECT max(created_at)::date - 3 FROM tickets WHERE tenant_id = {tenant}")
    filters: list[Arguments] = [{} for _ in range(VALUES_PER_FILTER)]
    filters += [{"status": status} for status in statuses]
    filters += [{"priority": priority, "unresolved": True} for priority in priorities]
    filters += [{"priority": priority, "unassigned": True, "sort": "oldest"} for priority in priorities]
    filters += [{"unresolved": True, "updated_before": f"{stale}T00:00:00Z"} for _ in range(VALUES_PER_FILTER)]
    filters += [{"assigned_to": email} for email in linked("users", "email", "t.assignee_id")]
    filters += [{"customer": email} for email in linked("users", "email", "t.customer_id")]
    filters += [{"organization": name} for name in linked("organizations", "name", "t.organization_id")]
    filters += [{"team": name, "unresolved": True} for name in linked("teams", "name", "t.team_id")]
    filters += [{"tag": name} for name in linked("tags", "name", tag)]

    brands = of_random_tickets("split_part(description, ' ', 5)", len(COMMON_WORDS))
    orders = of_random_tickets("substring(description FROM '[0-9]+')", len(COMMON_WORDS))
    texts: list[Arguments] = [{"query": words} for words in [*COMMON_WORDS, *UNCOMMON_WORDS, *brands, *orders]]

    return [
        Workload("get_ticket", tickets, numbers),
        searches("search_tickets", filters),
        searches("search_tickets_text", texts),
    ]
