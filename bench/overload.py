"""Offers tickets-mcp ten times the calls that it can answer, while a second tenant goes about its work."""

import argparse
import asyncio
import itertools
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import database, protocol
from .peer_sql import Arguments
from .process import ROOT, BenchError, say
from .product import Product
from .server import CONNECTIONS, HOST, PATIENCE_SECONDS

FACTOR = 10
FLOOD_KEYS = 8
# Costly enough that one Python process can offer ten times the server's capacity.
COSTLY: tuple[str, Arguments] = ("count_tickets", {"group_by": "tag"})
CHEAP: tuple[str, Arguments] = ("get_ticket", {"ticket_id": "TKT-1004"})
QUIET_PER_S = 50
PROBES_PER_S = 5
CALM_SECONDS = 4
READY = f"GET /ready HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()


@dataclass(frozen=True)
class Reply:
    # "ok", "refused" (429 or 503, with Retry-After) or "failed".
    outcome: str
    due: float
    ended: float


class Client:
    """Sends its requests in turn, opening a connection whenever none is idle."""

    def __init__(self, port: int, requests: list[bytes]) -> None:
        self.port = port
        self.requests: Iterator[bytes] = itertools.cycle(requests)
        self.idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def send(self, due: float) -> Reply:
        try:
            outcome = await asyncio.wait_for(self._exchange(), PATIENCE_SECONDS)
        except (OSError, EOFError):
            outcome = "failed"
        return Reply(outcome, due, time.perf_counter())

    async def _exchange(self) -> str:
        reader, writer = self.idle.pop() if self.idle else await asyncio.open_connection(HOST, self.port)
        writer.write(next(self.requests))
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        body = await reader.readexactly(int(headers["content-length"]))
        if headers.get("connection") == "close":
            writer.close()
        else:
            self.idle.append((reader, writer))
        code = status.split()[1]
        if code == "200" and (b'"isError":false' in body or body == b"ready\n"):
            return "ok"
        return "refused" if code in ("429", "503") and "retry-after" in headers else "failed"

    async def capacity(self) -> float:
        """Calls a second, from CONNECTIONS clients that each wait for their last answer."""
        started = time.perf_counter()
        replies: list[Reply] = []

        async def keep_busy() -> None:
            while (now := time.perf_counter()) < started + CALM_SECONDS:
                replies.append(await self.send(now))

        await asyncio.gather(*(keep_busy() for _ in range(CONNECTIONS)))
        if len(_with("ok", replies)) < len(replies):
            raise BenchError(f"a call failed with only {CONNECTIONS} connections")
        return len(replies) / (time.perf_counter() - started)

    async def offer(self, per_s: float, seconds: float) -> list[Reply]:
        """Sends on schedule, answered or not. A reply's time counts from when its request was due."""
        started = time.perf_counter()
        sent = []
        for number in range(int(per_s * seconds)):
            due = started + number / per_s
            if (early := due - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            sent.append(asyncio.create_task(self.send(due)))
        return list(await asyncio.gather(*sent))


def _with(outcome: str, replies: list[Reply]) -> list[Reply]:
    return [reply for reply in replies if reply.outcome == outcome]


def _percentile_ms(replies: list[Reply], percent: int) -> float:
    times = sorted(reply.ended - reply.due for reply in replies)
    return times[len(times) * percent // 100] * 1000


def _request(server: Product, key: str, tool: str, arguments: Arguments) -> bytes:
    body = protocol.body(1, tool, arguments)
    headers = server.headers | {"Host": HOST, "Authorization": f"Bearer {key}", "Mcp-Name": tool}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /mcp HTTP/1.1\r\n{lines}Content-Length: {len(body)}\r\n\r\n{body}".encode()


async def _measure(server: Product, flood_keys: list[str], quiet_key: str, seconds: int) -> dict[str, float]:
    flooder = Client(server.port, [_request(server, key, *COSTLY) for key in flood_keys])
    quiet = Client(server.port, [_request(server, quiet_key, *CHEAP)])
    await flooder.capacity()  # Opens connections and fills caches.
    calm = await quiet.offer(QUIET_PER_S, CALM_SECONDS)
    capacity = await flooder.capacity()
    rss_before = server.rss_mib()

    async def rss_after(wait: float) -> float:
        await asyncio.sleep(wait)
        return await asyncio.to_thread(server.rss_mib)

    say(f"Capacity is {capacity:.0f} calls a second. Offering {FACTOR} times that for {seconds} s")
    end = time.perf_counter() + seconds
    flood, others, probes, rss_halfway, rss_at_end = await asyncio.gather(
        flooder.offer(capacity * FACTOR, seconds),
        quiet.offer(QUIET_PER_S, seconds),
        Client(server.port, [READY]).offer(PROBES_PER_S, seconds),
        rss_after(seconds / 2),
        rss_after(seconds),
    )
    refused = _with("refused", flood)
    if not refused:
        raise BenchError("nothing was refused: the flood is too short to fill the queue, so raise --seconds")
    return {
        "capacity_per_s": capacity,
        "offered_per_s": len(flood) / seconds,
        "goodput_ratio": sum(reply.ended <= end for reply in _with("ok", flood)) / seconds / capacity,
        "refused_share": len(refused) / len(flood),
        "failed": len(_with("failed", flood)),
        "refusal_p50_ms": _percentile_ms(refused, 50),
        "refusal_p99_ms": _percentile_ms(refused, 99),
        "rss_before_mib": rss_before,
        "rss_halfway_mib": rss_halfway,
        "rss_after_mib": rss_at_end,
        "second_tenant_success": len(_with("ok", others)) / len(others),
        "second_tenant_p99_ms": _percentile_ms(others, 99),
        "second_tenant_calm_p99_ms": _percentile_ms(calm, 99),
        "ready_success": len(_with("ok", probes)) / len(probes),
    }


def measure(binary: Path, tickets: int, seconds: int) -> dict[str, float]:
    if sys.platform != "linux":
        raise BenchError("this needs Linux, to keep every process on the same two cores")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch, database.loaded(binary, tickets, Path(scratch)) as loaded:
        tenants = ["demo"] + [database.TENANT] * FLOOD_KEYS
        quiet_key, *flood_keys = (loaded.cli("key", "create", "--agent", "support", "--tenant", it) for it in tenants)
        server = Product(loaded)
        with server.running():
            return asyncio.run(_measure(server, flood_keys, quiet_key, seconds))


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.overload", description=__doc__, allow_abbrev=False)
    parser.add_argument("--binary", type=Path, default=ROOT / "target" / "release" / "tickets-mcp")
    parser.add_argument("--tickets", type=int, default=10_000, help="tickets to load (default: %(default)s)")
    parser.add_argument("--seconds", type=int, default=10, help="length of the flood (default: %(default)s)")
    options = parser.parse_args()
    try:
        figures = measure(options.binary.resolve(), options.tickets, options.seconds)
    except BenchError as error:
        sys.exit(f"error: {error}")
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}, indent=2))


if __name__ == "__main__":
    main()
