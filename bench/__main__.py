"""Measures tickets-mcp beside Google's MCP Toolbox, the Python SDK, DBHub and pgbench."""

import argparse
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

from . import (
    agent,
    batches,
    database,
    imports,
    jobs,
    long_comments,
    parity,
    protocol,
    recall,
    report,
    rules,
    scale,
    span_sink,
    workloads,
    writes,
)
from .load import Load, Pgbench, Round, Wrk
from .peers import DbHub, PythonSdk
from .process import ROOT, BenchError, say
from .product import Traced, Untraced
from .server import Server
from .toolbox import Toolbox

Found = TypeVar("Found")
USUAL = [*workloads.NAMES, writes.NAME, long_comments.NAME, rules.NAME]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/run", description=__doc__, allow_abbrev=False)
    parser.add_argument("--tickets", type=positive, default=100_000, help="tickets to load (default: %(default)s)")
    parser.add_argument("--rounds", type=positive, default=5, help="rounds of each row (default: %(default)s)")
    parser.add_argument("--seconds", type=positive, default=2, help="length of a round (default: %(default)s)")
    names = [*USUAL, imports.NAME, jobs.NAME, scale.NAME, scale.SEARCH, recall.NAME]
    parser.add_argument("--only", choices=names, action="append", help=f"what to run (default: {', '.join(USUAL)})")
    parser.add_argument("--trace-ratio", type=float, default=0.1, help="share of calls traced (default: %(default)s)")
    parser.add_argument(
        "--import-tickets", type=positive, nargs="+", default=[100_000], help="sizes to import (default: 100000)"
    )
    parser.add_argument("--gitbugs", type=Path, help="for recall: the folder seamonkey of github.com/av9ash/gitbugs")
    binary = ROOT / "target" / "release" / "tickets-mcp"
    parser.add_argument("--binary", type=Path, default=binary, help="measure this and the tickets-agent beside it")
    options = parser.parse_args()
    if recall.NAME in (options.only or []) and not options.gitbugs:
        parser.error("--only recall needs --gitbugs, the folder seamonkey of github.com/av9ash/gitbugs")
    return options


def interleave(loads: list[Load], rounds: int, seconds: int) -> dict[str, list[Round]]:
    """Takes turns, starting one further on each round, so that a busy spell on the machine favours nobody."""
    for load in loads:
        load.run(seconds, seed=0)  # Opens connections, settles plans and fills caches.
    measured: dict[str, list[Round]] = {load.name: [] for load in loads}
    for number in range(rounds):
        first = number % len(loads)
        for load in loads[first:] + loads[:first]:
            measured[load.name].append(load.run(seconds, seed=number + 1))
    return measured


def measure(options: argparse.Namespace) -> tuple[report.Results, str]:
    results: report.Results = {}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp")))
        db = stack.enter_context(database.loaded(options.binary.resolve(), options.tickets, scratch))
        chosen = [workload for workload in workloads.build(db) if workload.name in (options.only or workloads.NAMES)]
        sink = stack.enter_context(span_sink.running())
        judged: list[Server] = [Traced(db, sink.url, options.trace_ratio), Toolbox(db, chosen)]
        untraced, shown = Untraced(db), [PythonSdk(db, chosen), DbHub(db, chosen)]
        servers = [*judged, untraced, *shown]
        ready_ms = {server.name: server.ready_ms() for server in servers}
        for server in servers:
            stack.enter_context(server.running())
        say("Checking that the servers return the same data")
        for workload in chosen:
            parity.check(workload, servers)
        for workload in chosen:
            say(f"Measuring {workload.name}")
            versions = (protocol.VERSION, protocol.OLDER_VERSION)
            loads: list[Load] = [Wrk(server, workload, version) for version in versions for server in judged]
            loads.append(Wrk(untraced, workload, protocol.VERSION))
            measured = interleave(loads, options.rounds, options.seconds)
            # No target rests on these, so they get fewer rounds.
            loads = [
                *(Wrk(server, workload, version) for version in versions for server in shown),
                Pgbench(db, workload),
            ]
            measured |= interleave(loads, (options.rounds + 1) // 2, options.seconds)
            results[workload.name] = {
                name: report.summarize(each, ready_ms.get(name)) for name, each in measured.items()
            }
        if not sink.received_bytes:
            raise BenchError("tickets-mcp exported no spans")
        traces = (
            f"tickets-mcp traced {options.trace_ratio:.0%} of calls: {sink.received_bytes / 2**20:.1f} MiB of spans"
        )
        say("Measuring batches")
        batch_verdict = batches.verdict(*batches.measure(db))
        say("Measuring the agent")
        return results, f"{batch_verdict}\n{agent.verdicts(*agent.measure(db, options.tickets))}\n{traces}"


def run_servers(options: argparse.Namespace) -> None:
    path = ROOT / "target" / "bench.json"
    path.unlink(missing_ok=True)
    results, other_verdicts = measure(options)
    report.write(results, path)
    print(report.table(results), report.verdicts(results), sep="\n\n")
    print(other_verdicts)


def run_imports(options: argparse.Namespace) -> None:
    path = ROOT / "target" / "bench-import.json"
    path.unlink(missing_ok=True)
    results = imports.measure(options.binary.resolve(), options.import_tickets)
    report.write(results, path)
    print(imports.verdicts(results))


def run_scale(options: argparse.Namespace) -> None:
    path = ROOT / "target" / "bench-scale.json"
    path.unlink(missing_ok=True)
    results = scale.measure(options.binary.resolve(), options.tickets, only_search=scale.NAME not in options.only)
    report.write(results, path)
    print(scale.verdicts(results))


def run_in_scratch(name: str, measure_in: Callable[[Path], Found], verdicts: Callable[[Found], str]) -> None:
    path = ROOT / "target" / f"bench-{name}.json"
    path.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as scratch:
        results = measure_in(Path(scratch))
    report.write(results, path)
    print(verdicts(results))


def main() -> None:
    options = parse_options()
    # Unwinds like Ctrl-C, so the servers and the database are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    chosen = set(options.only or USUAL)
    binary: Path = options.binary.resolve()
    try:
        if chosen & set(workloads.NAMES):
            run_servers(options)
        if writes.NAME in chosen:
            run_in_scratch(writes.NAME, partial(writes.measure, binary), report.table)
        if long_comments.NAME in chosen:
            run_in_scratch(long_comments.NAME, partial(long_comments.measure, binary), long_comments.verdicts)
        if jobs.NAME in chosen:
            run_in_scratch(jobs.NAME, partial(jobs.measure, binary), jobs.verdicts)
        if rules.NAME in chosen:
            run_in_scratch(rules.NAME, partial(rules.measure, binary, options.tickets), rules.verdicts)
        if imports.NAME in chosen:
            run_imports(options)
        if chosen & {scale.NAME, scale.SEARCH}:
            run_scale(options)
        if recall.NAME in chosen:
            run_in_scratch(recall.NAME, partial(recall.measure, binary, options.gitbugs), recall.verdicts)
    except BenchError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
