"""An agent and a person, as the server sees them. Each request has a connection of its own."""

import json
import re
import ssl
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlencode

Json = dict[str, Any]


class NoAnswer(Exception):
    """The request may or may not have been carried out."""


class Refused(Exception):
    """A tool's error."""


@dataclass
class Reply:
    status: int
    text: str
    cookies: list[str]
    headers: dict[str, str]


@dataclass
class Site:
    port: int
    tls: ssl.SSLContext | None = None

    def request(self, path: str, body: str | None = None, headers: dict[str, str] | None = None) -> Reply:
        connection = (
            HTTPSConnection("localhost", self.port, timeout=30, context=self.tls)
            if self.tls
            else HTTPConnection("127.0.0.1", self.port, timeout=30)
        )
        try:
            with closing(connection):
                connection.request("GET" if body is None else "POST", path, body, headers or {})
                reply = connection.getresponse()
                cookies = reply.headers.get_all("Set-Cookie", [])
                return Reply(reply.status, reply.read().decode(), cookies, dict(reply.getheaders()))
        except (OSError, HTTPException) as error:
            raise NoAnswer(repr(error)) from error


@dataclass
class Agent:
    site: Site
    key: str

    def send(self, method: str, **params: object) -> Reply:
        headers = {
            "Authorization": f"Bearer {self.key}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.site.request("/mcp", json.dumps(message), headers)

    def call(self, tool: str, /, **arguments: object) -> Json:
        reply = self.send("tools/call", name=tool, arguments=arguments)
        if reply.status != 200:
            raise NoAnswer(f"{reply.status} {reply.text}")
        result = json.loads(reply.text)["result"]
        if not result.get("isError"):
            return dict(result["structuredContent"])
        text = result["content"][0]["text"]
        raise NoAnswer(text) if "Try again" in text else Refused(text)

    def ask(self, tool: str, /, **arguments: object) -> str:
        """Makes a write that waits for a person, and returns the approval's id."""
        try:
            result = self.call(tool, **arguments)
        except Refused as answer:
            if waiting := re.search(r"pending as (APR-\d+)", str(answer)):
                return waiting[1]
            raise
        raise Refused(f"{tool} did not wait for a person: {result}")


class Person:
    """Signed in to the approvals inbox."""

    def __init__(self, site: Site, email: str, password: str) -> None:
        self.site, self.cookies = site, list[str]()
        self.post("/login", csrf=self.form_token("/login"), tenant="demo", email=email, password=password)
        self.csrf = self.form_token("/approvals")

    def headers(self) -> dict[str, str]:
        cookies = "; ".join(cookie.split(";")[0] for cookie in self.cookies)
        return {"Cookie": cookies, "Content-Type": "application/x-www-form-urlencoded"}

    def open(self, path: str, body: str | None = None) -> Reply:
        reply = self.site.request(path, body, self.headers())
        self.cookies += reply.cookies
        return reply

    def post(self, path: str, **form: str) -> Reply:
        return self.open(path, urlencode(form))

    def form_token(self, path: str) -> str:
        page = self.open(path)
        if not (token := re.search(r'name="csrf" value="([^"]+)"', page.text)):
            raise SystemExit(f"FAILED: {path} has no form: {page}")
        return token[1]

    def approve(self, approval: str) -> bool:
        """Whether this request applied it, and not an earlier one."""
        page = self.post("/approvals", csrf=self.csrf, verdict="approve", id=approval)
        if "<h2>1 applied<" in page.text or f"{approval}</b></a> It is already decided: applied" in page.text:
            return "<h2>1 applied<" in page.text and "This was sent before" not in page.text
        if page.status >= 429 or "Try again" in page.text:
            raise NoAnswer(str(page.status))
        raise Refused(f"{approval} was not applied: {page.status} {re.sub('<[^>]*>', ' ', page.text)[:400]}")
