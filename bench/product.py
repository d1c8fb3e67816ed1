"""tickets-mcp as it is deployed: a key, the support agent's allow-list, row security and a log line a call."""

from .database import TENANT, Database
from .peer_sql import Arguments
from .process import Command
from .server import HOST, Record, Server
from .workloads import Call


class Product(Server):
    name = "tickets-mcp"
    ready_path = "/ready"

    def __init__(self, database: Database, grant: list[str] | None = None) -> None:
        super().__init__(database.scratch)
        self.binary = database.binary
        # One key makes every call, so its limit is set out of reach.
        self.settings = database.settings | {"TICKETS_RATE_LIMIT": "1000000", "TICKETS_TOOL_SURFACE_PROFILE": "full"}
        key = database.cli("key", "create", *(grant or ["--agent", "support", "--tenant", TENANT]))
        self.headers["Authorization"] = f"Bearer {key}"

    def command(self) -> Command:
        return [self.binary, "serve", "--bind", f"{HOST}:{self.port}"]

    def spell(self, call: Call) -> tuple[str, Arguments]:
        return call.tool, call.arguments

    def tickets(self, result: Record) -> list[Record]:
        content = result["structuredContent"]
        if "ticket" in content:
            return [content["ticket"] | {"history": content["history"]}]
        return list(content["tickets"])


class Traced(Product):
    """The same, sending a share of its calls' traces to a collector."""

    def __init__(self, database: Database, collector: str, ratio: float) -> None:
        super().__init__(database)
        self.settings |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector,
            "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
            "OTEL_TRACES_SAMPLER_ARG": str(ratio),
        }


class Untraced(Product):
    name = "tickets-mcp-no-export"
