"""Checks docker-compose.semantic.yml as compose.py checks its base, with debug builds. Run it through scripts/with-semantic."""

import json
import subprocess
from pathlib import Path

from compose import check_declarations, config, containers, local, postgres
from processes import BINARY, ROOT, expect, stopping, wait_until_healthy


def main() -> None:
    services = config("--file", ROOT / "docker-compose.semantic.yml")
    check_declarations(services)
    embedder, ours = services["embedder"], containers(services, Path(BINARY).parent)
    expect("the embedder's published ports", embedder.get("ports"), None)

    python = str(ROOT / ".tools/embedder/bin/python")
    command = [python, str(ROOT / "embedder/server.py"), *map(local, embedder["command"])]
    with postgres(services["postgres"]), stopping(subprocess.Popen(command, text=True)) as process:
        wait_until_healthy(process, [python, *map(local, embedder["healthcheck"]["test"][2:])], {})
        for _every_up in range(2):
            ours["setup"].run()
        ours["agent-key"].run()
        search = ["tickets-mcp", "call", "--all-tools", "search_tickets_by_meaning", '{"query": "billed two times"}']
        with ours["server"].up():
            # Each call indexes for a while after it has answered.
            answers = (json.loads(ours["server"].execute(*search)) for _ in range(20))
            indexed = next(answer for answer in answers if answer["waiting_to_be_indexed"] == 0)
        expect("a search by meaning", indexed["tickets"][0]["id"], "TKT-1004")


if __name__ == "__main__":
    main()
