"""Times a changed tool from the saved file to the running server's tools/list, and undoes the change."""

import time

from checkout import restored
from processes import ROOT
from shell import fresh_shell

TOOL = ROOT / "mcp-server/src/tools/search_ticket_events.rs"
TARGET_SECONDS = 30
ROUNDS = ["warm-up, which fills the incremental cache", "change 1", "change 2", "change 3"]


def main() -> None:
    original = TOOL.read_text()
    with restored(), fresh_shell() as shell:
        shell.run("source labs/env; lab up")
        for number, name in enumerate(ROUNDS):
            # Both the description and the code of `run`.
            changed = original.replace("/// ", f"/// Round {number}. ", 1)
            TOOL.write_text(changed.replace("SELECT ", f"SELECT /* {number} */ ", 1))
            started = time.monotonic()
            shell.run(f"make rebuild; inspector --method tools/list | grep -F 'Round {number}.'")
            seconds = time.monotonic() - started
            verdict = "met" if seconds < TARGET_SECONDS else "missed"
            print(f"{seconds:5.1f} s  {name}" + (f": under {TARGET_SECONDS} s {verdict}" if number else ""), flush=True)


if __name__ == "__main__":
    main()
