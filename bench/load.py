"""One timed round of one workload: wrk for a server, pgbench for the database alone."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from . import protocol
from .database import PEER_ROLE, Database
from .process import BenchError, output
from .server import CONNECTIONS, HOST, PATIENCE_SECONDS, Server
from .workloads import Workload


@dataclass(frozen=True)
class Round:
    calls_per_s: float
    p99_ms: float
    rss_mib: float | None


class Load(Protocol):
    name: str

    def run(self, seconds: int, seed: int) -> Round: ...


def row_name(server: str, version: str) -> str:
    return server if version == protocol.VERSION else f"{server}@{version}"


class Wrk:
    def __init__(self, server: Server, workload: Workload, version: str) -> None:
        self.name = row_name(server.name, version)
        self.server = server
        self.headers = protocol.in_version(server.headers, version)
        self.calls = server.scratch / f"{self.name}-{workload.name}.tsv"
        with self.calls.open("w") as file:
            for line, call in enumerate(workload.calls, start=1):
                if call.answer is None:
                    raise BenchError(f"{call.arguments} has no answer to check replies against")
                tool, arguments = server.spell(call)
                body = protocol.body(line, tool, arguments, version)
                print(tool, call.answer.first_ticket, call.answer.rows, body, sep="\t", file=file)

    def run(self, seconds: int, seed: int) -> Round:
        server = self.server
        # The script ends the round.
        command: list[str | Path] = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds + 15}s", "--timeout", "10s"]
        for name, value in self.headers.items():
            command += ["-H", f"{name}: {value}"]
        script = Path(__file__).with_name("wrk.lua")
        command += ["-s", script, f"http://{HOST}:{server.port}/mcp", "--", self.calls, str(seed)]
        command += [str(seconds), str(CONNECTIONS)]
        printed = output(command, {}, server.scratch, seconds + PATIENCE_SECONDS)
        found = re.search(r"^RESULT (\d+) (\d+) (\d+) (\d+) (\d+)(.*)", printed, re.MULTILINE)
        if not found:
            raise BenchError(f"wrk gave no result:\n{printed}")
        calls, microseconds, p99, wrong, lost = map(int, found.groups()[:5])
        if wrong or lost or not calls or not microseconds:
            raise BenchError(f"{self.name}: {calls} replies, {wrong} wrong and {lost} lost.{found[6]}")
        return Round(calls / microseconds * 1e6, p99 / 1000, server.rss_mib())


class Pgbench:
    name = "pgbench"

    def __init__(self, database: Database, workload: Workload) -> None:
        self.login = database.login(PEER_ROLE, database.peer_password)
        self.folder = database.scratch / f"pgbench-{workload.name}"
        self.folder.mkdir()
        self.options: list[str] = []
        if numbers := workload.numbers:
            sql = workload.calls[0].statement.sql.replace("$1", ":number")
            self._add_script(0, f"\\set number random({numbers[0]}, {numbers[-1]})\n{sql}")
            return
        # pgbench cannot choose among strings, so each call is a script with variables of its own.
        for index, call in enumerate(workload.calls):
            sql = call.statement.sql
            for position, value in enumerate(call.statement.arguments.values(), start=1):
                sql = sql.replace(f"${position}", f":v{index}_{position}")
                self.options.append(f"--define=v{index}_{position}={value}")
            self._add_script(index, sql)

    def _add_script(self, index: int, sql: str) -> None:
        (self.folder / f"{index}.sql").write_text(f"{sql};\n")
        self.options.append(f"--file={index}.sql")

    def run(self, seconds: int, seed: int) -> Round:
        command = ["pgbench", "--no-vacuum", "--protocol=prepared", f"--client={CONNECTIONS}", f"--time={seconds}"]
        command += [f"--random-seed={seed}", "--log", "--log-prefix=times", *self.options]
        printed = output(command, self.login, self.folder, seconds + PATIENCE_SECONDS)
        found = re.search(r"^tps = ([\d.]+)", printed, re.MULTILINE)
        if not found or "number of failed transactions: 0 " not in printed:
            raise BenchError(f"pgbench did not run cleanly:\n{printed}")
        [log] = self.folder.glob("times.*")
        microseconds = sorted(int(line.split()[2]) for line in log.read_text().splitlines())
        log.unlink()
        return Round(float(found[1]), microseconds[len(microseconds) * 99 // 100] / 1000, None)
