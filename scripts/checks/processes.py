"""Runs the debug build, and other programs, for the checks."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.request import HTTPCookieProcessor, build_opener

ROOT = Path(__file__).resolve().parents[2]
BINARY = str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/tickets-mcp")
AGENT_BINARY = str(Path(BINARY).with_name("tickets-agent"))
READ_TOOLS = ["count_tickets", "get_ticket", "search_ticket_events", "search_tickets"]
REFUNDED_TICKETS = ["TKT-1004", "TKT-1005"]


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"FAILED {what}: found {found!r}, wanted {wanted!r}")
    print(f"ok {what}", flush=True)


def run(command: Sequence[str], env: Mapping[str, str], stdin: str = "") -> str:
    """Returns stdout. It runs outside the repository, so that no .env or agent-config/ is picked up."""
    done = subprocess.run(
        command, env=env, cwd="/", input=stdin, capture_output=True, text=True, timeout=180, check=False
    )
    if done.returncode != 0:
        raise SystemExit(f"FAILED {' '.join(command)}\n{done.stdout}{done.stderr}")
    return done.stdout


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def stopping(process: subprocess.Popen[str]) -> Iterator[subprocess.Popen[str]]:
    try:
        yield process
    finally:
        process.terminate()
        process.wait(timeout=30)


def wait_until_healthy(process: subprocess.Popen[str], check: Sequence[str], env: Mapping[str, str]) -> None:
    deadline = time.monotonic() + 60
    while subprocess.run(check, env=env, cwd="/", capture_output=True, check=False).returncode != 0:
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"FAILED {process.args!r} did not become healthy")
        time.sleep(0.1)


def chat_link(process: subprocess.Popen[str], log: Path) -> str:
    """Waits for the link that the agent prints."""
    deadline = time.monotonic() + 60
    while not (link := re.search(r"Chat page: (\S+)\n", log.read_text())):
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"FAILED {process.args!r} printed no link\n{log.read_text()}")
        time.sleep(0.1)
    return link[1]


def open_chat_link(process: subprocess.Popen[str], log: Path) -> str:
    """The page that the link leads to."""
    with build_opener(HTTPCookieProcessor()).open(chat_link(process, log)) as page:
        return str(page.read().decode())


def expect_mention(what: str, text: str, part: str) -> None:
    expect(what, part if part in text else text, part)
