"""Google's MCP Toolbox, with a tool for each of the peers' statements."""

import json
import sysconfig
from pathlib import Path

from .database import PEER_ROLE, Database
from .peer_sql import Statement
from .peers import Peer
from .process import Command
from .server import CONNECTIONS, HOST, Record
from .workloads import Workload


class Toolbox(Peer):
    name = "toolbox"
    ready_path = "/"

    def __init__(self, database: Database, workloads: list[Workload]) -> None:
        super().__init__(database, workloads)
        # The Go program itself: the package's launcher would add Python's start-up and hide its memory.
        self.binary = Path(sysconfig.get_path("purelib")) / "toolbox_server" / "bin" / "toolbox"
        self.binary.chmod(0o755)
        documents = [_source(database), *map(_tool, self.statements)]
        self.config = database.scratch / "toolbox.yaml"
        self.config.write_text("\n---\n".join(map(json.dumps, documents)))

    def command(self) -> Command:
        quiet = ["--disable-version-check", "--disable-reload", "--log-level", "ERROR"]
        return [self.binary, "--config", self.config, "--address", HOST, "--port", str(self.port), *quiet]

    def tickets(self, result: Record) -> list[Record]:
        return [json.loads(block["text"]) for block in result["content"]]


def _source(database: Database) -> Record:
    return {
        "kind": "source",
        "name": "tickets",
        "type": "postgres",
        "host": "localhost",
        "port": "5432",
        "database": "postgres",
        "user": PEER_ROLE,
        "password": database.peer_password,
        # This `host` replaces the one above with the Unix socket.
        "queryParams": {"host": str(database.socket_dir), "pool_max_conns": str(CONNECTIONS)},
    }


def _tool(statement: Statement) -> Record:
    return {
        "kind": "tool",
        "name": statement.name,
        "type": "postgres-sql",
        "source": "tickets",
        "description": statement.name,
        "statement": statement.sql,
        "parameters": statement.parameters(),
    }
