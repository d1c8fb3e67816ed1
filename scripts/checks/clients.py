"""Drives the debug build with the official Inspector, the Python SDK and the conformance suite."""

import asyncio
import json
import os
import shlex
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import httpx2
from key_proxy import key_proxy
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import PromptReference, ResourceTemplateReference, TextContent, TextResourceContents
from processes import BINARY, READ_TOOLS, REFUNDED_TICKETS, ROOT, expect, free_port, run, stopping, wait_until_healthy

Env = dict[str, str]

PORT = free_port()
URL = f"http://127.0.0.1:{PORT}/mcp"
MODERN = "2026-07-28"
PROTOCOLS = ["2025-06-18", "2025-11-25", MODERN]
READ_PROMPTS = ["draft_reply", "weekly_report"]
TICKET, TEMPLATE = "ticket://TKT-1004", "ticket://{ticket_id}"

# The suite's other scenarios call fixture tools, prompts and resources that only its own example server has.
SCENARIOS = [
    ("server-initialize", "2025-11-25"),
    ("ping", "2025-11-25"),
    ("tools-list", "2025-11-25"),
    ("tools-list", MODERN),
    ("prompts-list", "2025-11-25"),
    ("prompts-list", MODERN),
    ("resources-list", "2025-11-25"),
    ("resources-list", MODERN),
    ("sep-2164-resource-not-found", MODERN),
    ("caching", MODERN),
    ("dns-rebinding-protection", "2025-11-25"),
    ("http-header-validation", MODERN),
    ("server-stateless", MODERN),
]
CHECKS_THAT_NEED_FIXTURE_TOOLS = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
}


def refunded(result: dict[str, Any]) -> list[str]:
    return sorted({event["ticket_id"] for event in result["events"]})


def check_welcome(text: str, env: Env) -> None:
    (line,) = [line for line in text.splitlines() if " --cli " in line]
    arguments = shlex.split(line)[3:]  # In place of `npx -y PACKAGE`, the installed copy.
    result = json.loads(run(["mcp-inspector", *arguments], env))
    expect("the command that `make run` prints", refunded(result["structuredContent"]), REFUNDED_TICKETS)


def check_inspector(folder: Path, env: Env) -> None:
    config = folder / "inspector.json"
    for transport, flags in [("stdio", []), ("HTTP", ["--url", URL])]:
        config.write_text(run([BINARY, "connect", "inspector", "--agent", "support", *flags], env))
        for era in ["legacy", "modern"]:
            inspector = [
                "mcp-inspector",
                "--cli",
                "--config",
                str(config),
                "--server",
                "tickets",
                "--protocol-era",
                era,
            ]
            tools = json.loads(run([*inspector, "--method", "tools/list", "--strict"], env))["tools"]
            expect(f"Inspector, {transport}, {era}: tools", sorted(tool["name"] for tool in tools), READ_TOOLS)
        check_inspector_offers(transport, inspector, env)


def check_inspector_offers(transport: str, inspector: list[str], env: Env) -> None:
    def ask(*arguments: str) -> Any:
        return json.loads(run([*inspector, "--method", *arguments], env))

    (message,) = ask("prompts/get", "--prompt-name", "draft_reply", "--prompt-args", "ticket_id=1004")["messages"]
    expect(f"Inspector, {transport}: a prompt", '{"ticket_id":"TKT-1004"}' in message["content"]["text"], True)
    (content,) = ask("resources/read", "--uri", TICKET)["contents"]
    expect(f"Inspector, {transport}: a resource", json.loads(content["text"])["ticket"]["id"], "TKT-1004")


def check_imported_ticket(folder: Path, env: Env) -> None:
    run([BINARY, "tenant", "create", "acme"], env)
    run([BINARY, "import", str(ROOT / "mcp-server/tests/fixtures/jira.csv"), "--tenant", "acme"], env)
    config = folder / "acme.json"
    config.write_text(run([BINARY, "connect", "inspector", "--agent", "support", "--tenant", "acme"], env))

    def call(tool: str, argument: str) -> Any:
        inspector = ["mcp-inspector", "--cli", "--config", str(config), "--server", "tickets", "--method", "tools/call"]
        return json.loads(run([*inspector, "--tool-name", tool, "--tool-arg", argument], env))["structuredContent"]

    (found,) = call("search_tickets", "query=VAT rate")["tickets"]
    expect("Inspector finds an imported ticket", found["external_id"], "HELP-7")
    history = json.dumps(call("get_ticket", f"ticket_id={found['id']}"))
    expect("Inspector reads its comments", "Any news?" in history, True)


async def check_sdk_offers(label: str, client: Client) -> None:
    prompts = [prompt.name for prompt in (await client.list_prompts()).prompts]
    (message,) = (await client.get_prompt("weekly_report", {"week_of": "2026-03-04"})).messages
    has_week = isinstance(message.content, TextContent) and "2026-03-02" in message.content.text
    teams = await client.complete(PromptReference(name="weekly_report"), {"name": "team", "value": "bi"})
    expect(f"{label}: prompts", (prompts, has_week, teams.completion.values), (READ_PROMPTS, True, ["Billing"]))

    listed = [resource.uri for resource in (await client.list_resources()).resources]
    template = (await client.list_resource_templates()).resource_templates[0].uri_template
    ids = await client.complete(ResourceTemplateReference(uri=TEMPLATE), {"name": "ticket_id", "value": "1004"})
    (content,) = (await client.read_resource(TICKET)).contents
    read = isinstance(content, TextResourceContents) and json.loads(content.text)["ticket"]["id"]
    found = (TICKET in listed, template, ids.completion.values, read)
    expect(f"{label}: resources", found, (True, TEMPLATE, ["TKT-1004"], "TKT-1004"))


async def check_sdk(label: str, client: Client, protocol: str) -> None:
    # The SDK has no setting for an older handshake than its newest.
    with patch("mcp.client.session.LATEST_HANDSHAKE_VERSION", protocol):
        async with client:
            tools = sorted(tool.name for tool in (await client.list_tools()).tools)
            # The SDK checks each result against the tool's output schema.
            events = await client.call_tool("search_ticket_events", {"event_type": "refund_update"})
            calls: dict[str, dict[str, str]] = {
                "search_tickets": {"query": "refund"},
                "get_ticket": {"ticket_id": "TKT-1004"},
                "count_tickets": {"group_by": "status"},
            }
            failed = [name for name, arguments in calls.items() if (await client.call_tool(name, arguments)).is_error]
            found = (client.protocol_version, tools, refunded(events.structured_content), failed)
            await check_sdk_offers(f"Python SDK, {label}, {protocol}", client)
    expect(f"Python SDK, {label}, {protocol}", found, (protocol, READ_TOOLS, REFUNDED_TICKETS, []))


async def check_sdk_everywhere(key: str, env: Env) -> None:
    config = json.loads(run([BINARY, "connect", "claude-desktop", "--agent", "support"], env))
    launch = StdioServerParameters(**config["mcpServers"]["tickets"])
    launch.env = {**(launch.env or {}), "TICKETS_LOG": "warn"}
    for protocol in PROTOCOLS:
        mode = "auto" if protocol == MODERN else "legacy"
        await check_sdk("stdio", Client(launch, mode=mode), protocol)
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False) as http:
            await check_sdk("HTTP", Client(streamable_http_client(URL, http_client=http), mode=mode), protocol)


def check_conformance(key: str, folder: Path, env: Env) -> None:
    with key_proxy(PORT, key) as url:
        for scenario, protocol in SCENARIOS:
            results = folder / f"{scenario}-{protocol}"
            flags = ["--url", url, "--scenario", scenario, "--spec-version", protocol, "--output-dir", str(results)]
            subprocess.run(["conformance", "server", *flags], env=env, stdout=subprocess.DEVNULL, check=False)
            (report,) = results.rglob("checks.json")
            checks = [c for c in json.loads(report.read_text()) if c["id"] not in CHECKS_THAT_NEED_FIXTURE_TOOLS]
            passed = sum(check["status"] == "SUCCESS" for check in checks)
            failed = [(check["id"], check.get("errorMessage")) for check in checks if check["status"] == "FAILURE"]
            expect(f"conformance {scenario}, {protocol}: {passed} passed", (passed > 0, failed), (True, []))


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        env = {name: os.environ[name] for name in ["PATH", "HOME", "TICKETS_PG_BIN"] if name in os.environ}
        env |= {"TICKETS_DATA_DIR": str(folder / "data"), "TICKETS_LOG": "warn"}
        client_env = env | {"HOME": scratch}  # The Inspector keeps files there.
        try:
            key = run([BINARY, "key", "create", "--agent", "support"], env).strip()
            serve = [BINARY, "serve", "--welcome", "--bind", f"127.0.0.1:{PORT}"]
            with (
                (folder / "welcome").open("w") as welcome,
                stopping(subprocess.Popen(serve, env=env, cwd=folder, stdout=welcome, text=True)) as server,
            ):
                wait_until_healthy(server, [BINARY, "health", "--url", URL], env)
                check_welcome((folder / "welcome").read_text(), client_env)
                check_inspector(folder, client_env)
                asyncio.run(check_sdk_everywhere(key, env))
                check_conformance(key, folder, client_env)
                check_imported_ticket(folder, client_env)
        finally:
            run([BINARY, "db", "stop"], env)


if __name__ == "__main__":
    main()
