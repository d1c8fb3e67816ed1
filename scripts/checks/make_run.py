"""Runs what `make run` starts, on a database of its own, and stops it as Ctrl-C does."""

import os
import signal
import socket
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import BINARY, ROOT, expect, free_port, open_chat_link, run, stopping

PORTS = {"TICKETS_BIND": free_port(), "TICKETS_AGENT_BIND": free_port()}


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def run_once(agent: str, its_tool: str, folder: Path, env: dict[str, str]) -> int:
    """Returns how many keys work afterwards."""
    log = folder / "log"
    with log.open("w") as output:
        script = subprocess.Popen(
            [ROOT / "scripts/run"],
            env=env | {"AGENT": agent},
            cwd=folder,
            stdout=output,
            stderr=output,
            text=True,
            process_group=0,
        )
    with stopping(script):
        expect(f"the link leads to the {agent} agent", its_tool in open_chat_link(script, log), True)
        expect("the welcome", "Open the MCP Inspector" in log.read_text(), True)
        os.killpg(script.pid, signal.SIGINT)
        expect("the status after Ctrl-C", script.wait(timeout=30), 0)
    expect("ports still open", [port for port in PORTS.values() if is_listening(port)], [])
    return run([BINARY, "key", "list"], env).count("\tactive")


def main() -> None:
    # A background job ignores Ctrl-C, and the script would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with TemporaryDirectory() as name:
        folder = Path(name)
        # Started by root, PostgreSQL runs as another user.
        folder.chmod(0o755)
        (folder / ".env").write_text("".join(f"{setting}=127.0.0.1:{port}\n" for setting, port in PORTS.items()))
        env = {setting: os.environ[setting] for setting in ["PATH", "TICKETS_PG_BIN"] if setting in os.environ}
        env |= {"TICKETS_DATA_DIR": str(folder / "data"), "CARGO_TARGET_DIR": str(Path(BINARY).parents[1])}
        try:
            keys = run_once("support", "get_ticket", folder, env)
            expect("keys after another run", run_once("triage", "ticket_update", folder, env), keys)
        finally:
            run([BINARY, "db", "stop"], env)


if __name__ == "__main__":
    main()
