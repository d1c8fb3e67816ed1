"""A PostgreSQL cluster set up like a managed one: passwords, fsync, and an owner who is no superuser."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from certificates import Authority
from daemons import ACCOUNT, Sandbox, hand_over, start_daemon, wait_for
from processes import run

PASSWORD = "only-for-the-checks"
STOP_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT, "kill -9": signal.SIGKILL}


def postgres_programs() -> Path:
    on_path = [Path(found) for found in [shutil.which("initdb", path=os.environ.get("TICKETS_PG_BIN"))] if found]
    installed = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *Path("/opt/tickets-mcp").glob("*/bin/initdb")]
    for initdb in [*on_path, *sorted(installed, reverse=True)]:
        return initdb.resolve().parent
    raise SystemExit("Set TICKETS_PG_BIN to the folder of PostgreSQL's initdb.")


def programs_of(major: int) -> Path:
    """That version of PostgreSQL, from conda-forge. TICKETS_PG_VERSIONS_DIR names another folder to install it in."""
    # Root runs PostgreSQL as another user, who cannot enter root's home.
    usual = Path("/opt" if ACCOUNT else Path.home() / ".local/opt", "tickets-mcp/versions")
    prefix = Path(os.environ.get("TICKETS_PG_VERSIONS_DIR") or usual, f"pg{major}")
    if not (prefix / "bin/postgres").exists():
        create = ["micromamba", "create", "-qy", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, f"postgresql={major}"], check=True)
    return prefix / "bin"


class Cluster:
    """Running once made. With `tls` it takes no other connections; with `primary` it is a standby of that."""

    def __init__(
        self,
        sandbox: Sandbox,
        tls: Authority | None = None,
        primary: "Cluster | None" = None,
        programs: Path | None = None,
    ) -> None:
        self.folder, self.port, self.tls = sandbox.folder("postgres"), sandbox.port(), tls
        self.data, self.programs = self.folder / "data", programs or postgres_programs()
        if primary:
            copy = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--dbname", primary.url("postgres")]
            self.create("pg_basebackup", *copy)
        else:
            (self.folder / "password").write_text(PASSWORD)
            hand_over(self.folder / "password")
            self.create(
                "initdb", "-NA", "scram-sha-256", "-E", "UTF8", "--no-locale", "--pwfile=password", "-U", "postgres"
            )
        kind = "hostssl" if tls else "host"
        rules = [f"{kind} {database} all 127.0.0.1/32 scram-sha-256\n" for database in ["all", "replication"]]
        (self.data / "pg_hba.conf").write_text("".join(rules))
        sandbox.callback(self.stop, "immediate")
        self.start()
        if not primary:
            self.sql(f"CREATE ROLE tickets_owner LOGIN CREATEROLE CREATEDB PASSWORD '{PASSWORD}'", database="postgres")
            self.sql("CREATE DATABASE tickets", "tickets_owner", "postgres")

    def create(self, program: str, *options: str) -> None:
        command = [str(self.programs / program), "--pgdata", str(self.data), *options]
        subprocess.run(command, cwd=self.folder, env={}, user=ACCOUNT, stdout=subprocess.DEVNULL, check=True)

    def url(self, role: str, database: str = "tickets", port: int | None = None) -> str:
        """`port` is that of a pooler in front."""
        host, options = ("localhost", self.tls.verify_full()) if self.tls else ("127.0.0.1", "")
        return f"postgres://{role}:{PASSWORD}@{host}:{port or self.port}/{database}{options}"

    def sql(self, statement: str, role: str = "postgres", database: str = "tickets") -> str:
        psql = [str(self.programs / "psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", self.url(role, database)]
        return run(psql, {"PGCLIENTENCODING": "UTF8"}, stdin=statement).strip()

    def rows(self, query: str) -> list[dict[str, Any]]:
        return list(json.loads(self.sql(f"SELECT coalesce(json_agg(found), '[]') FROM ({query}) found")))

    def start(self, **settings: object) -> None:
        settings |= {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "on"}
        # Shared memory in the data folder, since a killed cluster would leave its own behind in /dev/shm.
        settings |= {"shared_buffers": "32MB", "dynamic_shared_memory_type": "mmap"}
        if self.tls:
            settings |= {"ssl": "on", "ssl_cert_file": self.tls.certificate, "ssl_key_file": self.tls.key}
        options = [f"--{name}={value}" for name, value in settings.items()]
        self.process = start_daemon([self.programs / "postgres", "-D", self.data, *options], self.folder)
        is_ready = [str(self.programs / "pg_isready"), "--quiet", "--dbname", self.url("postgres")]
        log = self.folder / "log"
        wait_for("PostgreSQL", lambda: subprocess.run(is_ready, env={}, check=False).returncode == 0, log)

    def stop(self, mode: str = "fast") -> None:
        if self.process.poll() is not None:
            return
        if STOP_SIGNALS[mode] == signal.SIGKILL:
            killed = self.signal_all(signal.SIGKILL)
            self.process.wait(timeout=60)
            wait_for("its processes to end", lambda: not any(map(is_running, killed)))
        else:
            self.process.send_signal(STOP_SIGNALS[mode])
            self.process.wait(timeout=60)

    def signal_all(self, number: signal.Signals) -> list[int]:
        """Each of the postmaster's children has a process group of its own, so they are found one by one."""
        self.process.send_signal(signal.SIGSTOP)
        pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
        family = [pid for pid in pids if status(pid)[1] == str(self.process.pid)] + [self.process.pid]
        for pid in family:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        return family


def status(pid: int) -> list[str]:
    """A process's state and its parent's id."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return ["X", ""]


def is_running(pid: int) -> bool:
    return status(pid)[0] not in "XZ"
