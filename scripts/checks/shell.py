"""A learner's terminal, with a lab database and ports of its own."""

import os
import random
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pages import Mismatch
from processes import ROOT


@dataclass
class Shell:
    """One bash for a whole page, so that a block sees the variables of those before it."""

    bash: subprocess.Popen[str]
    scratch: Path

    def run(self, commands: str, must_fail: bool = False) -> str:
        """Returns stdout and stderr together."""
        assert self.bash.stdin and self.bash.stdout
        script, output = self.scratch / "block.sh", self.scratch / f"output-{time.monotonic_ns()}"
        script.write_text(commands)
        line = f"source {shlex.quote(str(script))} </dev/null >{shlex.quote(str(output))} 2>&1"
        line = f"set +e; (set -e; {line}); echo $?; set -e" if must_fail else f"{line}; echo $?"
        print(line, file=self.bash.stdin, flush=True)
        has_failed = self.bash.stdout.readline() != "0\n"
        printed = output.read_text(errors="replace")
        if has_failed != must_fail:
            raise Mismatch(f"this {'failed' if has_failed else 'did not fail'}:\n{commands}\n--- output\n{printed}")
        return printed


def three_free_ports() -> int:
    """The first of them. They lie below the ports that the system hands out."""
    while True:
        first = random.randrange(20_000, 30_000)
        with suppress(OSError):
            for port in range(first, first + 3):
                socket.create_server(("127.0.0.1", port)).close()
            return first


@contextmanager
def fresh_shell() -> Iterator[Shell]:
    with TemporaryDirectory() as name:
        # Started by root, PostgreSQL runs as another user.
        Path(name).chmod(0o755)
        env = {setting: value for setting, value in os.environ.items() if not setting.startswith(("MAKE", "MFLAGS"))}
        env |= {"LAB_PORT": str(three_free_ports()), "LAB_DATA_DIR": f"{name}/lab"}
        pipe = subprocess.PIPE
        bash = subprocess.Popen(
            ["bash", "-euo", "pipefail"], cwd=ROOT, env=env, stdin=pipe, stdout=pipe, text=True, start_new_session=True
        )
        try:
            yield Shell(bash, Path(name))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGTERM)
            bash.wait()
            subprocess.run(["bash", "-c", "source labs/env && lab down"], cwd=ROOT, env=env, check=True)
