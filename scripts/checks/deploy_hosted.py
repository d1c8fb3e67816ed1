"""As on hosted PostgreSQL: today's rules for roles, and stand-ins for Neon's proxy and Supabase's pooler."""

import json
import time

from callers import Agent
from cluster import PASSWORD, Cluster, programs_of
from daemons import Sandbox, wait_for
from helpdesk import Helpdesk
from host_proxies import PROJECT, HostProxy, as_neon, as_supavisor
from processes import ROOT, expect, expect_mention
from receiver import start_receiver

VERSIONS = [16, 18]
API_ROLES = "anon, authenticated, service_role"
#: What Supabase's first script does.
OPEN_DEFAULTS = "".join(
    f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON {kind} TO {API_ROLES};"
    for kind in ["TABLES", "FUNCTIONS", "SEQUENCES"]
)
WITHIN_REACH = """
    SELECT count(*) FROM pg_roles r, LATERAL (
        SELECT FROM pg_proc p WHERE pronamespace = 'public'::regnamespace AND has_function_privilege(r.oid, p.oid, 'EXECUTE')
        UNION ALL SELECT FROM pg_class c WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v', 'S')
                                           AND has_table_privilege(r.oid, c.oid, 'SELECT, INSERT, UPDATE, DELETE')) reached
    WHERE rolname IN ('anon', 'authenticated', 'service_role')"""


def helpdesk_at(sandbox: Sandbox, cluster: Cluster, runtime_url: str, owner_url: str) -> Helpdesk:
    helpdesk = Helpdesk(sandbox, cluster)
    helpdesk.env["DATABASE_URL"] = runtime_url
    helpdesk.owner_env = helpdesk.env | {"DATABASE_OWNER_URL": owner_url}
    return helpdesk


def check_roles(sandbox: Sandbox) -> None:
    for major in VERSIONS:
        cluster = Cluster(sandbox, programs=programs_of(major))
        version = cluster.sql("SHOW server_version")
        made = Helpdesk(sandbox, cluster).set_up()
        expect_mention(f"{version}: a role that migrate made", made.run("doctor"), f"PostgreSQL {major}.")

        cluster.sql(f"CREATE ROLE by_hand LOGIN PASSWORD '{PASSWORD}'")
        by_hand = helpdesk_at(sandbox, cluster, cluster.url("by_hand"), cluster.url("tickets_owner"))
        mistyped = by_hand.refusal("migrate", DATABASE_URL=cluster.url("by_hand").replace(PASSWORD, "wrong"))
        expect_mention(f"{version}: a role made by hand, with a wrong password", mistyped, "Correct DATABASE_URL")
        for _every_upgrade in range(2):
            by_hand.run("migrate")
        expect(f"{version}: its time limit", cluster.sql("SHOW statement_timeout", "by_hand"), "10s")
        for name, helpdesk in [("a role made by hand", by_hand), ("the first role still", made)]:
            agent = Agent(helpdesk.serve().site, helpdesk.key())
            ticket = agent.call("ticket_create", subject=name)["ticket"]["id"]
            expect(f"{version}: {name} serves", agent.call("get_ticket", ticket_id=ticket)["ticket"]["subject"], name)

        cluster.sql("ALTER ROLE tickets_owner NOCREATEROLE")
        advice = made.refusal("migrate", DATABASE_URL=cluster.url("another"))
        expect_mention(f"{version}: an owner without CREATEROLE is advised", advice, "CREATE ROLE ... LOGIN PASSWORD")
        cluster.sql(f"CREATE ROLE another LOGIN PASSWORD '{PASSWORD}'")
        expect(
            f"{version}: the advice works",
            made.refusal("migrate", DATABASE_URL=cluster.url("another")),
            "It succeeded.",
        )


def check_neon(sandbox: Sandbox) -> None:
    cluster = Cluster(sandbox, programs=programs_of(VERSIONS[-1]))
    cluster.sql("ALTER DATABASE tickets SET TimeZone = 'Asia/Tokyo'; ALTER DATABASE tickets SET DateStyle = German")
    proxy = HostProxy(sandbox, cluster, as_neon)
    helpdesk = helpdesk_at(sandbox, cluster, proxy.url("tickets_app"), proxy.url("tickets_owner")).set_up()
    expect_mention("it is not taken for a pooler, and its sessions are in UTC", helpdesk.run("doctor"), ", direct.")
    server, (receiver, _) = helpdesk.serve(TICKETS_DATABASE_SLEEPS="true"), start_receiver(sandbox, seed=1)
    agent = Agent(server.site, helpdesk.key())
    agent.call("webhook_create", url=receiver, events=["ticket.created"])

    silent = "SELECT max(query_start) < now() - interval '3 s' FROM pg_stat_activity WHERE usename = 'tickets_app'"

    def suspend_when_silent() -> None:
        wait_for("the server to fall silent", lambda: cluster.sql(silent) == "t", server.log)
        proxy.suspend()

    suspend_when_silent()
    time.sleep(5)
    expect("it is left asleep", proxy.wakes, 0)
    agent.call("ticket_create", subject="Wake up")
    delivered = "SELECT count(*) FROM deliveries WHERE status = 'delivered'"
    wait_for("the webhook", lambda: cluster.sql(delivered) == "1", server.log)
    expect("a call wakes it, and its webhook leaves", proxy.wakes, 1)


def check_supabase(sandbox: Sandbox) -> None:
    cluster = Cluster(sandbox, programs=programs_of(VERSIONS[0]))
    cluster.sql("CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE service_role BYPASSRLS")
    proxy = HostProxy(sandbox, cluster, as_supavisor)
    cluster.sql(OPEN_DEFAULTS, "tickets_owner")
    cluster.sql((ROOT / "mcp-server/tests/fixtures/releases/0.1.0.sql").read_text(), "tickets_owner")
    expect("the first release is open to the API's roles", cluster.sql(WITHIN_REACH) != "0", True)
    helpdesk = helpdesk_at(sandbox, cluster, proxy.url(f"tickets_app.{PROJECT}"), cluster.url("tickets_owner"))
    helpdesk.run("migrate")
    expect("an upgrade closes it", cluster.sql(WITHIN_REACH), "0")
    expect_mention("the pooler is noticed", helpdesk.run("doctor"), "through a pooler")

    # A self-hosted project has any name, and without IPv6 the owner needs the pooler too.
    cluster.sql("CREATE DATABASE fresh", "tickets_owner")
    cluster.sql(OPEN_DEFAULTS, "tickets_owner", "fresh")
    fresh = helpdesk_at(sandbox, cluster, proxy.url("fresh_app.own", "fresh"), proxy.url("tickets_owner.own", "fresh"))
    expect_mention("the owner is told of the setting", fresh.refusal("setup"), "TICKETS_DATABASE_OWNER_POOLING=direct")
    fresh.owner_env["TICKETS_DATABASE_OWNER_POOLING"] = "direct"
    for _every_start in range(2):
        fresh.run("setup")
    expect("a new database is closed", cluster.sql(WITHIN_REACH, database="fresh"), "0")
    roles = cluster.sql("SELECT rolname FROM pg_roles WHERE rolname ~ '_app' ORDER BY 1").split()
    expect("the roles that were made", roles, ["fresh_app", "tickets_app"])
    expect("a call", json.loads(fresh.run("call --agent support count_tickets"))["total"] > 0, True)
