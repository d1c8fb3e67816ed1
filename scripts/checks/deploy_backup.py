"""Runs the backup and restore commands of docs/guides/running.md, from one cluster into a fresh one."""

import os
import re
from pathlib import Path

from callers import Agent
from cluster import Cluster
from daemons import Sandbox
from helpdesk import Helpdesk
from processes import BINARY, ROOT, expect, run
from release_dump import TRIAGE_KEY, fill_every_table, tables

PRIVILEGES = """
    SELECT relname AS name, relacl::text AS granted, relrowsecurity AND relforcerowsecurity AS forced
    FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v')
    UNION ALL SELECT proname, has_function_privilege('public', oid, 'EXECUTE')::text, prosecdef
    FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    UNION ALL SELECT setrole::regrole::text, setconfig::text, NULL FROM pg_db_role_setting
    ORDER BY 1, 2"""


def run_documented(heading: str, helpdesk: Helpdesk, folder: Path) -> None:
    page = (ROOT / "docs/guides/running.md").read_text()
    (commands,) = re.findall(rf"^### {heading}\n.*?^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    path = os.pathsep.join([str(Path(BINARY).parent), str(helpdesk.cluster.programs), os.defpath])
    run(["sh", "-ec", f'cd "$0"\n{commands}', str(folder)], helpdesk.owner_env | {"PATH": path})


def contents(cluster: Cluster) -> str:
    digests = (
        f"SELECT '{name}', md5(string_agg(t::text, '' ORDER BY t::text)) FROM {name} t;" for name in tables(cluster)
    )
    return cluster.sql("".join(digests))


def check_backup(sandbox: Sandbox) -> None:
    old, new = Helpdesk(sandbox, Cluster(sandbox)), Helpdesk(sandbox, Cluster(sandbox))
    fill_every_table(old)
    folder = sandbox.folder("backup")
    run_documented("Back up", old, folder)
    run_documented("Restore", new, folder)
    expect("every row of every table", contents(new.cluster), contents(old.cluster))
    expect("privileges, row security and role settings", new.cluster.rows(PRIVILEGES), old.cluster.rows(PRIVILEGES))

    triage = Agent(new.serve().site, TRIAGE_KEY)
    (ticket,) = triage.call("search_tickets", query="zeppelin")["tickets"]
    new.run(f"approvals approve {triage.ask('ticket_update', ticket_id=ticket['id'], priority='urgent')}")
    restored = triage.call("get_ticket", ticket_id=ticket["id"])["ticket"]
    expect("an old key, search and a waiting approval", restored["priority"], "urgent")
