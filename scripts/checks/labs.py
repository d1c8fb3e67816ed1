"""Usage: labs.py [N ...]

Follows each lab as a learner would, on a fresh database. labs/README.md describes the marks that it reads.
"""

import os
import random
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from checkout import restored
from pages import Block, Mismatch, read_page, require_excerpt, require_lab_shape, require_output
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


def prove_check(lab: Path, shell: Shell) -> None:
    check = f"make lab N={lab.name[:2]}"
    require_output("Hint: …", shell.run(check, must_fail=True))
    shell.run(f"git apply {shlex.quote(str(lab / 'solution.patch'))}")
    shell.run(check)


def follow(block: Block, folder: Path, shell: Shell) -> None:
    if block.is_run:
        require_output(block.output or "", shell.run(block.body, must_fail=block.marks == ["fails"]))
    elif block.language == "solution":
        prove_check(folder, shell)
    elif block.source:
        require_excerpt(block.body, ROOT / block.source)
    elif not block.is_exempt:
        raise Mismatch("nothing checks this block: put it right after its command, or mark it from=PATH or unchecked")


def passes(path: Path) -> bool:
    page, started, line = read_page(path), time.monotonic(), 1
    try:
        require_lab_shape(page)
        with restored(), fresh_shell() as shell:
            for block in page.blocks:
                line = block.line
                follow(block, path.parent, shell)
    except Mismatch as mismatch:
        print(f"FAILED {path.relative_to(ROOT)}:{line}: {mismatch}", flush=True)
        return False
    print(f"ok {path.relative_to(ROOT)} ({time.monotonic() - started:.0f} s)", flush=True)
    return True


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pages = {path.parent.name[:2].lstrip("0"): path for path in sorted(ROOT.glob("labs/[0-9][0-9]-*/README.md"))}
    chosen = [name.lstrip("0") for name in sys.argv[1:]] or list(pages)
    if unknown := [name for name in chosen if name not in pages]:
        raise SystemExit(f"There is no lab {unknown[0]}. Choose from: {' '.join(pages)}")
    results = [passes(pages[name]) for name in chosen]
    raise SystemExit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
