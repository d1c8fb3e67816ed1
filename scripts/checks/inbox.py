"""Reviews an agent's triage of 200 tickets, single requests on their own pages, the history and an agent, in the Chromium on PATH.

Given a folder, it saves screenshots there.
"""

import json
import os
import re
import subprocess
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from browser import PHONE, chromium, look, press
from playwright.sync_api import Page
from processes import BINARY, expect, free_port, run, stopping, wait_until_healthy

PORT = free_port()
URL = f"http://127.0.0.1:{PORT}"
APPROVER = "approver@example.com"
TRIAGE = {"high": 83, "medium": 96, "urgent": 21}
TICKETS = sum(TRIAGE.values())
MARKUP = "<img src=x onerror=\"document.title='ran'\">"
REPLY = "Your refund was sent today. It should reach your card within five working days."
EDITED = "We sent your refund today.\nIt can take up to ten working days."
REASON = "Ask the warehouse first."
NEWS = "Please do not cancel it after all."


def send(key: str, method: str, path: str, body: object) -> Any:
    headers = {
        "Authorization": f"Bearer {key}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    request = urllib.request.Request(f"{URL}{path}", json.dumps(body).encode(), headers, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as response:
        return json.load(response)


def result(key: str, tool: str, **arguments: object) -> Any:
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    return send(key, "POST", "/mcp", body)["result"]


def call(key: str, tool: str, **arguments: object) -> Any:
    return result(key, tool, **arguments).get("structuredContent")


def told(agent: str, tool: str, **arguments: object) -> str:
    return str(result(agent, tool, **arguments)["content"][0]["text"])


def ask(agent: str, tool: str, **arguments: object) -> str:
    """Returns the link that the agent is given."""
    answer = told(agent, tool, **arguments)
    link = re.search(rf"{re.escape(URL)}/approvals/APR-\d+", answer)
    if link is None:
        raise SystemExit(f"FAILED the agent was given no link: {answer}")
    return link[0]


def has_comment(operator: str, ticket: str, body: str) -> bool:
    history = call(operator, "get_ticket", ticket_id=ticket)["history"]
    return any(body in event.values() for event in history)


def priorities(key: str) -> dict[str, int]:
    return {group["value"]: group["count"] for group in call(key, "count_tickets", group_by="priority")["groups"]}


def triage(operator: str, agent: str) -> None:
    ids = [f"TKT-{1001 + number}" for number in range(TICKETS)]
    for ticket in ids:
        call(operator, "ticket_update", ticket_id=ticket, priority="low")
    wanted = [priority for priority, count in TRIAGE.items() for _ in range(count)]
    for ticket, priority in zip(ids, wanted, strict=True):
        call(agent, "ticket_update", ticket_id=ticket, priority=priority)
    call(agent, "comment_create", ticket_id=ids[3], body=REPLY, public=True)


def decide(page: Page, button: str) -> str:
    page.get_by_role("button", name=button).focus()
    press(page, "Enter")
    return page.locator(".outcome h2").inner_text()


def sign_in(page: Page, password: str) -> None:
    page.get_by_label("Helpdesk").fill("shop")
    page.get_by_label("Email").fill(APPROVER)
    page.get_by_label("Password").fill(password)
    press(page, "Enter")


def review(page: Page, password: str, operator: str, agent: str) -> None:
    page.goto(f"{URL}/approvals")
    look(page, "login")
    sign_in(page, password)
    expect("the session's cookie is hidden from scripts", page.evaluate("document.cookie"), "")
    headings = page.locator(".group:not(.warned) h2").all_inner_texts()
    expect("groups", sorted(headings), [f"Priority → {name} {count} tickets" for name, count in TRIAGE.items()])
    expect("the reply is under a warning", REPLY in page.locator(".group.warned").inner_text(), True)
    expect("nothing changes before approval", priorities(operator), {"low": TICKETS})

    for key in ["j", "j", "Space", "Enter"]:
        page.keyboard.press(key)
    expect("keys select a group, and Enter alone decides nothing", page.locator("output").inner_text(), "96 selected")
    page.evaluate("scrollTo(0, 0)")
    look(page, "inbox")
    press(page, "a", "Enter")
    expect("a group is approved by keyboard", priorities(operator), {"medium": 96, "low": 104})

    rows = page.locator(".group", has_text="Priority → urgent").locator("[name=id]")
    rows.nth(0).click()
    rows.nth(4).click(modifiers=["Shift"])
    expect("a range is rejected", decide(page, "Reject"), "5 rejected")

    call(operator, "ticket_update", ticket_id="TKT-1001", priority="medium")
    page.get_by_text("now stale").wait_for()
    page.get_by_label("Select all").check()
    expect("Select all leaves out what has gone stale", decide(page, "Approve"), "98 applied")
    page.reload()
    expect("a reload gives the same result", page.inner_text(".outcome h2"), "98 applied")
    expect("priorities", priorities(operator), {"medium": 97, "high": 82, "urgent": 16, "low": 5})
    expect("a warning and a stale one wait", [page.locator(it).count() for it in (".request", ".stale")], [2, 1])
    look(page, "outcome")

    call(agent, "tag_create", name=MARKUP, description="long" * 200)
    page.goto(f"{URL}/approvals")
    expect("markup stays text", (page.locator("img").count(), MARKUP in page.inner_text("#decide")), (0, True))
    look(page, "long-text")

    page.get_by_role("button", name="Sign out").focus()
    press(page, "Enter")
    page.goto(f"{URL}/approvals")
    expect("signing out", page.url, f"{URL}/login")


def edit_a_reply(page: Page, password: str, operator: str, agent: str) -> None:
    link = ask(agent, "comment_create", ticket_id="TKT-1010", body=REPLY, public=True)
    page.goto(link)
    expect("the link shows nothing before signing in", REPLY in page.content(), False)
    sign_in(page, password)
    expect("signing in leads on to the request", page.url, link)
    expect("the form holds the agent's text", page.locator("textarea").input_value(), REPLY)
    page.locator("textarea").fill(EDITED)
    look(page, "reply")
    expect("an edited reply is approved", decide(page, "Approve"), "1 applied")
    sent = [has_comment(operator, "TKT-1010", body) for body in [EDITED, REPLY]]
    expect("only the edited text is sent", sent, [True, False])
    look(page, "reply-applied")


def reject_with_a_reason(page: Page, operator: str, agent: str) -> None:
    reply = {"ticket_id": "TKT-1011", "body": "It ships tomorrow.", "public": True}
    page.goto(ask(agent, "comment_create", **reply))
    page.get_by_label("Reason for rejecting").fill(REASON)
    page.keyboard.press("Enter")
    expect("Enter in the reason decides nothing, and Reject does", decide(page, "Reject"), "1 rejected")
    expect("the agent is told the reason", REASON in told(agent, "comment_create", **reply), True)
    expect("a rejected reply is not sent", has_comment(operator, "TKT-1011", "It ships tomorrow."), False)
    look(page, "rejected")


def untick_an_item(page: Page, operator: str, agent: str) -> None:
    tickets = ["TKT-1020", "TKT-1021", "TKT-1022"]
    page.goto(ask(agent, "ticket_batch_update", items=[{"ticket_id": it, "priority": "urgent"} for it in tickets]))
    page.get_by_label("TKT-1021").uncheck()
    look(page, "batch")
    expect("part of a batch is approved", decide(page, "Approve"), "1 applied in part")
    found = [call(operator, "ticket_get", ticket_id=it)["ticket"]["priority"] for it in tickets]
    expect("the unticked item stays as it was", found, ["urgent", "high", "urgent"])
    look(page, "batch-applied")


def confirm_a_held_reply(page: Page, operator: str, agent: str) -> None:
    body = "Yes, we have cancelled it."
    link = ask(agent, "comment_create", ticket_id="TKT-1030", body=body, public=True)
    page.goto(link)
    call(operator, "comment_create", ticket_id="TKT-1030", body=NEWS, public=True)
    expect("a message that came while the page was open holds it", decide(page, "Approve"), "1 did not go through")
    expect("the page shows the new message", NEWS in page.inner_text(".held"), True)
    expect("a held reply is not sent", has_comment(operator, "TKT-1030", body), False)
    look(page, "held")
    page.get_by_role("button", name="Approve").click()
    expect("Approve asks for the tick first", page.evaluate("document.activeElement.name"), "seen")
    page.get_by_label("I have read the new messages").check()
    expect("a confirmed reply is approved", decide(page, "Approve"), "1 applied")
    expect("and sent", has_comment(operator, "TKT-1030", body), True)


def keep_up(page: Page, agent: str) -> None:
    page.set_viewport_size({"width": PHONE[0], "height": PHONE[1]})
    request = ask(agent, "ticket_update", ticket_id="TKT-1040", category="Kettles").rpartition("/")[2]
    page.goto(f"{URL}/approvals")
    row = page.locator(f"#{request}")
    row.locator(".line").click()
    expect("the row selects", row.locator("input").is_checked(), True)
    target, text = (row.locator(part).evaluate("(it) => it.offsetWidth") for part in (".pick", ".changes"))
    expect("on a phone, a large target and the full width", (target >= 44, text >= PHONE[0] - 50), (True, True))

    place = row.bounding_box()
    page.wait_for_event("response", lambda response: response.url.endswith("/quiet") and response.status == 204)
    new = ask(agent, "comment_create", ticket_id="TKT-1041", body=REPLY, public=True).rpartition("/")[2]
    page.locator(f"#{new}").wait_for()
    found = row.bounding_box(), page.inner_text("output"), page.inner_text("#notice")
    expect("a new request comes and moves nothing", found, (place, "1 selected", "1 new below"))
    look(page, "arrived")


def follow_a_run(page: Page, agent: str) -> None:
    page.goto(f"{URL}/approvals")
    key = send(agent, "POST", "/runs", {"most_an_hour": 1, "most_tries": 1, "record": "TKT-1045"})["run"]["key"]
    call(key, "get_ticket", ticket_id="TKT-1046")
    request = ask(key, "comment_create", ticket_id="TKT-1045", body=REPLY, public=True).rpartition("/")[2]
    account = page.locator(f"#{request} .run")
    account.get_by_text("when it has finished").wait_for()
    send(key, "DELETE", "/runs", {"ending": "done", "reason": f"It is the same case as TKT-1046. {MARKUP}"})
    expect("a run's reason arrives, as text", MARKUP in account.locator("blockquote").inner_text(), True)
    expect("with what it read", account.locator("a .id").all_inner_texts(), ["TKT-1045", "TKT-1046"])
    look(page, "run")


def stop_a_bulk_approval(page: Page, operator: str, agent: str, hold: Callable[[str], Any]) -> None:
    tickets = ["TKT-1050", "TKT-1051", "TKT-1052"]
    for ticket in tickets:
        call(agent, "ticket_update", ticket_id=ticket, severity="minor")
    page.goto(f"{URL}/approvals")
    page.get_by_label("Select group: Severity").check()
    with hold(tickets[1]):
        page.evaluate("document.querySelector('[value=approve]').click(); setTimeout(() => window.stop(), 700)")
        page.get_by_text(f"applied by {APPROVER}").wait_for()
        expect("a stopped page tells the true state", page.inner_text("output"), "2 selected")
        look(page, "stopped")
    expect("and its button still works", decide(page, "Approve"), "2 applied")
    found = [call(operator, "ticket_get", ticket_id=it)["ticket"]["severity"] for it in tickets]
    expect("all three are applied", found, ["minor"] * 3)


def look_back(page: Page, operator: str) -> None:
    page.goto(f"{URL}/approvals/history")
    look(page, "history")
    page.get_by_label("Outcome").select_option("edited")
    page.get_by_role("button", name="Filter").focus()
    press(page, "Enter")
    expect("the history is filtered", page.locator(".history li").count(), 1)
    page.get_by_role("link", name="TKT-1010").click()
    expect("a ticket has a page", EDITED in page.inner_text(".record"), True)
    look(page, "ticket")

    page.goto(f"{URL}/approvals/agents")
    look(page, "agents")
    page.get_by_role("link", name="triage").click()
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume").wait_for()
    look(page, "agent")
    page.get_by_role("button", name="Preview").click()
    take_back = page.get_by_role("button", name="Take back")
    take_back.wait_for()
    look(page, "undo")
    expect("a preview changes nothing", priorities(operator)["low"], 5)
    take_back.click()
    page.get_by_role("heading", name="Taken back").wait_for()
    expect("undo leaves only a person's own change", priorities(operator), {"low": TICKETS - 1, "medium": 1})


def main() -> None:
    with TemporaryDirectory() as scratch:
        env = {name: os.environ[name] for name in ["PATH", "HOME", "TICKETS_PG_BIN"] if name in os.environ}
        env |= {"TICKETS_DATA_DIR": f"{scratch}/data", "TICKETS_LOG": "warn", "TICKETS_RATE_LIMIT": "0"}
        env |= {"TICKETS_AGENTS_DIR": scratch, "TICKETS_TOOL_SURFACE_PROFILE": "full"}
        config = "include: [get_ticket, ticket_update, ticket_batch_update, comment_create, tag_create]\n"
        config += "rules: [{name: language, then: allow, field: language}]\nbudget: {changes: 50, minutes: 60}\n"
        Path(scratch, "triage.yml").write_text(config)

        def in_shop(*arguments: str) -> str:
            return run([BINARY, *arguments, "--tenant", "shop"], env).strip()

        @contextmanager
        def hold(ticket: str) -> Iterator[None]:
            """Locks a ticket, so that a bulk approval is surely still running when its page is stopped."""
            login = {"PGPASSWORD": Path(scratch, "data", "passwords").read_text().split()[0]}
            psql = ["psql", "-XqAt", "-h", f"{scratch}/data/postgres", "-U", "tickets_owner", "postgres"]
            with subprocess.Popen(
                psql, env=env | login, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            ) as it:
                assert it.stdin and it.stdout
                print(f"BEGIN; SELECT 1 FROM tickets WHERE id = {ticket[4:]} FOR UPDATE;", file=it.stdin, flush=True)
                expect("the ticket is locked", it.stdout.readline(), "1\n")
                yield

        try:
            in_shop("seed", "--tickets", str(TICKETS))
            password = in_shop("user", "create", APPROVER, "--role", "admin")
            operator = in_shop("key", "create", "--all-tools", "--no-approval")
            agent = in_shop("key", "create", "--agent", "triage")
            serve = [BINARY, "serve", "--bind", f"127.0.0.1:{PORT}"]
            with stopping(subprocess.Popen(serve, env=env, cwd=scratch, text=True)) as server:
                wait_until_healthy(server, [BINARY, "health", "--url", URL], env)
                triage(operator, agent)
                with chromium() as page:
                    review(page, password, operator, agent)
                    edit_a_reply(page, password, operator, agent)
                    reject_with_a_reason(page, operator, agent)
                    untick_an_item(page, operator, agent)
                    confirm_a_held_reply(page, operator, agent)
                    keep_up(page, agent)
                    follow_a_run(page, agent)
                    stop_a_bulk_approval(page, operator, agent, hold)
                    look_back(page, operator)
        finally:
            run([BINARY, "db", "stop"], env)


if __name__ == "__main__":
    main()
