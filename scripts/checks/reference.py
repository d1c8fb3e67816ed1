"""Generates the tool reference and the table of settings from the debug builds. Without --write, fails if stale."""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from processes import AGENT_BINARY, BINARY, ROOT, expect, run

Schema = dict[str, Any]

NOTICE = "<!-- `make reference` generates this page. Edit scripts/checks/reference.py or the doc comments. -->"
ROLES = ["customer", "viewer", "staff", "admin"]
# Every update or write takes these, and docs/reference/tools.md explains them once.
SHARED_ARGUMENTS = {"idempotency_key", "clear", "version", "restore", "limit", "cursor"}
OPTION = re.compile(r"^ +(--[a-z-]+)\S*(?: <\w+>)?\s+(.*\[env: (\w+)=?\].*)$", re.MULTILINE)

TOOLS_INTRODUCTION = """# Operations

Every operation, with the roles that may use it once an [agent config](../guides/access.md) includes it. **Bold**
arguments are required. [How the tools work](tools.md) has the rules that they share, and the arguments `limit`,
`cursor`, `version`, `clear`, `restore` and `idempotency_key`, which are left out here. For full schemas:

```sh
tickets-mcp tools --all-tools --role admin --surface full
```
"""
SETTINGS_INTRODUCTION = """# Settings

A setting is a flag, an environment variable or a line of `.env` in the current folder, in that order of precedence.
`TICKETS_ENV_FILE` names another file than `.env`. Nothing has to be set for `make run`.

Traces take the standard [`OTEL_` variables](../guides/monitoring.md#traces), and
`TICKETS_PG_BIN` chooses [the embedded PostgreSQL](../guides/running.md#the-embedded-database).
The three `TICKETS_DATABASE_…POOLING` settings and `TICKETS_DATABASE_SLEEPS`, describe
[your own PostgreSQL](../guides/running.md). Like `SSL_CERT_FILE`, these have no flags.
"""


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|").replace("<", "&lt;")


def listed(role: str) -> list[Schema]:
    person = ["--user", "someone@example.com"] if role == "customer" else []
    answer = json.loads(run([BINARY, "tools", "--all-tools", "--surface", "full", "--role", role, *person], {}))
    return list(answer["tools"])


def arguments(schema: Schema) -> str:
    required = schema.get("required", [])
    names = [name for name in schema["properties"] if name not in SHARED_ARGUMENTS]
    return ", ".join(f"**`{name}`**" if name in required else f"`{name}`" for name in names)


def tool_lines() -> Iterator[str]:
    by_role = {role: listed(role) for role in ROLES}
    names = {role: {tool["name"] for tool in tools} for role, tools in by_role.items()}
    entities = [name.removesuffix("_batch_create") for name in names["admin"] if name.endswith("_batch_create")]
    sections: dict[str, list[Schema]] = {}
    for tool in by_role["admin"]:
        entity = next((f"`{entity}`" for entity in entities if tool["name"].startswith(f"{entity}_")), "Read tools")
        sections.setdefault(entity, []).append(tool)
    for title, tools in sections.items():
        yield f"\n## {title}\n\n| Operation | Does | Arguments | Roles |\n|---|---|---|---|"
        for tool in tools:
            roles = ", ".join(role for role in ROLES if tool["name"] in names[role])
            yield f"| `{tool['name']}` | {cell(tool['description'])} | {arguments(tool['inputSchema'])} | {roles} |"


def setting_lines() -> Iterator[str]:
    for name, binary, commands in [
        ("tickets-mcp", BINARY, ["serve"]),
        ("tickets-agent", AGENT_BINARY, ["serve", "work", "eval"]),
    ]:
        yield f"\n## `{name}`\n\n| Variable | Flag | Meaning | Default |\n|---|---|---|---|"
        shared = {variable for _, _, variable in OPTION.findall(run([binary, "-h"], {}))}
        rows = {}
        for command in commands:
            for flag, text, variable in OPTION.findall(run([binary, command, "-h"], {})):
                default = re.search(r"\[default: (.*?)\]", text)
                meaning = re.sub(r" \[(env|default|possible values): .*?\]", "", text)
                typed = flag if variable in shared else f"{command} {flag}"
                shown = cell(default[1].strip('"')) if default else ""
                rows[variable] = f"| `{variable}` | `{typed}` | {cell(meaning)} | {shown} |"
        yield from rows.values()


def main() -> None:
    for name, introduction, lines in [
        ("docs/reference/operations.md", TOOLS_INTRODUCTION, tool_lines()),
        ("docs/reference/configuration.md", SETTINGS_INTRODUCTION, setting_lines()),
    ]:
        text = f"{NOTICE}\n{introduction}" + "\n".join(lines) + "\n"
        if sys.argv[1:] == ["--write"]:
            (ROOT / name).write_text(text)
        expect(f"{name} is current (`make reference` rewrites it)", (ROOT / name).read_text() == text, True)


if __name__ == "__main__":
    main()
