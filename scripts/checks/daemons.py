"""What the checks need to run servers of their own: a folder, ports, an account, and waiting."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

# PostgreSQL and PgBouncer refuse to run as root.
ACCOUNT = "nobody" if os.geteuid() == 0 else None


class Sandbox(ExitStack):
    """A temporary folder. Whatever is started in it is stopped on the way out."""

    def __init__(self) -> None:
        super().__init__()
        self.root = Path(self.enter_context(TemporaryDirectory(prefix="tickets-check-")))
        hand_over(self.root)

    def folder(self, name: str) -> Path:
        return hand_over(Path(mkdtemp(prefix=f"{name}-", dir=self.root)))

    def port(self) -> int:
        """A loopback port that stays bound, so that nothing else takes it while its server is down."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])


def hand_over(path: Path) -> Path:
    if ACCOUNT:
        shutil.chown(path, ACCOUNT)
    return path


def start_daemon(command: Sequence[str | Path], folder: Path) -> subprocess.Popen[str]:
    with (folder / "log").open("a") as log:
        return subprocess.Popen(command, cwd=folder, env={}, user=ACCOUNT, stdout=log, stderr=log, text=True)


def system_program(name: str) -> str:
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
    if not found:
        raise SystemExit(f"FAILED: this check needs {name}. On Debian or Ubuntu: sudo apt-get install {name}")
    return found


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(what: str, happened: Callable[[], object], log: Path | None = None, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not happened():
        if time.monotonic() > deadline:
            raise SystemExit(f"FAILED waiting {seconds} s for {what}\n{log.read_text()[-3000:] if log else ''}")
        time.sleep(0.05)


@contextmanager
def section(title: str) -> Iterator[None]:
    print(f"# {title}", flush=True)
    started = time.monotonic()
    yield
    print(f"# {time.monotonic() - started:.0f} s", flush=True)
