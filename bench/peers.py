"""The servers shown for comparison. Each has a tool for each of the peers' statements."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from .database import PEER_ROLE, Database
from .peer_sql import Arguments
from .process import ROOT, Command
from .server import CONNECTIONS, HOST, Record, Server
from .workloads import Call, Workload


class Peer(Server):
    def __init__(self, database: Database, workloads: list[Workload]) -> None:
        super().__init__(database.scratch)
        by_name = {call.statement.name: call.statement for workload in workloads for call in workload.calls}
        self.statements = list(by_name.values())

    def spell(self, call: Call) -> tuple[str, Arguments]:
        return call.statement.name, call.statement.arguments


class PythonSdk(Peer):
    name = "python-sdk"
    ready_path = "/ready"

    def __init__(self, database: Database, workloads: list[Workload]) -> None:
        super().__init__(database, workloads)
        self.settings = database.login(PEER_ROLE, database.peer_password)
        self.config = database.scratch / "python-sdk.json"
        self.config.write_text(json.dumps(self.statements, default=asdict))

    def command(self) -> Command:
        program = Path(__file__).with_name("python_sdk_server.py")
        # -P keeps this folder's modules from hiding the libraries'.
        return [sys.executable, "-P", program, self.config, HOST, str(self.port), str(CONNECTIONS)]

    def tickets(self, result: Record) -> list[Record]:
        return list(json.loads(result["content"][0]["text"]))


class DbHub(Peer):
    name = "dbhub"
    ready_path = "/healthz"

    def __init__(self, database: Database, workloads: list[Workload]) -> None:
        super().__init__(database, workloads)
        # A DSN cannot hold a socket's path. Given no host, the driver takes PGHOST.
        self.settings = database.login(PEER_ROLE, database.peer_password) | {"NODE_ENV": "production"}
        dsn = f"postgres://{PEER_ROLE}:{database.peer_password}@:5432/postgres"
        tables = [_table("sources", id="tickets", dsn=dsn, pool_max_connections=CONNECTIONS)]
        for each in self.statements:
            tables.append(_table("tools", name=each.name, description=each.name, source="tickets", statement=each.sql))
            tables += [_table("tools.parameters", **parameter) for parameter in each.parameters()]
        self.config = database.scratch / "dbhub.toml"
        self.config.write_text("\n".join(tables))

    def command(self) -> Command:
        program = ROOT / ".tools/bench/npm/node_modules/@bytebase/dbhub/dist/index.js"
        address = ["--transport", "http", "--host", HOST, "--port", str(self.port)]
        return ["node", program, "--config", self.config, *address]

    def tickets(self, result: Record) -> list[Record]:
        return list(json.loads(result["content"][0]["text"])["data"]["statements"][0]["rows"])


def _table(array: str, /, **fields: object) -> str:
    """One table of a TOML array."""
    return f"[[{array}]]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in fields.items())
