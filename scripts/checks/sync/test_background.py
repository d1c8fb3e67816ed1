"""Syncing by `serve` and `stdio`."""

import re
import time

from callers import Agent, Site
from harness import SOURCE, SyncCase, here
from proxy import Trap, carrying

LEASE_SECONDS = 6


class Background(SyncCase):
    def test_replicas_send_each_write_once_and_take_over(self) -> None:
        [ticket] = self.mirrored("Printer")
        servers = [self.serve(), self.serve()]
        agents = [Agent(server.site, self.key()) for server in servers]

        def shows(text: str) -> bool:
            return text in [
                entry["summary"] for entry in agents[1].call("get_ticket", ticket_id=here(ticket))["history"]
            ]

        self.remote.comment(ticket, "Any news?", "customer")
        self.eventually("the customer's comment", lambda: shows("Any news?"))

        # A send that outlasts a lease must keep it, or the other replica would send again.
        meanwhile: list[int] = []
        notes: list[str] = []

        def stall() -> None:
            before = len(self.proxy.requests)
            time.sleep(LEASE_SECONDS + 1.5)
            meanwhile.append(len(self.proxy.requests) - before)
            notes.append(self.desk("get_ticket", ticket_id=here(ticket)).get("source_note", ""))

        self.proxy.set(Trap(carrying("Slow"), before=stall))
        texts = ["Slow", "Second", "Third"]
        for agent, text in zip(agents * 2, texts, strict=False):
            request = agent.ask("comment_create", ticket_id=here(ticket), body=text, public=True)
            self.command("approvals", "approve", request)
        self.eventually("the replies", lambda: self.proxy.count(carrying("Third")) and not self.writes(), seconds=60)
        self.assertEqual(meanwhile, [0])
        self.assertRegex(notes[0], rf"\b{SOURCE}\b.*\d", "A result must say that it is old, even without a fault.")
        self.assertEqual(self.sent(ticket), [(text, True) for text in texts])

        servers[0].kill()
        self.remote.comment(ticket, "Thank you", "customer")
        self.eventually("the other replica", lambda: shows("Thank you"))

    def test_a_resting_server_sends_what_another_process_queues_long_before_its_next_pass(self) -> None:
        [ticket] = self.mirrored("Printer")
        for pooling in ["direct", "pooled"]:
            server = self.serve(TICKETS_SYNC_INTERVAL="3600", TICKETS_DATABASE_POOLING=pooling)
            time.sleep(3)
            self.answer(ticket, pooling)
            self.eventually("the reply", lambda: not self.writes(), seconds=8)
            server.kill()
        self.assertEqual(self.sent(ticket), [("direct", True), ("pooled", True)])

    def test_stdio_syncs(self) -> None:
        [ticket] = self.mirrored("Printer")
        self.answer(ticket, "It ships today")
        self.remote.open_ticket("Scanner", "It hums.")
        self.start("stdio", "--agent", "desk", TICKETS_SYNC_INTERVAL="0.3")
        self.eventually("the new ticket", lambda: self.source()["tickets"] == 2 and not self.writes())
        self.assertEqual(self.sent(ticket), [("It ships today", True)])

    def test_a_dead_source_shows_in_results_metrics_and_the_log_and_then_catches_up(self) -> None:
        ticket, refused = self.mirrored("Printer", "Refused")
        self.proxy.set(Trap(carrying("Refused"), lands=False, answer=400))
        self.answer(refused, "Refused")
        port = self.rig.sandbox.port()
        server = self.serve(TICKETS_METRICS_BIND=f"127.0.0.1:{port}", TICKETS_LOG="debug")
        agent = Agent(server.site, self.key())

        def metric(name: str) -> float:
            values = re.findall(rf"(?m)^\w*source_{name}(?:{{.*}})? (\S+)$", Site(port).request("/metrics").text)
            self.assertTrue(values, f"There is no metric source_{name}.")
            return sum(map(float, values))

        def note() -> str:
            return str(agent.call("get_ticket", ticket_id=here(ticket)).get("source_note", ""))

        self.eventually("the refusal", lambda: metric("writes_stuck") == 1 and not note())
        self.assertEqual((metric("faults"), metric("writes_queued")), (0, 0))

        self.proxy.dead = True
        self.answer(ticket, "It ships today")
        new = self.remote.open_ticket("Scanner", "It hums.")
        self.eventually("a note on the result", note)
        self.assertRegex(note(), rf"\b{SOURCE}\b.*\d")
        self.assertEqual((metric("faults"), metric("writes_queued")), (1, 1))
        self.eventually("its age to grow", lambda: metric("behind_seconds") >= 2)
        self.assertIn("lost its connection", self.source()["fault"])
        self.assertRegex(server.log.read_text(), r"WARN.*lost its connection")
        self.assertEqual(self.deliveries(ticket), {"It ships today": "queued"})

        self.proxy.dead = False
        self.eventually("it to catch up", lambda: not (note() or metric("faults") or metric("writes_queued")), 60)
        self.assertEqual(self.sent(ticket), [("It ships today", True)])
        self.assertEqual(self.copy(new)["subject"], "Scanner")
