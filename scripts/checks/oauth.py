"""The Python SDK's OAuth client, given only the server's address, finds the issuer, signs in and calls a tool."""

import asyncio
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
from issuer import EMAIL, issuer, token
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from processes import BINARY, READ_TOOLS, expect, free_port, run, stopping, wait_until_healthy

ADDRESS = f"127.0.0.1:{free_port()}"
URL = f"http://{ADDRESS}/mcp"
RULE = "{when: {groups: support}, scopes: [tickets], tenant: demo, role: staff, agent: support}"


def direct() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(trust_env=False)


async def sign_in_and_call() -> None:
    async with direct() as browser, asyncio.TaskGroup() as tabs:

        async def open_url(url: str) -> None:
            tabs.create_task(browser.get(url, follow_redirects=True))

        auth = BrowserAuth("checks", open_url=open_url, http_client_factory=direct)
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False) as http,
            Client(streamable_http_client(URL, http_client=http)) as client,
        ):
            tools = sorted(tool.name for tool in (await client.list_tools()).tools)
            result = await client.call_tool("get_ticket", {"ticket_id": "TKT-1004"})
    expect("Python SDK, OAuth", (tools, result.structured_content["ticket"]["id"]), (READ_TOOLS, "TKT-1004"))


def check_rsa(issuer_url: str) -> None:
    """Here because ring, which the Rust tests sign with, cannot make an RSA key."""
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    for algorithm in ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]:
        good = token(issuer_url, URL, "tickets", algorithm)
        other = token(issuer_url, URL, "tickets more", algorithm)
        statuses = []
        for bearer in [good, f"{other.rsplit('.', 1)[0]}.{good.rsplit('.', 1)[1]}"]:
            headers = {"Authorization": f"Bearer {bearer}", "Accept": "application/json, text/event-stream"}
            statuses.append(httpx2.post(URL, json=ping, headers=headers, trust_env=False).status_code)
        expect(f"{algorithm}, genuine and altered", statuses, [200, 401])


def main() -> None:
    with TemporaryDirectory() as scratch, issuer() as issuer_url:
        config = Path(scratch, "oauth.yml")
        config.write_text(f"issuer: {issuer_url}\nresource: {URL}\nrules: [{RULE}]\n")
        env = {name: os.environ[name] for name in ["PATH", "HOME", "TICKETS_PG_BIN"] if name in os.environ}
        env |= {"TICKETS_DATA_DIR": f"{scratch}/data", "TICKETS_OAUTH_CONFIG": str(config), "TICKETS_LOG": "warn"}
        try:
            admin = [BINARY, "call", "--all-tools", "--no-approval", "--role", "admin"]
            run([*admin, "user_create", f'{{"email": "{EMAIL}", "role": "staff"}}'], env)
            with stopping(
                subprocess.Popen([BINARY, "serve", "--bind", ADDRESS], env=env, cwd="/", text=True)
            ) as server:
                wait_until_healthy(server, [BINARY, "health", "--url", URL], env)
                asyncio.run(asyncio.wait_for(sign_in_and_call(), 60))
                check_rsa(issuer_url)
        finally:
            run([BINARY, "db", "stop"], env)


if __name__ == "__main__":
    main()
