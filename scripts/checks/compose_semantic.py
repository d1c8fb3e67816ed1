"""Checks docker-compose.semantic.yml as compose.py checks its base. Run it through scripts/with-semantic."""

import json
import os
import subprocess

from compose import Service, check_declarations, environment, postgres
from processes import BINARY, ROOT, expect, free_port, run, stopping, wait_until_healthy

EMBEDDER_PORT = str(free_port())


def local(text: str) -> str:
    return text.replace("0.0.0.0", "127.0.0.1").replace("//embedder:", "//127.0.0.1:").replace("8090", EMBEDDER_PORT)


def settings(service: Service) -> dict[str, str]:
    return {name: local(value) if "EMBEDDING" in name else value for name, value in environment(service).items()}


def main() -> None:
    files = ["--file", str(ROOT / "docker-compose.yml"), "--file", str(ROOT / "docker-compose.semantic.yml")]
    config = ["docker-compose", "--env-file", os.devnull, *files, "config", "--format", "json"]
    services = json.loads(run(config, {"PATH": os.environ["PATH"]}))["services"]
    check_declarations(services)
    embedder = services["embedder"]
    expect("the embedder's published ports", embedder.get("ports"), None)

    python = str(ROOT / ".tools/embedder/bin/python")
    command = [python, str(ROOT / "embedder/server.py"), *map(local, embedder["command"])]
    with postgres(services["postgres"]), stopping(subprocess.Popen(command, text=True)) as process:
        wait_until_healthy(process, [python, *map(local, embedder["healthcheck"]["test"][2:])], {})
        for _every_up in range(2):
            run([BINARY, *services["setup"]["command"]], settings(services["setup"]))
        search = [BINARY, "call", "--all-tools", "search_tickets_by_meaning", '{"query": "billed two times"}']
        # Each call indexes for a while after it has answered.
        answers = (json.loads(run(search, settings(services["server"]))) for _ in range(20))
        indexed = next(answer for answer in answers if answer["waiting_to_be_indexed"] == 0)
        expect("a search by meaning", indexed["tickets"][0]["id"], "TKT-1004")


if __name__ == "__main__":
    main()
