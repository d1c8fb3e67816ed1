"""The benchmark's own PostgreSQL: the embedded one, in a folder that is kept between runs."""

import hashlib
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .process import ROOT, BenchError, output, say

TENANT = "bench"
PEER_ROLE = "bench_peer"
LOAD_SECONDS = 7200


@dataclass
class Database:
    binary: Path
    data_dir: Path
    # A temporary folder. Programs start here, where no .env file can redirect them.
    scratch: Path
    peer_password: str = field(default_factory=secrets.token_hex)

    @property
    def socket_dir(self) -> Path:
        """A link to the cluster, whose own path may be too long for a socket."""
        return self.scratch / "socket"

    @property
    def settings(self) -> dict[str, str]:
        return {"TICKETS_DATA_DIR": str(self.data_dir)}

    def login(self, role: str, password: str) -> dict[str, str]:
        return {"PGHOST": str(self.socket_dir), "PGDATABASE": "postgres", "PGUSER": role, "PGPASSWORD": password}

    def cli(self, *arguments: str) -> str:
        return output([self.binary, *arguments], self.settings, self.scratch, LOAD_SECONDS)

    def values(self, sql: str) -> list[str]:
        """The first column of a query, run as the owner."""
        return self.psql("--command", sql)

    def psql(self, *arguments: str) -> list[str]:
        password = (self.data_dir / "passwords").read_text().split()[0]
        command = ["psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", *arguments]
        return output(command, self.login("tickets_owner", password), self.scratch, LOAD_SECONDS).splitlines()

    def tenant_id(self) -> int:
        return int(self.values(f"SELECT id FROM tenants WHERE slug = '{TENANT}'")[0])


@contextmanager
def loaded(binary: Path, tickets: int, scratch: Path, times: int = 1) -> Iterator[Database]:
    """A running database of this many tickets, copied so many `times` over. It is stopped afterwards."""
    name = f"tickets-{tickets}" + (f"x{times}" if times > 1 else "")
    database = Database(binary, ROOT / "target" / "bench" / name, scratch)
    database.socket_dir.symlink_to(database.data_dir / "postgres")
    mark, recipe = database.data_dir / "loaded", _recipe()
    try:
        if not mark.exists() or mark.read_text() != recipe:
            say(f"Loading {tickets * times:,} tickets")
            if database.data_dir.exists():
                database.cli("db", "stop")
                shutil.rmtree(database.data_dir)
            database.cli("seed", "--tenant", TENANT, "--tickets", str(tickets))
            if times > 1:
                settings = ["ON_ERROR_STOP=1", f"times={times}", f"tenant={database.tenant_id()}"]
                database.psql(*(f"--set={each}" for each in settings), f"--file={ROOT / 'bench' / 'enlarge.sql'}")
            database.values("VACUUM ANALYZE")
            database.values("CHECKPOINT")
            mark.write_text(recipe)
        database.cli("migrate")
        _admit_peers(database)
        yield database
    finally:
        database.cli("db", "stop")


@contextmanager
def empty(binary: Path, data_dir: Path) -> Iterator[Database]:
    """A running database whose tenant has nothing yet. It is stopped afterwards."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as scratch:
        database = Database(binary, data_dir, Path(scratch))
        database.socket_dir.symlink_to(data_dir / "postgres")
        try:
            database.cli("tenant", "create", TENANT)
            yield database
        finally:
            database.cli("db", "stop")


def _recipe() -> str:
    """Changes whenever the generated tickets would. A new schema needs no reload, only `migrate`."""
    files = [ROOT / "mcp-server" / "src/exchange/seed" / f"{name}.rs" for name in ("generator", "story", "words")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _admit_peers(database: Database) -> None:
    """Gives the peers a role without row security, and a snippet function that is fast for that role."""
    [exists] = database.values(f"SELECT count(*) FROM pg_roles WHERE rolname = '{PEER_ROLE}'")
    # Row security gives the product's function the tenant that leads the index. A peer has to name it.
    snippet = "\n".join(database.values("SELECT pg_get_functiondef('ticket_snippet'::regproc)"))
    lookup = "WHERE ticket_id = ticket"
    if lookup not in snippet:
        raise BenchError("ticket_snippet has changed: update the peers' copy in bench/database.py")
    snippet = snippet.replace("ticket_snippet", "peer_snippet")
    snippet = snippet.replace(lookup, f"{lookup} AND tenant_id = {database.tenant_id()}")
    database.values(f"""
        {"ALTER" if int(exists) else "CREATE"} ROLE {PEER_ROLE} LOGIN BYPASSRLS PASSWORD '{database.peer_password}';
        ALTER ROLE {PEER_ROLE} SET jit = off;
        ALTER ROLE {PEER_ROLE} SET random_page_cost = 1.1;
        -- Starting workers takes longer than these queries do.
        ALTER ROLE {PEER_ROLE} SET max_parallel_workers_per_gather = 0;
        -- The search in long threads is a function that reads the tenant from these.
        ALTER ROLE {PEER_ROLE} SET gate.tenant = {database.tenant_id()};
        ALTER ROLE {PEER_ROLE} SET gate.team_tenant = {database.tenant_id()};
        {snippet};
        CALL allow_role('{PEER_ROLE}', 'The peers read as it.');
        GRANT pg_read_all_data TO {PEER_ROLE};
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO {PEER_ROLE}""")
