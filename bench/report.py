"""The table, the verdicts and target/bench.json."""

import json
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

from . import protocol
from .load import Round, row_name
from .product import Product
from .toolbox import Toolbox

# As multiples of Toolbox's.
LEAST_SPEED = {"get_ticket": 1.2, "search_tickets": 1.0, "search_tickets_text": 1.0}
MOST_P99 = 0.5
MOST_MEMORY = 0.25

MOST_RSS_MIB = 30
MOST_READY_MS = 200


@dataclass(frozen=True)
class Figures:
    calls_per_s: float
    p99_ms: float
    rss_mib: float | None
    ready_ms: float | None
    rounds: list[int]


# By workload, then by server.
Results = dict[str, dict[str, Figures]]


def summarize(rounds: list[Round], ready_ms: float | None) -> Figures:
    memory = [each.rss_mib for each in rounds if each.rss_mib is not None]
    return Figures(
        calls_per_s=round(statistics.median(each.calls_per_s for each in rounds), 1),
        p99_ms=round(statistics.median(each.p99_ms for each in rounds), 2),
        rss_mib=round(max(memory), 1) if memory else None,
        ready_ms=None if ready_ms is None else round(ready_ms, 1),
        rounds=[round(each.calls_per_s) for each in rounds],
    )


def write(results: object, path: Path) -> None:
    path.write_text(json.dumps(results, default=asdict, indent=2) + "\n")


def table(results: Results) -> str:
    rows = [["Workload", "Server", "Calls/s", "Range", "p99 ms", "RSS MiB", "Ready ms"]]
    for workload, servers in results.items():
        for server, figures in servers.items():
            speed = [f"{figures.calls_per_s:,.0f}", f"{min(figures.rounds):,}-{max(figures.rounds):,}"]
            rest = ["" if n is None else f"{n:.1f}" for n in (figures.p99_ms, figures.rss_mib, figures.ready_ms)]
            rows.append([workload, server, *speed, *rest])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    sides = "<<>>>>>"
    lines = (" | ".join(f"{c:{s}{w}}" for c, s, w in zip(row, sides, widths, strict=True)) for row in rows)
    return "\n".join(f"| {line} |" for line in lines)


def verdict(is_met: bool, text: str) -> str:
    return f"{'met' if is_met else 'MISSED':<6} {text}"


def verdicts(results: Results) -> str:
    lines = []
    for workload, servers in results.items():
        for version in (protocol.VERSION, protocol.OLDER_VERSION):
            ours, theirs = (servers[row_name(name, version)] for name in (Product.name, Toolbox.name))
            speed, p99 = ours.calls_per_s / theirs.calls_per_s, ours.p99_ms / theirs.p99_ms
            row, least = f"{workload}, {version}", LEAST_SPEED[workload]
            lines += [
                verdict(speed >= least, f"{row}: {speed:.2f} times Toolbox's calls (at least {least})"),
                verdict(p99 <= MOST_P99, f"{row}: {p99:.2f} times Toolbox's p99 (at most {MOST_P99})"),
            ]
    memory = _largest_rss_mib(results, Product.name)
    share = memory / _largest_rss_mib(results, Toolbox.name)
    ready = max(servers[Product.name].ready_ms or 0 for servers in results.values())
    lines += [
        verdict(share <= MOST_MEMORY, f"memory: {share:.2f} times Toolbox's (at most {MOST_MEMORY})"),
        verdict(memory < MOST_RSS_MIB, f"memory: {memory:.1f} MiB (under {MOST_RSS_MIB})"),
        verdict(ready <= MOST_READY_MS, f"ready: {ready:.0f} ms (within {MOST_READY_MS})"),
    ]
    return "\n".join(lines)


def _largest_rss_mib(results: Results, server: str) -> float:
    return max(servers[server].rss_mib or 0 for servers in results.values())
