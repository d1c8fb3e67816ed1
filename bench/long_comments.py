"""The server's peak memory when a dozen callers read a ticket whose comments would fill over a hundred pages."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import protocol, report
from .database import TENANT, empty
from .process import BenchError
from .product import Product

NAME = "long_comments"
COMMENTS, CHARACTERS, CALLERS, CALLS, MOST_MIB = 110, 49_000, 12, 120, 60


def measure(binary: Path, scratch: Path) -> dict[str, float]:
    with empty(binary, scratch / "data") as database:
        writer = Product(database, ["--all-tools", "--no-approval", "--tenant", TENANT])
        with writer.running():
            made = writer.post("ticket_create", protocol.body(1, "ticket_create", {"subject": "A long thread"}))
            ticket = {"ticket_id": made["structuredContent"]["ticket"]["id"]}
            for number in range(COMMENTS):
                text = (f"Line of log {number}. " * CHARACTERS)[:CHARACTERS]
                writer.post("comment_create", protocol.body(1, "comment_create", ticket | {"body": text}))
        server = Product(database)
        with server.running(), ThreadPoolExecutor(CALLERS) as callers:
            body = protocol.body(1, "get_ticket", ticket)
            pages = callers.map(lambda _: server.post("get_ticket", body), range(CALLS))
            if not all(page["structuredContent"]["has_more"] for page in pages):
                raise BenchError("the long thread came in one page")
            # Only Linux keeps the peak. Elsewhere the size just afterwards has to do.
            status = Path(f"/proc/{server.pid}/status")
            peak = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
            return {"rss_mib": round(int(peak[1]) / 1024 if peak else server.rss_mib(), 1)}


def verdicts(results: dict[str, float]) -> str:
    text = f"{CALLERS} readers of {COMMENTS} long comments: {results['rss_mib']} MiB at the peak (at most {MOST_MIB})"
    return report.verdict(results["rss_mib"] <= MOST_MIB, text)
