"""What an agent's rules add to a write, and its scope to a search. Each is timed in turn with the same call without."""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from . import protocol, report, workloads
from .database import TENANT, Database, loaded
from .peer_sql import Arguments
from .process import BenchError, say
from .product import Product

NAME = "rules"
RULES, MOST_ADDED, MOST_SCOPED = 50, 0.10, 1.5
WRITES, WARM_UP, SEARCH_ROUNDS = 600, 60, 7
GRANT = "include: [search_tickets, ticket_update]\nauto_approve: [ticket_update]\n"

Results = dict[str, dict[str, float]]


def _rules() -> list[object]:
    """All are about the field that is written, and four in five have a `where`. None stops the write."""
    conditions: list[Callable[[int], object]] = [
        lambda n: {"tag": f"label-{n}"},
        lambda n: {"team": f"Team {n}", "unresolved": True},
        lambda n: {"organization": f"Company {n}", "organization_tier": "enterprise"},
        lambda n: {"custom_fields": {"plan": f"plan-{n}"}},
    ]
    rules: list[object] = []
    for n in range(RULES):
        rule = {"name": f"rule-{n}", "then": ("allow", "ask", "deny")[n % 3], "field": ["priority", "category"]}
        rules.append(rule | ({"where": conditions[n % 5](n)} if n % 5 < 4 else {"to": "urgent"}))
    return rules


def _scopes(database: Database) -> dict[str, Arguments]:
    """The team and the tag that are in the middle by their number of tickets, and the largest organization."""

    def named(table: str, counted: str, place: str) -> str:
        return database.values(f"""
            WITH sized AS (SELECT name, (SELECT count(*) FROM {counted} = n.id AND tenant_id = n.tenant_id) AS size
                           FROM {table} n WHERE tenant_id = {database.tenant_id()})
            SELECT name FROM sized ORDER BY size DESC, name OFFSET {place} LIMIT 1""")[0]

    middle = "(SELECT count(*) / 2 FROM sized)"
    return {
        "team": {"team": named("teams", "tickets WHERE team_id", middle)},
        "tag": {"tag": named("tags", "ticket_tags WHERE tag_id", middle)},
        "organization": {"organization": named("organizations", "tickets WHERE organization_id", "0")},
    }


class _Agents:
    """One server, and a key for each config."""

    def __init__(self, database: Database, configs: dict[str, str]) -> None:
        folder = database.scratch / "agent-config"
        folder.mkdir()
        for name, config in configs.items():
            (folder / f"{name}.yml").write_text(GRANT + config)
        self.server = Product(database, ["--agent", "plain", "--tenant", TENANT])
        self.keys = {name: database.cli("key", "create", "--agent", name, "--tenant", TENANT) for name in configs}

    def milliseconds(self, agent: str, tool: str, arguments: Arguments) -> float:
        self.server.headers["Authorization"] = f"Bearer {self.keys[agent]}"
        body = protocol.body(1, tool, arguments)
        started = time.perf_counter()
        self.server.post(tool, body)
        return (time.perf_counter() - started) * 1000


def _writes(agents: _Agents, numbers: range) -> dict[str, float]:
    """Each ticket's category is set, and by the next write set back, so that later runs find the same."""
    times: dict[str, list[float]] = {"plain": [], "ruled": []}
    for turn, number in enumerate(numbers[: WARM_UP + WRITES]):
        changes: list[Arguments] = [{"category": "Measured"}, {"clear": "category"}]
        for agent, change in zip(sorted(times, reverse=turn % 2 == 1), changes, strict=True):
            times[agent].append(agents.milliseconds(agent, "ticket_update", {"ticket_id": f"TKT-{number}"} | change))
    return {
        "with_ms": statistics.median(times["ruled"][WARM_UP:]),
        "without_ms": statistics.median(times["plain"][WARM_UP:]),
    }


def _searches(agents: _Agents, agent: str, scope: Arguments, calls: list[Arguments]) -> dict[str, float]:
    """The mean over the calls of each one's median, so that a slow sort of search counts in full."""
    medians: dict[str, list[float]] = {"with_ms": [], "without_ms": [], "as_filter_ms": []}
    for arguments in (each for each in calls if not each.keys() & scope.keys()):
        try:
            agents.milliseconds(agent, "search_tickets", arguments)
        except BenchError as error:
            # A customer or an organization outside the scope is unknown there.
            if "is not known" in str(error):
                continue
            raise
        ways = [(agent, arguments), ("plain", arguments), ("plain", arguments | scope)]
        rounds = [
            [agents.milliseconds(who, "search_tickets", what) for who, what in ways] for _ in range(SEARCH_ROUNDS)
        ]
        for name, times in zip(medians, zip(*rounds, strict=True), strict=True):
            medians[name].append(statistics.median(times))
    return {name: statistics.mean(times) for name, times in medians.items()}


def measure(binary: Path, tickets: int, scratch: Path) -> Results:
    with loaded(binary, tickets, scratch) as database:
        reading, *searching = workloads.build(database)
        scopes = _scopes(database)
        configs = {"plain": "", "ruled": f"rules: {json.dumps(_rules())}"}
        agents = _Agents(database, configs | {name: f"scope: {json.dumps(scope)}" for name, scope in scopes.items()})
        results: Results = {}
        with agents.server.running():
            for name in scopes:
                say(f"Measuring searches in the scope {scopes[name]}")
                for workload in searching:
                    calls = [call.arguments for call in workload.calls]
                    results[f"{workload.name} in one {name}"] = _searches(agents, name, scopes[name], calls)
            say("Measuring writes")
            results["write"] = _writes(agents, reading.numbers or range(0))
        return results


def verdicts(results: Results) -> str:
    lines = []
    for name, times in results.items():
        ratio, most = times["with_ms"] / times["without_ms"], 1 + MOST_ADDED if name == "write" else MOST_SCOPED
        figures = (
            f"{ratio:.2f} times, {times['with_ms']:.2f} ms against {times['without_ms']:.2f} ms (at most {most:g})"
        )
        if "as_filter_ms" in times:
            figures += (
                f"; {times['with_ms'] / times['as_filter_ms']:.2f} times the search for the same tickets by a filter"
            )
        what = f"a write under {RULES} rules" if name == "write" else name
        lines.append(report.verdict(ratio <= most, f"{what}: {figures}"))
    return "\n".join(lines)
