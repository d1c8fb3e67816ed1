"""How reads slow down with ten times the tickets, and what counts and common words cost beside plain SQL."""

import json
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory

from . import database, peer_sql, protocol, scale_reads, scale_search
from .database import PEER_ROLE, TENANT, Database
from .process import BenchError, output, say
from .product import Product
from .report import verdict
from .scale_reads import Read
from .server import HOST, PATIENCE_SECONDS, Record
from .workloads import COMMON_WORDS

NAME = "scale"
# Its part about ranking and comments alone.
SEARCH = "scale_search"
TIMES = 10
MOST_RATIO = 1.5
WARM_UP_CALLS = 20
CALLS = 200
# A read that does not scale stops here, instead of taking minutes to say so.
SECONDS_A_READ = 5
SQL_ROUNDS = 5
# Each round repeats its statement for about this long, so that pgbench's first, cold runs count for little.
SQL_ROUND_MS = 300


@dataclass(frozen=True)
class Pair:
    """Milliseconds, and those that they are judged against."""

    ms: float
    baseline_ms: float
    most_ratio: float = MOST_RATIO


Results = dict[str, dict[str, Pair]]


class Client:
    """One call at a time, on a connection that stays open while it is in use."""

    def __init__(self, server: Product) -> None:
        self.headers = server.headers
        self.connection = HTTPConnection(HOST, server.port, timeout=PATIENCE_SECONDS)

    def close(self) -> None:
        self.connection.close()

    def call(self, tool: str, arguments: Record) -> tuple[float, Record]:
        body = protocol.body(1, tool, arguments).encode()
        started = time.perf_counter()
        self.connection.request("POST", "/mcp", body, self.headers | {"Mcp-Name": tool})
        reply = self.connection.getresponse().read()
        milliseconds = (time.perf_counter() - started) * 1000
        if b'"structuredContent"' not in reply:
            raise BenchError(f"{tool} {arguments} failed: {reply.decode():.300}")
        return milliseconds, json.loads(reply)["result"]["structuredContent"]


def _timings(client: Client, read: Read) -> Iterator[float]:
    calls = read.calls
    if read.position:
        cursor = partial(scale_reads.moved, position=read.position)
        calls = [each | {"cursor": cursor(client.call(read.tool, each)[1]["next_cursor"])} for each in calls]
    for arguments in cycle(calls):
        milliseconds, result = client.call(read.tool, arguments)
        if result.get("count") == 0 and not read.may_be_empty:
            raise BenchError(f"{read.tool} {arguments} found nothing")
        yield milliseconds


def _p95s(small: Iterator[float], large: Iterator[float]) -> Pair:
    """Takes turns call by call, so that a busy spell on the machine hits both sizes."""
    deadline = time.perf_counter() + SECONDS_A_READ
    pairs: list[tuple[float, float]] = []
    while len(pairs) < 2 * WARM_UP_CALLS or (len(pairs) < WARM_UP_CALLS + CALLS and time.perf_counter() < deadline):
        pairs.append((next(large), next(small)))
    return Pair(*(round(statistics.quantiles(ms, n=20)[-1], 2) for ms in zip(*pairs[WARM_UP_CALLS:], strict=True)))


def _sql_ms(db: Database, sql: str, words: str, runs: int) -> float:
    """The median time of a statement for the role without row security."""
    (db.scratch / "plain.sql").write_text(f"{sql};\n")
    command = ["pgbench", "--no-vacuum", "--protocol=prepared", f"--transactions={runs}", "--file=plain.sql", "--log"]
    command += [f"--define=words={words}"] if words else []
    output(command, db.login(PEER_ROLE, db.peer_password), db.scratch, database.LOAD_SECONDS)
    [log] = db.scratch.glob("pgbench_log.*")
    microseconds = [int(line.split()[2]) for line in log.read_text().splitlines()]
    log.unlink()
    return statistics.median(microseconds) / 1000


def _beside_sql(db: Database, call: Callable[[], tuple[float, Record]], sql: str, words: str = "") -> Pair:
    runs = max(1, round(SQL_ROUND_MS / call()[0]))
    ours, plain = [], []
    for _ in range(SQL_ROUNDS):
        ours.append(statistics.median(call()[0] for _ in range(runs)))
        plain.append(_sql_ms(db, sql, words, runs))
    return Pair(round(statistics.median(ours), 2), round(statistics.median(plain), 2))


def _against_sql(db: Database, client: Client) -> dict[str, Pair]:
    tenant, pairs = db.tenant_id(), {}
    for arguments, sql in peer_sql.counts(tenant):
        call = partial(client.call, "count_tickets", dict(arguments))
        counted, exact = call()[1]["total"], sum(int(row.split("|")[0]) for row in db.values(sql))
        if counted != exact:
            raise BenchError(f"count_tickets {arguments} gives {counted}, not {exact}")
        pairs[f"count_tickets {json.dumps(arguments)}"] = _beside_sql(db, call, sql)
    for words in COMMON_WORDS[::3]:
        sql = peer_sql.search_tickets(tenant, {"query": words}).sql.replace("$1", ":words")
        call = partial(client.call, "search_tickets", {"query": words})
        pairs[f"search_tickets {words!r}"] = _beside_sql(db, call, sql, words)
    return pairs


def _searches(sides: list[tuple[Client, Database]], tickets: int) -> Results:
    (small, db), (large, _) = sides
    reads = scale_search.build(db, tickets)
    # The databases have just started, and each query reads pages of its own.
    for client, read in product((small, large), reads.values()):
        for arguments in read.calls:
            client.call(read.tool, arguments)
    every_word = _timings(small, reads.pop(scale_search.EVERY_WORD))
    return {
        "p95_beside_every_word": {
            name: replace(_p95s(every_word, _timings(small, read)), most_ratio=scale_search.MOST_RATIOS[name])
            for name, read in reads.items()
        },
        "ranked_p95_beside_a_tenth": {
            name: replace(_p95s(_timings(small, read), _timings(large, read)), most_ratio=scale_search.MOST_GROWTH)
            for name, read in reads.items()
        },
        "median_beside_a_new_ticket": {
            f"a comment after {scale_search.THREAD:,}": Pair(
                *scale_search.comment_ms(db), scale_search.MOST_COMMENT_RATIO
            )
        },
    }


def measure(binary: Path, tickets: int, only_search: bool) -> Results:
    with ExitStack() as stack:
        sides = []
        for times in (1, TIMES):
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="bench-", dir="/tmp")))
            db = stack.enter_context(database.loaded(binary, tickets, scratch, times))
            server = Product(db, ["--all-tools", "--tenant", TENANT])
            stack.enter_context(server.running())
            client = stack.enter_context(closing(Client(server)))
            sides.append((client, db))
        say("Measuring ranked searches and comments")
        searches = _searches(sides, tickets)
        if only_search:
            return searches
        say("Measuring paged reads at both sizes")
        built = [(each, scale_reads.build(its_db, tickets, random.Random(1))) for each, its_db in sides]
        paged = {
            name: replace(_p95s(*(_timings(each, reads[name]) for each, reads in built)), most_ratio=read.most_growth)
            for name, read in built[0][1].items()
        }
        say("Measuring counts and common words")
        return {"p95_beside_a_tenth": paged, "median_beside_sql": _against_sql(db, client)} | searches


def verdicts(results: Results) -> str:
    return "\n".join(
        verdict(
            pair.ms <= pair.most_ratio * pair.baseline_ms,
            f"{name}, {kind.replace('_', ' ')}: {pair.ms / pair.baseline_ms:.2f} times,"
            f" {pair.ms:.2f} ms against {pair.baseline_ms:.2f} ms (at most {pair.most_ratio})",
        )
        for kind, pairs in results.items()
        for name, pair in pairs.items()
    )
