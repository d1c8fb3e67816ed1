"""Writes and approvals that go on while something is broken, and a record of each that was acknowledged."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from callers import Agent, NoAnswer, Person, Refused, Site
from cluster import PASSWORD
from helpdesk import ADMIN, Helpdesk
from receiver import start_receiver

Result = TypeVar("Result")

SUBJECT = "Written under faults"
WRITERS, APPROVERS = 3, 2
RECOVERY_SECONDS = 60


@dataclass
class Acknowledged:
    """A new ticket, which was promised either by its id or by that of the approval that applied it."""

    subject: str
    ticket: str | None
    approval: str | None
    # When the request that got the answer was sent.
    sent_at: float


def until_answered(request: Callable[[], Result]) -> tuple[Result, float]:
    """Repeats a request as a careful client does. Returns its answer, and when the last try began."""
    deadline = time.monotonic() + RECOVERY_SECONDS
    while True:
        sent_at = time.time()
        try:
            return request(), sent_at
        except NoAnswer:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


class Traffic:
    def __init__(self, helpdesk: Helpdesk, site: Site, seed: int) -> None:
        self.trusted, self.untrusted = Agent(site, helpdesk.key()), Agent(site, helpdesk.key("--all-tools"))
        self.person = Person(site, ADMIN, PASSWORD)
        url, self.delivered = start_receiver(helpdesk.sandbox, seed)
        self.trusted.call("webhook_create", url=url, events=["ticket.created"])
        self.acknowledged: list[Acknowledged] = []
        self.refusals: list[str] = []
        self.numbers = itertools.count()

    def write(self, subject: str) -> Acknowledged:
        made, sent_at = until_answered(
            lambda: self.trusted.call("ticket_create", subject=subject, idempotency_key=subject)
        )
        return Acknowledged(subject, made["ticket"]["id"], None, sent_at)

    def ask_and_approve(self, subject: str) -> Acknowledged:
        approval, _ = until_answered(
            lambda: self.untrusted.ask("ticket_create", subject=subject, idempotency_key=subject)
        )
        _, sent_at = until_answered(lambda: self.person.approve(approval))
        return Acknowledged(subject, None, approval, sent_at)

    @contextmanager
    def flowing(self) -> Iterator[None]:
        """On the way out, every write that was begun is seen through."""
        stop = threading.Event()

        def repeat(make: Callable[[str], Acknowledged]) -> None:
            while not stop.is_set():
                try:
                    self.acknowledged.append(make(f"{SUBJECT} {next(self.numbers)}"))
                except Refused as refusal:
                    self.refusals.append(str(refusal))

        with ThreadPoolExecutor(WRITERS + APPROVERS) as threads:
            jobs = [
                threads.submit(repeat, make) for make in [self.write] * WRITERS + [self.ask_and_approve] * APPROVERS
            ]
            try:
                yield
            finally:
                stop.set()
            for job in jobs:
                job.result()
