"""What the agent costs: its memory when idle, and the time it adds to a tool call."""

import argparse
import json
import statistics
import sys
import tempfile
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from . import database, protocol
from .database import Database
from .process import ROOT, BenchError, Command, output
from .product import Product
from .report import verdict
from .server import HOST, PATIENCE_SECONDS, Program, Record

MOST_RSS_MIB = 30
MOST_ADDED_MS = 5
QUESTIONS = 30
CALLS_A_QUESTION = 10
TOOL = "get_ticket"
ANSWER = "Done."


class InstantModel(ThreadingHTTPServer):
    """Asks for one ticket a step. It times each from its reply to the agent's next request, and then directly."""

    def __init__(self, server: Product, direct: HTTPConnection, tickets: int) -> None:
        super().__init__((HOST, 0), _Completions)
        self.headers, self.direct, self.tickets = server.headers | {"Mcp-Name": TOOL}, direct, tickets
        self.through_agent_ms: list[float] = []
        self.direct_ms: list[float] = []
        self.ticket_id = ""
        self.replied_at = 0.0

    def delta(self, messages: list[Record], asked_at: float) -> Record:
        if messages[-1]["role"] == "tool":
            if f'"id":"{self.ticket_id}"' not in messages[-1]["content"]:
                return {"content": f"Not {self.ticket_id}: {messages[-1]['content']}"}
            self.through_agent_ms.append((asked_at - self.replied_at) * 1000)
            self._call_directly()
        if sum(message["role"] == "tool" for message in messages) == CALLS_A_QUESTION:
            return {"content": ANSWER}
        self.ticket_id = f"TKT-{1001 + len(self.direct_ms) % self.tickets}"
        function = {"name": TOOL, "arguments": json.dumps({"ticket_id": self.ticket_id})}
        return {"tool_calls": [{"index": 0, "id": f"call_{len(messages)}", "function": function}]}

    def _call_directly(self) -> None:
        """On a connection that stays open, as the agent's does."""
        body = protocol.body(1, TOOL, {"ticket_id": self.ticket_id}).encode()
        started = time.perf_counter()
        self.direct.request("POST", "/mcp", body, self.headers)
        text = self.direct.getresponse().read().decode()
        if f'"id":"{self.ticket_id}"' in text:
            self.direct_ms.append((time.perf_counter() - started) * 1000)


class _Completions(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: InstantModel

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        asked_at = time.perf_counter()
        chunk = {"choices": [{"delta": self.server.delta(json.loads(body)["messages"], asked_at)}]}
        events = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {len(events)}\r\n\r\n"
        self.server.replied_at = time.perf_counter()
        self.wfile.write((head + events).encode())


class Agent(Program):
    name = "tickets-agent"
    ready_path = "/health"

    def __init__(self, server: Product, model: InstantModel) -> None:
        super().__init__(server.scratch)
        self.binary = server.binary.with_name(self.name)
        self.settings = {
            "TICKETS_MCP_URL": f"http://{HOST}:{server.port}/mcp",
            "TICKETS_MCP_KEY": server.headers["Authorization"].removeprefix("Bearer "),
            "LLM_BASE_URL": f"http://{HOST}:{model.server_port}/v1",
            "LLM_MODEL": "instant",
        }

    def command(self) -> Command:
        return [self.binary, "serve", "--bind", f"{HOST}:{self.port}"]

    def ask(self) -> None:
        answer = output([self.binary, "ask", "Read ten tickets."], self.settings, self.scratch, PATIENCE_SECONDS)
        if answer != ANSWER:
            raise BenchError(f"the agent did not get its tickets: {answer:.300}")

    def idle_rss_mib(self) -> float:
        with self.running():
            time.sleep(1)
            return self.rss_mib()


def measure(db: Database, tickets: int) -> tuple[float, float, float]:
    """Idle MiB, and the median milliseconds of a call through the agent and made directly."""
    server = Product(db)
    with (
        server.running(),
        closing(HTTPConnection(HOST, server.port, timeout=PATIENCE_SECONDS)) as direct,
        InstantModel(server, direct, tickets) as model,
    ):
        threading.Thread(target=model.serve_forever, daemon=True).start()
        agent = Agent(server, model)
        try:
            for _ in range(QUESTIONS):
                agent.ask()
        finally:
            model.shutdown()
        if len(model.direct_ms) != QUESTIONS * CALLS_A_QUESTION:
            raise BenchError("the server refused a direct call")
        return agent.idle_rss_mib(), statistics.median(model.through_agent_ms), statistics.median(model.direct_ms)


def verdicts(rss_mib: float, through_agent_ms: float, direct_ms: float) -> str:
    added = through_agent_ms - direct_ms
    times = f"{through_agent_ms:.2f} ms against {direct_ms:.2f} ms directly"
    rows = [
        (rss_mib < MOST_RSS_MIB, f"agent when idle: {rss_mib:.1f} MiB (under {MOST_RSS_MIB})"),
        (added < MOST_ADDED_MS, f"agent adds to a call: {added:.2f} ms, {times} (under {MOST_ADDED_MS})"),
    ]
    return "\n".join(verdict(is_met, figures) for is_met, figures in rows)


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.agent", description=__doc__, allow_abbrev=False)
    binary = ROOT / "target" / "release" / "tickets-mcp"
    parser.add_argument("--binary", type=Path, default=binary, help="the server, with tickets-agent beside it")
    tickets = QUESTIONS * CALLS_A_QUESTION
    try:
        with (
            tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as scratch,
            database.loaded(parser.parse_args().binary.resolve(), tickets, Path(scratch)) as db,
        ):
            print(verdicts(*measure(db, tickets)))
    except BenchError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
