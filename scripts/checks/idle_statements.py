"""Counts the statements that PostgreSQL gets in a minute in which nothing happens."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from callers import Agent, Person
from cluster import PASSWORD, Cluster
from daemons import Sandbox
from dovecot import PASSWORD as MAIL_PASSWORD
from dovecot import Box, Dovecot
from helpdesk import ADMIN, Helpdesk
from letters import HELP
from mailpit import Mailpit
from processes import AGENT_BINARY, stopping

SETTLING_SECONDS, PULSE_SECONDS = 16, 2
CASES = {
    "mail and a webhook set up": "",
    "with `work` and an open inbox": "people",
    "with a writable mailbox": "source",
    "with all of those": "people source",
    "mail and a webhook, behind a pooler": "pooler",
}


def keep_inbox_open(person: Person, mark: str | None, seconds: int) -> str | None:
    """Asks as the inbox's script does."""
    for _ in range(seconds // PULSE_SECONDS):
        time.sleep(PULSE_SECONDS)
        if not mark or person.site.request("/quiet", headers={"Quiet-Mark": mark}).status != 204:
            mark = person.open("/approvals/pulse?entry=0").headers.get("quiet-mark")
    return mark


def count(parts: str) -> int:
    with Sandbox() as sandbox:
        cluster = Cluster(sandbox)
        helpdesk, mail = Helpdesk(sandbox, cluster).set_up(), f"smtp://127.0.0.1:{Mailpit(sandbox).port}"
        for env in [helpdesk.env, helpdesk.owner_env]:
            env |= {"TICKETS_SMTP_URL": mail, "TICKETS_MAIL_FROM": HELP}
        if "source" in parts:
            box, secret = Box(Dovecot(sandbox), HELP), sandbox.folder("source") / "secret"
            secret.write_text(MAIL_PASSWORD)
            url = f"imap://127.0.0.1:{box.server.port}/INBOX"
            helpdesk.run(
                f"source add help --kind mailbox --url {url} --address {HELP} --user {HELP} --secret-file {secret} --write"
            )
        cluster.sql("ALTER ROLE tickets_app SET log_statement = 'all'")
        site = helpdesk.serve(TICKETS_DATABASE_POOLING="pooled" if "pooler" in parts else "auto").site
        Agent(site, helpdesk.key()).call("webhook_create", url=f"http://127.0.0.1:{sandbox.port()}/")
        person = Person(site, ADMIN, PASSWORD) if "people" in parts else None
        if person:
            env = {
                "TICKETS_MCP_URL": f"http://127.0.0.1:{site.port}/mcp",
                "TICKETS_LOG": "warn",
                "TICKETS_MCP_KEY": helpdesk.key("--agent desk"),
            }
            work = subprocess.Popen([AGENT_BINARY, "work", "--agent", "desk"], env=env, cwd="/", text=True)
            sandbox.enter_context(stopping(work))
        mark, totals = None, []
        for seconds in [SETTLING_SECONDS, 60]:
            if person:
                mark = keep_inbox_open(person, mark, seconds)
            else:
                time.sleep(seconds)
            totals.append(len(re.findall(r"LOG:  (?:statement|execute [^:]+):", (cluster.folder / "log").read_text())))
        if person and work.poll() is not None:
            raise SystemExit("FAILED: `work` has ended")
        return totals[1] - totals[0]


if __name__ == "__main__":
    with ThreadPoolExecutor(len(CASES)) as threads:
        for case, statements in zip(CASES, threads.map(count, CASES.values()), strict=True):
            print(f"{statements:5} {case}")
