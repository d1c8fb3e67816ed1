"""Kills the server and restarts PostgreSQL during writes, approvals and webhook deliveries.

TICKETS_FAULT_ROUNDS sets how many times each is done, and TICKETS_FAULT_SEED the moments.
"""

import itertools
import os
import random
import time

from cluster import STOP_SIGNALS, Cluster
from daemons import Sandbox, section, wait_for
from helpdesk import Helpdesk, Server
from ledger import await_outbox, broken_promises, counts
from processes import expect
from traffic import SUBJECT, Traffic

ROUNDS = int(os.environ.get("TICKETS_FAULT_ROUNDS", "3"))
SEED = int(os.environ.get("TICKETS_FAULT_SEED", "1"))


def break_things(cluster: Cluster, server: Server, traffic: Traffic) -> None:
    moments = random.Random(SEED)

    def pause() -> None:
        # Traffic must be through again first. The outbox starts a second after the server.
        done = len(traffic.acknowledged)
        wait_for("a write to succeed", lambda: len(traffic.acknowledged) > done, server.log)
        time.sleep(moments.uniform(0, 1.5))

    while_down, slowest = [], 0.0
    for mode in itertools.islice(itertools.cycle(STOP_SIGNALS), ROUNDS):
        pause()
        cluster.stop(mode)
        while_down.append(server.ready())
        cluster.start()
        back_at = time.monotonic()
        # /ready gives the database two seconds, and on a busy machine a first connection can take longer.
        wait_for("/ready to notice that PostgreSQL is back", lambda: server.ready() == 200, server.log, seconds=20)
        slowest = max(slowest, time.monotonic() - back_at)
        pause()
        server.kill()
        server.start()
    expect("/ready while PostgreSQL is down", while_down, [503] * ROUNDS)
    print(f"ok the same process is ready again, at most {slowest:.1f} s after PostgreSQL")


def check_that_damage_is_found(cluster: Cluster, traffic: Traffic) -> None:
    lost, doubled, misaudited, undelivered = [write for write in traffic.acknowledged if write.ticket][:4]
    cluster.sql(f"""
        SET session_replication_role = replica;
        DELETE FROM tickets WHERE subject = '{lost.subject}';
        UPDATE tickets SET subject = '{doubled.subject}' WHERE id = 1001;
        ALTER TABLE audit_logs DISABLE TRIGGER append_only;
        DELETE FROM audit_logs WHERE record_id = '{misaudited.ticket}'""")
    del traffic.delivered[str(undelivered.ticket)]
    damage = {
        "lost": [lost.subject],
        "doubled": [doubled.subject],
        "misaudited": [misaudited.subject],
        "undelivered": [undelivered.subject],
        "announced but not stored": [lost.ticket],
    }
    expect("damage done on purpose is found", broken_promises(cluster, traffic), damage)


def check_that_a_real_loss_is_found(cluster: Cluster, traffic: Traffic) -> None:
    """Without synchronous_commit, PostgreSQL does acknowledge writes that a crash then loses."""
    cluster.stop()
    cluster.start(synchronous_commit="off", wal_writer_delay="10s", autovacuum="off")
    for attempt in range(10):
        traffic.acknowledged = [traffic.write(f"{SUBJECT} unsafely {attempt} {number}") for number in range(3)]
        cluster.stop("kill -9")
        cluster.start(synchronous_commit="off", wal_writer_delay="10s", autovacuum="off")
        if "lost" in (broken := broken_promises(cluster, traffic)):
            break
    expect("with synchronous_commit off, a loss is found", "lost" in broken, True)


def main() -> None:
    with (
        Sandbox() as sandbox,
        section(f"{ROUNDS} restarts of PostgreSQL and {ROUNDS} kills of the server, seed {SEED}"),
    ):
        cluster = Cluster(sandbox)
        helpdesk = Helpdesk(sandbox, cluster).set_up()
        server = helpdesk.serve()
        traffic = Traffic(helpdesk, server.site, SEED)
        with traffic.flowing():
            break_things(cluster, server, traffic)
        await_outbox(cluster)
        expect("no write is lost, doubled, misaudited or undelivered", broken_promises(cluster, traffic), {})
        done = counts(cluster, traffic)
        print(*(f"  {name}: {count}" for name, count in done.items()), sep="\n")
        expect("both kinds of write were made", min(done["direct writes"], done["approved writes"]) > 0, True)
        check_that_damage_is_found(cluster, traffic)
        check_that_a_real_loss_is_found(cluster, traffic)


if __name__ == "__main__":
    main()
