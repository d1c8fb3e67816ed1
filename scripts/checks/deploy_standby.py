"""DATABASE_READ_URL, with a real standby that lags, hangs, dies and is promoted."""

import signal
import time

from callers import Agent
from cluster import Cluster
from daemons import Sandbox, wait_for
from helpdesk import Helpdesk
from processes import expect, expect_mention

MAX_LAG_SECONDS = 2
SEARCHED = "SELECT count(*) > 0 FROM pg_stat_activity WHERE usename = 'tickets_app' AND query LIKE '%enter(%'"


def check_standby(sandbox: Sandbox) -> None:
    primary = Cluster(sandbox)
    helpdesk = Helpdesk(sandbox, primary).set_up()
    standby = Cluster(sandbox, primary=primary)
    for what, url, reason in [
        ("the owner", standby.url("tickets_owner"), "row security"),
        ("the primary", primary.url("tickets_app"), "not a streaming replica"),
        ("another database", standby.url("tickets_app", "postgres"), "not a streaming replica"),
    ]:
        expect_mention(f"{what} is refused as a replica", helpdesk.refusal("serve", DATABASE_READ_URL=url), reason)
    expect(
        "/ready with a standby as DATABASE_URL", helpdesk.serve(DATABASE_URL=standby.url("tickets_app")).ready(), 503
    )

    server = helpdesk.serve(DATABASE_READ_URL=standby.url("tickets_app"))
    agent = Agent(server.site, helpdesk.key())

    def await_reads_on_standby(what: str) -> None:
        wait_for(what, lambda: agent.call("count_tickets") and standby.sql(SEARCHED) == "t", server.log)
        print(f"ok {what}")

    def expect_fresh_reads(what: str, wait: float = 0) -> None:
        ticket = agent.call("ticket_create", subject=what)["ticket"]["id"]
        time.sleep(wait)
        found = agent.call("get_ticket", ticket_id=ticket)["ticket"]["subject"]
        expect(f"reads and /ready {what}", (found, server.ready()), (what, 200))

    await_reads_on_standby("reads go to the standby")
    standby.sql("SELECT pg_wal_replay_pause()")
    newcomer = Agent(server.site, helpdesk.key())
    helpdesk.run("import - --tenant demo", stdin="external_id,subject\nA-1,Not on the standby\n")
    changed = newcomer.call("ticket_update", ticket_id="A-1", priority="low")["ticket"]
    expect("a key and an old id that only the primary has", changed["priority"], "low")
    expect_fresh_reads("while the standby lags", MAX_LAG_SECONDS)

    standby.sql("SELECT pg_wal_replay_resume()")
    standby.stop("kill -9")
    expect_fresh_reads("while the standby is down")
    expect("a start while it is down", helpdesk.serve(DATABASE_READ_URL=standby.url("tickets_app")).ready(), 200)
    standby.start()
    await_reads_on_standby("reads go back to the standby")

    standby.signal_all(signal.SIGSTOP)
    try:
        expect_fresh_reads("while the standby hangs")
    finally:
        standby.signal_all(signal.SIGCONT)
    standby.sql("SELECT pg_promote()")
    expect_fresh_reads("after the standby has gone its own way", MAX_LAG_SECONDS)
