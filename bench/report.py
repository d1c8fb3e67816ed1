"""The table, the verdicts and target/bench.json."""

import json
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

from .load import Round
from .product import Product
from .toolbox import Toolbox

LEAST_RATIO = 1.0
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


def write(results: Results, path: Path) -> None:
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


def verdicts(results: Results) -> str:
    checks = []
    for workload, servers in results.items():
        ratio = servers[Product.name].calls_per_s / servers[Toolbox.name].calls_per_s
        checks.append((ratio >= LEAST_RATIO, f"{workload}: {ratio:.2f} times Toolbox (at least {LEAST_RATIO})"))
    ours = [servers[Product.name] for servers in results.values()]
    memory = max(figures.rss_mib for figures in ours if figures.rss_mib is not None)
    ready = max(figures.ready_ms for figures in ours if figures.ready_ms is not None)
    checks.append((memory < MOST_RSS_MIB, f"memory: {memory:.1f} MiB (under {MOST_RSS_MIB})"))
    checks.append((ready <= MOST_READY_MS, f"ready: {ready:.0f} ms (within {MOST_READY_MS})"))
    return "\n".join(f"{'met' if met else 'MISSED':<6} {text}" for met, text in checks)
