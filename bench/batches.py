"""What a batch of 100 ticket creates costs beside one create. Both are audited and committed with fsync."""

import json
import statistics
import time

from . import protocol, report
from .database import Database
from .peer_sql import Arguments
from .product import Product

BATCH = 100
MOST_RATIO = 10
ROUNDS = 30
SINGLES_PER_ROUND = 10


def _ticket(number: int) -> Arguments:
    description = f"Order {number} arrived with a cracked lid, and the courier left it in the rain."
    return {"subject": f"Damaged parcel {number}", "description": description, "priority": "high"}


def _milliseconds(server: Product, tool: str, arguments: object) -> float:
    body = json.loads(protocol.body(1, tool, {}))
    body["params"]["arguments"] = arguments
    started = time.perf_counter()
    server.post(tool, json.dumps(body))
    return (time.perf_counter() - started) * 1000


def measure(database: Database) -> tuple[float, float]:
    """The median milliseconds of one create and of one batch, taking turns, in a tenant of their own."""
    tenant = f"writes-{time.time_ns()}"
    database.cli("tenant", "create", tenant)
    server = Product(database, ["--all-tools", "--no-approval", "--tenant", tenant])
    singles: list[float] = []
    batches: list[float] = []
    with server.running():
        for _ in range(ROUNDS):
            singles += [_milliseconds(server, "ticket_create", _ticket(n)) for n in range(SINGLES_PER_ROUND)]
            batches.append(_milliseconds(server, "ticket_batch_create", {"items": [_ticket(n) for n in range(BATCH)]}))
    return statistics.median(singles), statistics.median(batches)


def verdict(single_ms: float, batch_ms: float) -> str:
    ratio = batch_ms / single_ms
    figures = f"{ratio:.1f} times one create, {batch_ms:.1f} ms against {single_ms:.1f} ms (at most {MOST_RATIO})"
    return report.verdict(ratio <= MOST_RATIO, f"batch of {BATCH}: {figures}")
