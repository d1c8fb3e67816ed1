"""Usage: llama.py LLAMA_SERVER MODEL. Proves the wire format against a real llama-server, and nothing about quality."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from processes import BINARY, expect, free_port, run, stopping

AGENT = str(Path(BINARY).with_name("tickets-agent"))
TICKET = "TKT-1004"


@dataclass
class Exchange:
    request: dict[str, Any]
    status: int
    response: str = ""

    def deltas(self) -> list[dict[str, Any]]:
        chunks = [json.loads(line[6:]) for line in self.response.splitlines() if line.startswith("data: {")]
        return [choice["delta"] for chunk in chunks for choice in chunk.get("choices", [])]


@contextmanager
def connected(port: int) -> Iterator[HTTPConnection]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=180)) as connection:
        yield connection


@contextmanager
def recording(port: int, exchanges: list[Exchange]) -> Iterator[int]:
    """Gives the port of a relay that changes nothing in either direction."""

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            with connected(port) as connection:
                connection.request("POST", self.path, body, dict(self.headers))
                response = connection.getresponse()
                exchanges.append(exchange := Exchange(json.loads(body), response.status))
                self.send_response_only(response.status)
                self.send_header("Content-Type", response.headers["Content-Type"])
                self.end_headers()
                for line in response:
                    exchange.response += line.decode()
                    self.wfile.write(line)

    with HTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay.server_port
        relay.shutdown()


def wait_for_model(process: subprocess.Popen[str], port: int) -> None:
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with connected(port) as connection, suppress(ConnectionError):
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.1)
    raise SystemExit("FAILED llama-server did not start")


def judge(exchanges: list[Exchange], llama_port: int, subject: str) -> None:
    expect("llama-server accepts both requests", [exchange.status for exchange in exchanges], [200, 200])
    first, second = exchanges
    fragments = [call for delta in first.deltas() for call in delta.get("tool_calls", [])]
    expect("it streams a call in fragments", len(fragments) > 1, True)
    *_, asked, answered = second.request["messages"]
    [call] = asked["tool_calls"]
    parsed = call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])
    expect("the agent puts them together", parsed, (fragments[0]["id"], "get_ticket", {"ticket_id": TICKET}))
    expect(
        "the call runs on the server", (answered["tool_call_id"], subject in answered["content"]), (call["id"], True)
    )
    with connected(llama_port) as connection:
        connection.request("POST", "/apply-template", json.dumps(second.request))
        expect("its result enters the model's prompt", subject in json.load(connection.getresponse())["prompt"], True)
    expect("the model goes on from there", len(second.deltas()) > 1, True)


def main() -> None:
    llama_server, model = sys.argv[1:]
    llama_port, port = free_port(), free_port()
    llama = [llama_server, "--model", model, "--host", "127.0.0.1", "--port", str(llama_port), "--jinja"]
    llama += ["--chat-template-file", str(Path(__file__).with_suffix(".jinja")), "--temp", "0", "--predict", "64"]
    llama += ["--ctx-size", "4096", "--parallel", "1", "--threads", "1", "--log-verbosity", "1"]
    exchanges: list[Exchange] = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = {name: os.environ[name] for name in ["PATH", "HOME", "TICKETS_PG_BIN"] if name in os.environ}
        env |= {"TICKETS_DATA_DIR": str(folder / "data"), "TICKETS_LOG": "warn"}
        loading = stack.enter_context(stopping(subprocess.Popen(llama, env=env, text=True)))
        stack.callback(run, [BINARY, "db", "stop"], env)
        key = run([BINARY, "key", "create", "--agent", "support"], env).strip()
        call = [BINARY, "call", "--agent", "support", "get_ticket", json.dumps({"ticket_id": TICKET})]
        ticket = json.loads(run(call, env))["ticket"]
        serve = [BINARY, "serve", "--bind", f"127.0.0.1:{port}"]
        stack.enter_context(stopping(subprocess.Popen(serve, env=env, cwd="/", text=True)))
        wait_for_model(loading, llama_port)
        relay_port = stack.enter_context(recording(llama_port, exchanges))
        settings = {"TICKETS_MCP_URL": f"http://127.0.0.1:{port}/mcp", "TICKETS_MCP_KEY": key}
        settings |= {"LLM_BASE_URL": f"http://127.0.0.1:{relay_port}/v1", "LLM_MODEL": "SmolLM2-135M-Instruct"}
        # So small a model cannot answer from a result, so the agent's exit status says nothing.
        subprocess.run([AGENT, "ask", "--max-steps", "2", f"Show {TICKET}"], env=env | settings, cwd="/", check=False)
        judge(exchanges, llama_port, ticket["subject"])


if __name__ == "__main__":
    main()
