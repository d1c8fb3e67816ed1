"""What an import of a Jira CSV costs beside a COPY of the rows that it made into the same schema."""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path

from .database import TENANT, Database, empty
from .process import ROOT, BenchError, environment, say
from .report import verdict

NAME = "import"
MOST_RATIO = 1.3
MOST_RSS_MIB = 150
# How much longer a ticket may take in a larger file for the time to count as linear.
MOST_SLOWDOWN = 1.5

# Each comes after the tables that it refers to.
TABLES = (
    *("users", "tags", "tickets", "ticket_tags", "ticket_events", "ticket_words", "ticket_links", "time_entries"),
    *("imported_tickets", "imported_links", "audit_logs"),
)
HEADER = (
    *("Summary", "Issue key", "Issue id", "Issue Type", "Status", "Priority", "Assignee", "Assignee Id"),
    *("Reporter", "Reporter Id", "Created", "Updated", "Labels", "Labels", "Description", "Custom field (Region)"),
    *("Outward issue link (Blocks)", "Log Work", "Comment", "Comment", "Comment", "Comment"),
)
SYLLABLES = [consonant + vowel for consonant in "bdklmnprstvz" for vowel in "aeiou"]
WORDS = [first + second + third for first in SYLLABLES for second in SYLLABLES for third in SYLLABLES[:5]]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


@dataclass(frozen=True)
class Figures:
    import_s: float
    copy_s: float
    rss_mib: float


# By number of tickets.
Results = dict[int, Figures]


def _row(number: int, tickets: int, chance: random.Random) -> list[str]:
    def text(words: int) -> str:
        return " ".join(chance.choices(WORDS, cum_weights=ZIPF, k=words))

    def when(hours: int) -> str:
        return f"{datetime(2023, 1, 1, tzinfo=UTC) + timedelta(minutes=number, hours=hours):%d/%b/%y %I:%M %p}"

    agent, customer = chance.randrange(50), chance.randrange(tickets // 20 + 1)
    authors = [f"agent:{agent}", f"customer:{customer}"]
    comments = [f"{when(n + 1)};{authors[n % 2]};{text(20)}" for n in range(chance.randrange(5))]
    row = [text(7), f"HELP-{number}", str(10_000 + number), chance.choice(["Bug", "Task"])]
    row += [chance.choice(["To Do", "In Progress", "Done"]), chance.choice(["Low", "Medium", "High"])]
    row += [f"Agent {agent}", authors[0], f"Customer {customer}", authors[1], when(0), when(5)]
    row += [chance.choice(WORDS[:20]), chance.choice(WORDS[20:200]), f"{text(20)}.\n{text(20)}."]
    row.append(chance.choice(["EU", "US", "APAC"]))
    row.append(f"HELP-{chance.randint(1, tickets)}" if number % 10 == 0 else "")
    row.append(f"{text(5)};{when(2)};{authors[0]};1800" if number % 5 == 0 else "")
    return row + comments + [""] * (4 - len(comments))


def _write_export(path: Path, tickets: int) -> None:
    chance = random.Random(tickets)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        writer.writerows(_row(number, tickets, chance) for number in range(1, tickets + 1))


def _import(database: Database, export: Path, tickets: int) -> tuple[float, float]:
    """The seconds that it took, and its peak resident memory in MiB."""
    command = [str(database.binary), "import", str(export), "--tenant", TENANT, "--json"]
    settings = environment(database.settings)
    started = time.perf_counter()
    with subprocess.Popen(command, env=settings, cwd=database.scratch, stdout=subprocess.PIPE) as process:
        report = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status != 0 or json.loads(report)["created"] != tickets:
        raise BenchError(f"the import did not create {tickets:,} tickets: {report[:1000]!r}")
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _dump(database: Database, folder: Path) -> None:
    """Saves the tenant's rows, a file a table."""
    ours = f"WHERE tenant_id = {database.tenant_id()}"
    filled = database.values(f"""
        SELECT tablename FROM pg_tables JOIN pg_attribute ON attrelid = format('%I.%I', schemaname, tablename)::regclass
        WHERE CASE WHEN attname = 'tenant_id'
              THEN query_to_xml(format('SELECT 1 FROM %I {ours} LIMIT 1', tablename), true, true, '')::text <> '' END""")
    if set(filled) != set(TABLES):
        raise BenchError(f"the import filled {sorted(filled)}: update TABLES in bench/imports.py")
    for table in TABLES:
        columns = database.values(f"""
            SELECT quote_ident(attname) FROM pg_attribute
            WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
            ORDER BY attnum""")
        database.values(f"\\copy (SELECT {', '.join(columns)} FROM {table} {ours}) TO {_quoted(folder / table)}")


def _copy(database: Database, folder: Path) -> float:
    """The seconds that it takes to load a dump."""
    # Indexes and constraints stay. Only the triggers that an import silences are silent.
    database.values("ALTER DATABASE postgres SET gate.bulk_load = 'on'")
    seconds = 0.0
    for table in TABLES:
        started = time.perf_counter()
        database.values(f"\\copy {table} FROM {_quoted(folder / table)}")
        seconds += time.perf_counter() - started
        # Untimed. Without statistics, checking the next table's foreign keys may use a slow index.
        database.values(f"ANALYZE {table}")
    return seconds


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def _measure(binary: Path, tickets: int, folder: Path) -> Figures:
    export = folder / "jira.csv"
    _write_export(export, tickets)
    with empty(binary, folder / "imported") as database:
        say(f"Importing {tickets:,} tickets")
        import_s, rss_mib = _import(database, export, tickets)
        _dump(database, folder)
    with empty(binary, folder / "copied") as database:
        say("Copying the same rows")
        copy_s = _copy(database, folder)
    return Figures(round(import_s, 2), round(copy_s, 2), round(rss_mib, 1))


def measure(binary: Path, sizes: list[int]) -> Results:
    parent = ROOT / "target" / "bench"
    parent.mkdir(parents=True, exist_ok=True)
    results: Results = {}
    for tickets in sorted(set(sizes)):
        with tempfile.TemporaryDirectory(prefix="import-", dir=parent) as folder:
            results[tickets] = _measure(binary, tickets, Path(folder))
    return results


def verdicts(results: Results) -> str:
    checks = []
    fewest = min(results)
    for tickets, figures in results.items():
        name, ratio = f"import of {tickets:,}", figures.import_s / figures.copy_s
        times = f"{figures.import_s:.1f} s against {figures.copy_s:.1f} s"
        checks.append((ratio <= MOST_RATIO, f"{name}: {ratio:.2f} times COPY, {times} (at most {MOST_RATIO})"))
        checks.append((figures.rss_mib < MOST_RSS_MIB, f"{name}: {figures.rss_mib:.1f} MiB (under {MOST_RSS_MIB})"))
        if tickets > fewest:
            slowdown = (figures.import_s / tickets) / (results[fewest].import_s / fewest)
            each = f"a ticket takes {slowdown:.2f} times as long as among {fewest:,}"
            checks.append((slowdown <= MOST_SLOWDOWN, f"{name}: {each} (at most {MOST_SLOWDOWN})"))
    return "\n".join(verdict(met, text) for met, text in checks)
