"""As on managed PostgreSQL: PgBouncer in transaction mode, verified TLS, and an owner who is no superuser."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from callers import Agent
from certificates import Authority
from cluster import Cluster
from daemons import Sandbox
from helpdesk import Helpdesk
from ledger import await_outbox, broken_promises
from processes import expect, expect_mention
from proxies import start_pgbouncer
from traffic import Traffic

EXPORT = "external_id,subject\nA-1,The zeppelin is late\nA-2,The kettle leaks\n"


def check_refusals(helpdesk: Helpdesk, tls: Authority, pooler: int) -> None:
    direct, stranger = helpdesk.cluster.url("tickets_app"), Authority(helpdesk.sandbox)
    expect_mention("TLS straight to PostgreSQL", helpdesk.refusal("tenant list", DATABASE_URL=direct), "succeeded")
    for what, url in [
        ("another authority", direct.replace(str(tls.root), str(stranger.root))),
        ("another host name", direct.replace("localhost", "127.0.0.1")),
    ]:
        expect_mention(f"{what} is refused", helpdesk.refusal("serve", DATABASE_URL=url), "certificate")
    any_name = direct.replace("localhost", "127.0.0.1").replace("verify-full", "verify-ca")
    expect_mention("verify-ca takes any host name", helpdesk.refusal("tenant list", DATABASE_URL=any_name), "succeeded")
    other = any_name.replace(str(tls.root), str(stranger.root))
    expect_mention("but no other authority", helpdesk.refusal("tenant list", DATABASE_URL=other), "certificate")
    owner = helpdesk.cluster.url("tickets_owner", port=pooler)
    expect_mention(
        "no migration through it", helpdesk.refusal("migrate", DATABASE_OWNER_URL=owner), "PostgreSQL itself"
    )
    expect_mention("no serving as the owner", helpdesk.refusal("serve", DATABASE_URL=owner), "row security")


def check_managed(sandbox: Sandbox) -> None:
    tls = Authority(sandbox)
    cluster = Cluster(sandbox, tls)
    pooler = start_pgbouncer(sandbox, cluster, tls)
    helpdesk = Helpdesk(sandbox, cluster, pooler).set_up()
    helpdesk.run("tenant create acme")
    helpdesk.run("import - --tenant acme", stdin=EXPORT)
    check_refusals(helpdesk, tls, pooler)

    server = helpdesk.serve()
    acme = Agent(server.site, helpdesk.key(tenant="acme"))
    traffic = Traffic(helpdesk, server.site, seed=1)

    def subjects(words: str) -> list[str]:
        return sorted(ticket["subject"] for ticket in acme.call("search_tickets", query=words)["tickets"])

    with traffic.flowing(), ThreadPoolExecutor(4) as threads:
        found = list(threads.map(subjects, ["zeppelin", "", "faults"] * 20))
        time.sleep(1)
    wanted = [["The zeppelin is late"], ["The kettle leaks", "The zeppelin is late"], []]
    expect("one tenant's searches, during another's writes on the same sessions", found, wanted * 20)
    await_outbox(cluster)
    expect("every write, approval and webhook is accounted for", broken_promises(cluster, traffic), {})
    expect("approvals were among them", any(write.approval for write in traffic.acknowledged), True)
    expect(
        "errors that a retry would hide", [line for line in server.log.read_text().splitlines() if "ERROR" in line], []
    )

    acme.call("ticket_delete", ticket_id="A-1", purge=True)
    exported = [json.loads(line)["subject"] for line in helpdesk.run("export --tenant acme").splitlines()]
    expect("an export after a purge", exported, ["The kettle leaks"])
    expect("the purged text", cluster.sql("SELECT count(*) FROM audit_logs a WHERE a::text LIKE '%zeppelin%'"), "0")
