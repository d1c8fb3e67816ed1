"""Measures tickets-mcp beside Google's MCP Toolbox and pgbench."""

import argparse
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import agent, batches, database, imports, parity, report, workloads
from .load import Load, Pgbench, Round, Wrk
from .process import ROOT, BenchError, say
from .product import Product
from .server import Server
from .toolbox import Toolbox


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/run", description=__doc__, allow_abbrev=False)
    parser.add_argument("--tickets", type=positive, default=100_000, help="tickets to load (default: %(default)s)")
    parser.add_argument("--rounds", type=positive, default=5, help="rounds of each row (default: %(default)s)")
    parser.add_argument("--seconds", type=positive, default=3, help="length of a round (default: %(default)s)")
    names = [*workloads.NAMES, imports.NAME]
    parser.add_argument("--only", choices=names, action="append", help="a workload to run (default: all)")
    parser.add_argument(
        "--import-tickets", type=positive, nargs="+", default=[100_000], help="sizes to import (default: 100000)"
    )
    binary = ROOT / "target" / "release" / "tickets-mcp"
    parser.add_argument("--binary", type=Path, default=binary, help="measure this and the tickets-agent beside it")
    return parser.parse_args()


def interleave(loads: list[Load], rounds: int, seconds: int) -> dict[str, list[Round]]:
    """Takes turns, starting one further on each round, so that a busy spell on the machine favours nobody."""
    for load in loads:
        load.run(seconds=1, seed=0)  # Opens connections and fills caches.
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
        servers: list[Server] = [Product(db), Toolbox(db, chosen)]
        ready_ms = {server.name: server.ready_ms() for server in servers}
        for server in servers:
            stack.enter_context(server.running())
        say("Checking that the servers return the same data")
        for workload in chosen:
            parity.check(workload, servers)
        for workload in chosen:
            say(f"Measuring {workload.name}")
            loads: list[Load] = [*(Wrk(server, workload) for server in servers), Pgbench(db, workload)]
            measured = interleave(loads, options.rounds, options.seconds)
            results[workload.name] = {
                name: report.summarize(each, ready_ms.get(name)) for name, each in measured.items()
            }
        say("Measuring batches")
        batch_verdict = batches.verdict(*batches.measure(db))
        say("Measuring the agent")
        return results, f"{batch_verdict}\n{agent.verdicts(*agent.measure(db, options.tickets))}"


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
    imports.write(results, path)
    print(imports.verdicts(results))


def main() -> None:
    options = parse_options()
    # Unwinds like Ctrl-C, so the servers and the database are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    chosen = set(options.only or [*workloads.NAMES, imports.NAME])
    try:
        if chosen - {imports.NAME}:
            run_servers(options)
        if imports.NAME in chosen:
            run_imports(options)
    except BenchError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
