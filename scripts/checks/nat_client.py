"""Loads the config in docs/guides/clients.md with NVIDIA's NeMo Agent Toolkit, and calls the debug build with it."""

import asyncio
import json
import os
import re
import subprocess
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import BINARY, READ_TOOLS, REFUNDED_TICKETS, ROOT, expect, free_port, run, stopping, wait_until_healthy


async def check(config_file: Path) -> None:
    # By name, because the toolkit lives in an environment that the type checker does not see.
    config = import_module("nat.runtime.loader").load_config(config_file)
    async with import_module("nat.builder.workflow_builder").WorkflowBuilder.from_config(config) as builder:
        functions = await (await builder.get_function_group("tickets_mcp")).get_accessible_functions()
        expect("the toolkit's functions", sorted(functions), [f"tickets_mcp__{name}" for name in READ_TOOLS])
        answer = await functions["tickets_mcp__search_ticket_events"].acall_invoke(event_type="refund_update")
        found = sorted({event["ticket_id"] for event in json.loads(answer)["events"]})
        expect("a call through the toolkit", found, REFUNDED_TICKETS)


def main() -> None:
    page = (ROOT / "docs/guides/clients.md").read_text()
    (config,) = re.findall(r"```yaml\n(function_groups:.*?)```", page, re.DOTALL)
    with TemporaryDirectory() as scratch:
        folder, address = Path(scratch), f"127.0.0.1:{free_port()}"
        # A config needs some workflow, and this one needs no model.
        (folder / "config.yml").write_text(config + "workflow:\n  _type: current_datetime\n")
        env = {name: os.environ[name] for name in ["PATH", "HOME", "TICKETS_PG_BIN"] if name in os.environ}
        env |= {"TICKETS_DATA_DIR": str(folder / "data"), "TICKETS_LOG": "warn"}
        try:
            key = run([BINARY, "key", "create", "--agent", "support"], env).strip()
            os.environ.update(TICKETS_MCP_URL=f"http://{address}/mcp", TICKETS_MCP_KEY=key)
            with stopping(
                subprocess.Popen([BINARY, "serve", "--bind", address], env=env, cwd="/", text=True)
            ) as server:
                wait_until_healthy(server, [BINARY, "health", "--url", f"http://{address}"], env)
                asyncio.run(check(folder / "config.yml"))
        finally:
            run([BINARY, "db", "stop"], env)


if __name__ == "__main__":
    main()
