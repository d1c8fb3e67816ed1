"""Checks docker-compose.yml without an engine. Each service of our own image runs in the root that image.py makes.

Only ports are translated. The build stage, the networks and the other images are not run: PostgreSQL and the demo are
this machine's own programs, with their services' commands.
"""

import json
import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from urllib.request import Request, urlopen

from cluster import postgres_programs
from image import DOCKERFILE, Image, Service, built_programs
from make_demo import check_demo
from processes import (
    READ_TOOLS,
    REFUNDED_TICKETS,
    ROOT,
    expect,
    expect_mention,
    free_port,
    open_chat_link,
    run,
    stopping,
    wait_until_healthy,
)

PORTS = {port: str(free_port()) for port in ["5432", "8080", "8081", "8090"]}
OUTSIDE = {"PATH": os.environ["PATH"]}


def local(text: str) -> str:
    """Moves a port to a free one, on loopback alone."""
    return re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: PORTS[port[0]], text.replace("0.0.0.0", "127.0.0.1"))


def config(*options: str | Path) -> dict[str, Service]:
    compose = ["docker-compose", "--env-file", os.devnull, "--file", str(ROOT / "docker-compose.yml")]
    return dict(json.loads(run([*compose, *map(str, options), "config", "--format", "json"], OUTSIDE))["services"])


@dataclass
class Container:
    image: Image
    service: Service

    def line(self, *command: str) -> list[str]:
        # A name with no value is passed on only if it is set outside.
        own = {name: value for name, value in self.service["environment"].items() if value is not None}
        env = {name: local(value) for name, value in (self.image.env | own).items()}
        return self.image.container(self.service, env, command)

    def own_line(self, *arguments: str) -> list[str]:
        entrypoint = self.service.get("entrypoint") or self.image.defaults["ENTRYPOINT"]
        return self.line(*entrypoint, *(arguments or self.service.get("command") or self.image.defaults["CMD"]))

    def run(self, *arguments: str) -> str:
        """As `docker compose run` does."""
        return run(self.own_line(*arguments), OUTSIDE)

    def execute(self, *command: str, stdin: str = "") -> str:
        """As `docker compose exec` does."""
        return run(self.line(*command), OUTSIDE, stdin)

    @contextmanager
    def up(self) -> Iterator[tuple[subprocess.Popen[str], Path]]:
        """Gives its process and its log, once it is healthy."""
        health = [local(word) for word in self.service["healthcheck"]["test"][1:]]
        health += [] if "--url" in health else ["--url", local("http://127.0.0.1:8080")]
        with NamedTemporaryFile("w") as output:
            with stopping(subprocess.Popen(self.own_line(), env=OUTSIDE, stderr=output, text=True)) as process:
                wait_until_healthy(process, self.line(*health), OUTSIDE)
                yield process, Path(output.name)
            expect("the status after `docker stop`", process.returncode, 0)
            expect("complaints in its log", re.findall(r".*(?:WARN|ERROR).*", Path(output.name).read_text()), [])


def containers(services: dict[str, Service], programs: Path) -> dict[str, Container]:
    """The services that are built from the Dockerfile's last stage."""
    image, builds = Image(programs, list(services)), {name: it.get("build", {}) for name, it in services.items()}
    ours = [name for name, build in builds.items() if build.get("context") == str(ROOT) and "target" not in build]
    return {name: Container(image, services[name]) for name in ours}


def check_declarations(services: dict[str, Service]) -> None:
    ports = [port for service in services.values() for port in service.get("ports", [])]
    expect("published addresses", {port["host_ip"] for port in ports}, {"127.0.0.1"})
    owner_password = services["postgres"]["environment"]["POSTGRES_PASSWORD"]
    expect("the server holds the owner's password", owner_password in json.dumps(services["server"]), False)
    users = [*re.findall(r"^USER (\w+)", DOCKERFILE, re.MULTILINE), services["postgres"]["user"]]
    expect("the images' users", users, ["nobody", "65532", "postgres"])
    agent = services["agent"]
    expect("the agent holds a database URL", "postgres://" in json.dumps(agent), False)
    expect("networks of both agent and database", agent["networks"].keys() & services["postgres"]["networks"], set())
    unlocked = [name for name, it in services.items() if not it.get("read_only") or it.get("cap_drop") != ["ALL"]]
    expect("services that are not locked down", unlocked, ["postgres"])
    members = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["members"]
    copied = (ROOT / ".dockerignore").read_text().splitlines()
    left_out = [crate for crate in members if f"!{Path(crate).parts[0]}" not in copied]
    expect("crates left out of the image's build", left_out, [])


@contextmanager
def postgres(service: Service) -> Iterator[None]:
    """Does what the postgres image's entry point does with the service's settings."""
    settings = service["environment"]
    account = "nobody" if os.geteuid() == 0 else None
    with TemporaryDirectory() as folder:
        env = {
            "PATH": f"{postgres_programs()}{os.pathsep}{os.defpath}",
            "PGDATA": f"{folder}/data",
            "PGHOST": "127.0.0.1",
            "PGPORT": PORTS["5432"],
            "PGUSER": settings["POSTGRES_USER"],
            "PGPASSWORD": settings["POSTGRES_PASSWORD"],
        }
        Path(folder, "password").write_text(env["PGPASSWORD"])
        if account:
            shutil.chown(folder, account)
        initdb = ["initdb", "--auth=scram-sha-256", "--encoding=UTF8", "--pwfile=password", "-U", env["PGUSER"]]
        subprocess.run(initdb, env=env, cwd=folder, user=account, stdout=subprocess.DEVNULL, check=True)
        command = [*service["command"], "-c", "unix_socket_directories=", "-c", "log_min_messages=panic"]
        with stopping(subprocess.Popen(command, env=env, cwd=folder, user=account, text=True)) as process:
            wait_until_healthy(process, service["healthcheck"]["test"][1:], env)
            run(["createdb", settings["POSTGRES_DB"]], env)
            yield


def check_agent(agent: Container, key_maker: Container) -> None:
    first_up, second_up = (key_maker.run() for _every_up in range(2))
    expect("the agent's key after another start", second_up, first_up)
    with agent.up() as (process, log):
        page = open_chat_link(process, log)
        expect("the tools on the agent's page", [tool for tool in READ_TOOLS if tool in page], READ_TOOLS)
        answer = agent.execute("tickets-agent", "ask", "Which tickets have had refund updates?")
    expect("the agent's answer", sorted(set(re.findall(r"TKT-\d+", answer))), REFUNDED_TICKETS)


def check_http(server: Container) -> None:
    key = server.execute("tickets-mcp", "key", "create", "--agent", "support", "--tenant", "demo").strip()
    headers = {
        "Host": "server:8080",
        "Authorization": f"Bearer {key}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    message = b'{"jsonrpc":"2.0","id":1,"method":"tools/list"}'
    with urlopen(Request(local("http://127.0.0.1:8080/mcp"), message, headers)) as reply:
        tools = json.load(reply)["result"]["tools"]
    expect("tools/list under the service's name", sorted(tool["name"] for tool in tools), READ_TOOLS)


def check_commands(server: Container) -> None:
    expect("the user inside", server.execute("id", "-u"), "65532\n")
    expect(
        "folders that it can write to",
        server.execute(
            "find", "/", "-xdev", "-type", "d", "(", "!", "-readable", "-prune", "-o", "-writable", "-print", ")"
        ),
        "/tmp\n",
    )
    expect_mention("doctor", server.execute("tickets-mcp", "doctor"), "No fault found.")
    export = "external_id,subject\nA-1,The zeppelin is late\n"
    server.execute("tickets-mcp", "import", "-", "--tenant", "acme", stdin=export)
    printed = server.execute("tickets-mcp", "connect", "claude-desktop", "--agent", "support", "--tenant", "acme")
    launch = json.loads(printed)["mcpServers"]["tickets"]
    docker_exec = ["docker", "exec", "-i", server.service["container_name"]]
    expect("the client's command", [launch["command"], *launch["args"][:3]], docker_exec)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "check", "version": "1"}}
    search = {"name": "search_tickets", "arguments": {"query": "zeppelin"}}
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": search},
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages)
    found = json.loads(server.execute(*launch["args"][3:], stdin=lines).splitlines()[-1])["result"]
    expect("an import, found over stdio", found["structuredContent"]["tickets"][0]["external_id"], "A-1")


def check_demo_service(service: Service) -> None:
    ports = {str(port["target"]): str(free_port()) for port in service["ports"]}
    # The demo prints links with the ports that it listens on.
    expect("the demo's published ports", [port["published"] for port in service["ports"]], list(ports))
    expect("the demo's own ports", sorted(filter(str.isdigit, service["command"])), sorted(ports))
    check_demo([(ports | {"0.0.0.0": "127.0.0.1"}).get(word, word) for word in service["command"]])


def main() -> None:
    expect("what a plain `up` starts", sorted(config()), ["agent", "agent-key", "postgres", "server", "setup"])
    services = config("--profile", "traces", "--profile", "demo")
    check_declarations(services)
    ours = containers(services, built_programs())
    expect("the image's services, all of which run below", sorted(ours), ["agent", "agent-key", "server", "setup"])
    with postgres(services["postgres"]):
        for _every_up in range(2):
            ours["setup"].run()
        ours["setup"].run("tenant", "create", "acme")
        with ours["server"].up():
            check_http(ours["server"])
            check_agent(ours["agent"], ours["agent-key"])
            check_commands(ours["server"])
    check_demo_service(services["demo"])


if __name__ == "__main__":
    main()
