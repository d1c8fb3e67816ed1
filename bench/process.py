"""Running other programs."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

Command = Sequence[str | Path]


class BenchError(Exception):
    """The run cannot give figures that mean anything."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Leaves out the caller's settings, which could point at a database that is not ours."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name == "TICKETS_PG_BIN" or not name.startswith(("DATABASE_", "TICKETS_", "PG", "LLM_", "OTEL_"))
    }
    return kept | dict(settings)


def output(command: Command, settings: Mapping[str, str], folder: Path, seconds: float) -> str:
    """The stdout of a command that must succeed within `seconds`."""
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command, env=environment(settings), cwd=folder, timeout=seconds, capture_output=True, text=True, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"{name} did not run to its end: {error}") from error
    if done.returncode != 0:
        raise BenchError(f"{name} failed:\n{done.stderr or done.stdout}")
    return done.stdout.strip()
