"""The binary pointed at a database: its commands, and `serve` as a process that can be killed."""

import subprocess

from callers import Site
from cluster import PASSWORD, Cluster
from daemons import Sandbox, is_listening, wait_for
from processes import BINARY, run

ADMIN = "admin@example.com"
TRUSTED = "--all-tools --no-approval --role admin"
SETTINGS = {
    "TICKETS_WEBHOOK_ALLOW": "127.0.0.1",
    "TICKETS_WEBHOOK_TIMEOUT_MS": "2000",
    "TICKETS_WEBHOOK_RETRY_MS": "100",
    "TICKETS_WEBHOOK_ATTEMPTS": "20",
}


class Helpdesk:
    def __init__(self, sandbox: Sandbox, cluster: Cluster, pooler_port: int | None = None) -> None:
        self.sandbox, self.cluster = sandbox, cluster
        self.env = SETTINGS | {"USER": "check", "DATABASE_URL": cluster.url("tickets_app", port=pooler_port)}
        self.owner_env = self.env | {"DATABASE_OWNER_URL": cluster.url("tickets_owner")}

    def set_up(self) -> "Helpdesk":
        """Migrates, and adds the demo tenant and an admin who can sign in."""
        self.run("migrate")
        self.run("seed")
        self.run(f"user create {ADMIN} --role admin --password-stdin", stdin=PASSWORD)
        return self

    def run(self, command: str, stdin: str = "") -> str:
        return run([BINARY, *command.split()], self.owner_env, stdin)

    def refusal(self, command: str, **settings: str) -> str:
        """What a command that must fail says."""
        env = self.owner_env | {"TICKETS_BIND": "127.0.0.1:0"} | settings
        done = subprocess.run(
            [BINARY, *command.split()], env=env, cwd="/", capture_output=True, text=True, timeout=60, check=False
        )
        return done.stderr if done.returncode else "It succeeded."

    def key(self, grant: str = TRUSTED, tenant: str = "demo") -> str:
        return self.run(f"key create {grant} --tenant {tenant}").strip()

    def serve(self, **settings: str) -> "Server":
        return Server(self.sandbox, self.env | settings)


class Server:
    def __init__(self, sandbox: Sandbox, env: dict[str, str]) -> None:
        self.port, self.env, self.log = sandbox.port(), env, sandbox.folder("server") / "log"
        self.site = Site(self.port)
        sandbox.callback(self.kill)
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            command = [BINARY, "serve", "--bind", f"127.0.0.1:{self.port}"]
            self.process = subprocess.Popen(command, env=self.env, cwd="/", stderr=log)
        wait_for("the server", lambda: is_listening(self.port) or self.process.poll() is not None, self.log)
        if self.process.poll() is not None:
            raise SystemExit(f"FAILED: the server did not start\n{self.log.read_text()[-3000:]}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def ready(self) -> int:
        return self.site.request("/ready").status
