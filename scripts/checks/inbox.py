"""Reviews an agent's triage of 200 tickets in the Chromium on PATH. Given a folder, it saves screenshots there."""

import json
import os
import subprocess
import urllib.request
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from browser import chromium, look, press
from playwright.sync_api import Page
from processes import BINARY, expect, free_port, run, stopping, wait_until_healthy

PORT = free_port()
URL = f"http://127.0.0.1:{PORT}"
APPROVER = "approver@example.com"
TRIAGE = {"high": 83, "medium": 96, "urgent": 21}
TICKETS = sum(TRIAGE.values())
MARKUP = "<img src=x onerror=\"document.title='ran'\">"
REPLY = "Your refund was sent today. It should reach your card within five working days."


def call(key: str, tool: str, **arguments: object) -> Any:
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    headers = {
        "Authorization": f"Bearer {key}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    request = urllib.request.Request(f"{URL}/mcp", json.dumps(body).encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as response:
        return json.load(response)["result"].get("structuredContent")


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


def review(page: Page, password: str, operator: str, agent: str) -> None:
    page.goto(f"{URL}/approvals")
    look(page, "login")
    page.get_by_label("Helpdesk").fill("shop")
    page.get_by_label("Email").fill(APPROVER)
    page.get_by_label("Password").fill(password)
    press(page, "Enter")
    expect("the session's cookie is hidden from scripts", page.evaluate("document.cookie"), "")
    headings = page.locator(".group:not(.warned) h2").all_inner_texts()
    expect("groups", sorted(headings), [f"priority → {name} {count} tickets" for name, count in TRIAGE.items()])
    expect("the reply is under a warning", REPLY in page.locator(".group.warned").inner_text(), True)
    expect("nothing changes before approval", priorities(operator), {"low": TICKETS})

    for key in ["j", "j", "Space", "Enter"]:
        page.keyboard.press(key)
    expect("keys select a group, and Enter alone decides nothing", page.locator("output").inner_text(), "96 selected")
    page.evaluate("scrollTo(0, 0)")
    look(page, "inbox")
    press(page, "a", "Enter")
    expect("a group is approved by keyboard", priorities(operator), {"medium": 96, "low": 104})

    rows = page.locator(".group", has_text="priority → urgent").locator("[name=id]")
    rows.nth(0).click()
    rows.nth(4).click(modifiers=["Shift"])
    expect("a range is rejected", decide(page, "Reject"), "5 rejected")

    call(operator, "ticket_update", ticket_id="TKT-1001", priority="medium")
    page.get_by_label("Select all").check()
    expect("the rest is approved, but for a stale one", decide(page, "Approve"), "98 applied, 1 did not go through")
    expect("priorities", priorities(operator), {"medium": 97, "high": 82, "urgent": 16, "low": 5})
    expect("Select all leaves a warning waiting", page.locator(".request").count(), 1)
    look(page, "outcome")

    call(agent, "tag_create", name=MARKUP, description="long" * 200)
    page.goto(f"{URL}/approvals")
    expect("markup stays text", (page.locator("img").count(), MARKUP in page.inner_text("#decide")), (0, True))
    look(page, "long-text")

    page.get_by_role("button", name="Sign out").focus()
    press(page, "Enter")
    page.goto(f"{URL}/approvals")
    expect("signing out", page.url, f"{URL}/login")


def main() -> None:
    with TemporaryDirectory() as scratch:
        env = {name: os.environ[name] for name in ["PATH", "HOME", "TICKETS_PG_BIN"] if name in os.environ}
        env |= {"TICKETS_DATA_DIR": f"{scratch}/data", "TICKETS_LOG": "warn", "TICKETS_RATE_LIMIT": "0"}
        env |= {"TICKETS_AGENTS_DIR": scratch, "TICKETS_TOOL_SURFACE_PROFILE": "full"}
        Path(scratch, "triage.yml").write_text("include: [ticket_update, comment_create, tag_create]\n")

        def in_shop(*arguments: str) -> str:
            return run([BINARY, *arguments, "--tenant", "shop"], env).strip()

        try:
            in_shop("seed", "--tickets", str(TICKETS))
            password = in_shop("user", "create", APPROVER, "--role", "staff")
            operator = in_shop("key", "create", "--all-tools", "--no-approval")
            agent = in_shop("key", "create", "--agent", "triage")
            serve = [BINARY, "serve", "--bind", f"127.0.0.1:{PORT}"]
            with stopping(subprocess.Popen(serve, env=env, cwd=scratch, text=True)) as server:
                wait_until_healthy(server, [BINARY, "health", "--url", URL], env)
                triage(operator, agent)
                with chromium() as page:
                    review(page, password, operator, agent)
        finally:
            run([BINARY, "db", "stop"], env)


if __name__ == "__main__":
    main()
