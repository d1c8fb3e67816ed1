"""How many writes the server takes a second: those that need no approval, and those that a person approves."""

import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from . import protocol, report
from .database import TENANT, Database, empty
from .load import Round
from .process import BenchError, say
from .product import Product
from .server import HOST, PATIENCE_SECONDS

NAME = "writes"
TICKETS, CLIENTS, ROUNDS, WRITES_A_ROUND = 10_000, 4, 5, 400
CONFIGS = {
    "trusted": "include: [ticket_update]\nauto_approve: [ticket_update]\n",
    "asking": "include: [ticket_update]\n",
}
REVIEWER = "reviewer@example.com"


class _Reviewer:
    """Signed in to the inbox, as a browser would be."""

    def __init__(self, port: int, password: str) -> None:
        self.site, self.csrf = f"http://{HOST}:{port}", ""
        self.browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        self.open("/login")
        self.open("/login", tenant=TENANT, email=REVIEWER, password=password)

    def open(self, path: str, **form: str) -> None:
        body = urlencode(form | {"csrf": self.csrf}).encode() if form else None
        with self.browser.open(self.site + path, body, PATIENCE_SECONDS) as page:
            if token := re.search(r'name="csrf" value="([^"]*)"', page.read().decode()):
                self.csrf = token[1]


def _update(server: Product, number: int, category: str, may_wait: bool = False) -> str:
    body = protocol.body(1, "ticket_update", {"ticket_id": f"TKT-{number}", "category": category})
    return str(server.post("ticket_update", body, may_fail=may_wait)["content"][0]["text"])


def _request_and_approve(server: Product, reviewer: _Reviewer, number: int, category: str) -> None:
    answer = _update(server, number, category, may_wait=True)
    if not (request := re.search(r"pending as (APR-\d+)", answer)):
        raise BenchError(f"the write did not wait: {answer}")
    reviewer.open("/approvals", id=request[1], verdict="approve")


def _rounds(database: Database, server: Product, name: str, write: Callable[[int, str], object]) -> report.Figures:
    """Each write gives another ticket a new category. The first round warms up."""

    def timed(number: int) -> float:
        started = time.perf_counter()
        write(number, name)
        return (time.perf_counter() - started) * 1000

    say(f"Measuring {name}")
    wanted = (ROUNDS + 1) * WRITES_A_ROUND
    ours = f"FROM tickets WHERE tenant_id = {database.tenant_id()}"
    numbers = [int(id) for id in database.values(f"SELECT id {ours} ORDER BY md5(id::text) LIMIT {wanted}")]
    rounds = []
    with ThreadPoolExecutor(CLIENTS) as clients:
        for first in range(0, wanted, WRITES_A_ROUND):
            started = time.perf_counter()
            times = list(clients.map(timed, numbers[first : first + WRITES_A_ROUND]))
            speed = len(times) / (time.perf_counter() - started)
            rounds.append(Round(speed, statistics.quantiles(times, n=100)[-1], server.rss_mib()))
    if (stored := int(database.values(f"SELECT count(*) {ours} AND category = '{name}'")[0])) != wanted:
        raise BenchError(f"{name}: {stored} of {wanted} writes were stored")
    return report.summarize(rounds[1:], None)


def measure(binary: Path, scratch: Path) -> report.Results:
    with empty(binary, scratch / "data") as database:
        database.cli("seed", "--tenant", TENANT, "--tickets", str(TICKETS))
        (folder := database.scratch / "agent-config").mkdir()
        for agent, config in CONFIGS.items():
            (folder / f"{agent}.yml").write_text(config)
        password = database.cli("user", "create", REVIEWER, "--role", "admin", "--tenant", TENANT).split()[-1]
        trusted, asking = (Product(database, ["--agent", agent, "--tenant", TENANT]) for agent in CONFIGS)
        with trusted.running():
            alone = _rounds(database, trusted, "update", lambda *what: _update(trusted, *what))
        with asking.running():
            reviewer = _Reviewer(asking.port, password)
            approved = _rounds(
                database, asking, "approval", lambda *what: _request_and_approve(asking, reviewer, *what)
            )
    return {"auto_approved_update": {Product.name: alone}, "request_and_approval": {Product.name: approved}}
