"""Measures semantic search: recall beside full-text search, the indexer's rate, and latency.

Run it as: scripts/with-semantic python3 -m bench.semantic
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import protocol
from .database import LOAD_SECONDS, TENANT, Database
from .peer_sql import Arguments
from .process import ROOT, BenchError, output, say
from .product import Product
from .server import Record

SEARCH = "search_tickets_by_meaning"
# Model-labelled: a language model wrote them from the demo tickets, before any search was run.
PARAPHRASES = [json.loads(line) for line in (ROOT / "bench/paraphrases.jsonl").read_text().splitlines()]
EMBEDDING = {name: value for name, value in os.environ.items() if name.startswith("TICKETS_EMBEDDING_")}


def server_for(database: Database, tenant: str) -> Product:
    server = Product(database, ["--all-tools", "--tenant", tenant])
    server.settings |= EMBEDDING
    return server


def call(server: Product, tool: str, arguments: Arguments) -> Record:
    return dict(server.post(tool, protocol.body(1, tool, arguments))["structuredContent"])


def wait_until_indexed(server: Product) -> None:
    while call(server, SEARCH, {"query": "any", "limit": 1})["waiting_to_be_indexed"]:
        time.sleep(1)


def first_five(server: Product, tool: str, query: str) -> list[str]:
    return [ticket["id"] for ticket in call(server, tool, {"query": query, "limit": 5})["tickets"]]


def any_word(database: Database, query: str) -> list[str]:
    """A kinder baseline than search_tickets, which wants every word: any word will do, best ts_rank first."""
    literal = query.replace("'", "''")
    return database.values(f"""
        SELECT 'TKT-' || t.id
        FROM tickets t JOIN tenants ON tenants.id = t.tenant_id AND slug = 'demo',
             to_tsvector('english', subject || ' ' || description) words,
             CAST(replace(plainto_tsquery('english', '{literal}')::text, '&', '|') AS tsquery) wanted
        WHERE words @@ wanted ORDER BY ts_rank(words, wanted) DESC, t.id LIMIT 5""")


def print_recall(database: Database, server: Product) -> None:
    searches: dict[str, Callable[[str], list[str]]] = {
        SEARCH: partial(first_five, server, SEARCH),
        "search_tickets": partial(first_five, server, "search_tickets"),
        "any word, by ts_rank": partial(any_word, database),
    }
    print(f"Of {len(PARAPHRASES)} queries, how many find their ticket")
    for style in ["keywords", "sentence"]:
        for name, search in searches.items():
            found = [(row["ticket"], search(row[style])) for row in PARAPHRASES]
            first, top = (sum(ticket in ids[:depth] for ticket, ids in found) for depth in (1, 5))
            print(f"  {style:9}{name:28}first {first:3}   top five {top:3}", flush=True)


def index(database: Database, tickets: int, embed: int) -> None:
    """Lets the server embed `embed` tickets, and gives the others copies of those embeddings."""
    ours = f"ticket_meanings WHERE tenant_id = {database.tenant_id()}"
    started, done = time.monotonic(), 0
    with server_for(database, TENANT).running():
        while done < min(embed, tickets):
            time.sleep(2)
            before, done = done, int(database.values(f"SELECT count(*) FROM {ours} AND model > ''")[0])
            if done == before == 0 and time.monotonic() - started > 60:
                raise BenchError("nothing is being indexed: is the model running?")
    print(f"Embedded {done:,} of {tickets:,} tickets, {done / (time.monotonic() - started):.0f} a second", flush=True)
    if done < tickets:
        print("The others get copies of those embeddings. A scan compares every row, whatever it holds.")
        database.values(f"""
            WITH embedded AS (SELECT model, embedding, row_number() OVER () - 1 AS place FROM {ours} AND model > '')
            UPDATE ticket_meanings m SET model = e.model, embedding = e.embedding FROM embedded e
            WHERE m.model = '' AND e.place = m.ticket_id % {done}""")
    database.values("VACUUM ANALYZE ticket_meanings")


def print_latency(server: Product) -> None:
    queries = [row["sentence"] for row in PARAPHRASES]
    customer = call(server, "search_tickets", {"limit": 1})["tickets"][0]["customer_name"]
    workloads: dict[str, tuple[str, list[Arguments]]] = {
        "by meaning": (SEARCH, [{"query": query} for query in queries]),
        "by meaning, unresolved": (SEARCH, [{"query": query, "unresolved": True} for query in queries]),
        "by meaning, one customer": (SEARCH, [{"query": query, "customer": customer} for query in queries]),
        "similar tickets": ("find_similar_tickets", [{"ticket_id": row["ticket"]} for row in PARAPHRASES]),
    }
    print(f"Milliseconds a call, of {len(queries)} made one at a time, embedding the query included")
    for name, (tool, calls) in workloads.items():
        call(server, tool, calls[0])
        times = []
        for arguments in calls:
            started = time.perf_counter()
            answer = call(server, tool, arguments)
            times.append((time.perf_counter() - started) * 1000)
            if answer["waiting_to_be_indexed"] or not answer["count"]:
                raise BenchError(f"{name} did not search a full index")
        print(f"  {name:28}median {statistics.median(times):6.0f}   slowest {max(times):6.0f}", flush=True)


def measure(database: Database, tickets: int, embed: int) -> None:
    database.cli("migrate")
    if not int(database.values(f"SELECT count(*) FROM tenants WHERE slug = '{TENANT}'")[0]):
        say(f"Loading {tickets:,} tickets")
        database.cli("seed", "--tenant", TENANT, "--tickets", str(tickets))
    if database.values(f"SELECT count(*) FROM tickets WHERE tenant_id = {database.tenant_id()}") != [str(tickets)]:
        raise BenchError(f"an earlier load was cut short: delete {database.data_dir}")
    database.values("DROP TABLE IF EXISTS ticket_meanings")
    output([database.binary, "migrate"], database.settings | EMBEDDING, database.scratch, LOAD_SECONDS)
    database.values("VACUUM ANALYZE")
    demo, large = server_for(database, "demo"), server_for(database, TENANT)
    with demo.running():
        wait_until_indexed(demo)
    # What was embedded alongside the demo tenant must not count towards the rate.
    early = f"tenant_id = {database.tenant_id()} AND model > ''"
    database.values(f"UPDATE ticket_meanings SET model = '', embedding = NULL WHERE {early}")
    index(database, tickets, embed)
    with demo.running():
        print_recall(database, demo)
    with large.running():
        print_latency(large)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=100_000)
    parser.add_argument("--embed", type=int, help="stop embedding after this many tickets (default: all)")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/tickets-mcp")
    options = parser.parse_args()
    if "TICKETS_EMBEDDING_URL" not in EMBEDDING or "TICKETS_PG_BIN" not in os.environ:
        sys.exit("Run this through scripts/with-semantic, with no DATABASE_URL.")
    os.environ["PATH"] = os.environ["TICKETS_PG_BIN"] + os.pathsep + os.environ["PATH"]
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as scratch:
        data_dir = ROOT / "target" / "bench" / f"semantic-{options.tickets}"
        database = Database(options.binary.resolve(), data_dir, Path(scratch))
        database.socket_dir.symlink_to(data_dir / "postgres")
        try:
            measure(database, options.tickets, options.embed or options.tickets)
        finally:
            database.cli("db", "stop")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))
