"""nginx and PgBouncer, each with the configuration that deploy/ ships."""

import ssl
from pathlib import Path

from callers import Site
from certificates import Authority
from cluster import PASSWORD, Cluster
from daemons import Sandbox, hand_over, is_listening, start_daemon, system_program, wait_for
from processes import ROOT, stopping


def localised(name: str, changes: dict[str, object]) -> str:
    """A shipped file with its example addresses and paths replaced."""
    text = (ROOT / "deploy" / name).read_text()
    for example, ours in changes.items():
        if example not in text:
            raise SystemExit(f"FAILED: deploy/{name} no longer holds {example}")
        text = text.replace(example, str(ours))
    return text


def launch(sandbox: Sandbox, command: list[str], folder: Path, files: dict[str, str], port: int) -> None:
    for name, text in files.items():
        (folder / name).write_text(text)
        hand_over(folder / name)
    sandbox.enter_context(stopping(start_daemon([system_program(command[0]), *command[1:]], folder)))
    wait_for(command[0], lambda: is_listening(port), folder / "log", seconds=20)


def start_nginx(sandbox: Sandbox, first: int, second: int) -> tuple[Site, Path]:
    """Returns the site, and a log with each request's status and the replicas that it went to."""
    folder, port, tls = sandbox.folder("nginx"), sandbox.port(), Authority(sandbox)
    changes: dict[str, object] = {
        "10.0.0.11:8080": f"127.0.0.1:{first}",
        "10.0.0.12:8080": f"127.0.0.1:{second}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/tickets-mcp": tls.key.parent,
    }
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    config = f"""daemon off; pid nginx.pid; error_log stderr; events {{}}
        http {{ log_format routes '$status $upstream_addr'; access_log routes.log routes; {temporary}
        {localised("nginx.conf", changes)} }}"""
    command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    launch(sandbox, command, folder, {"nginx.conf": config}, port)
    return Site(port, ssl.create_default_context(cafile=tls.root)), folder / "routes.log"


def start_pgbouncer(sandbox: Sandbox, cluster: Cluster, tls: Authority) -> int:
    """Returns its port. It has few sessions and takes them in turn, so that a client keeps changing session."""
    folder, port = sandbox.folder("pgbouncer"), sandbox.port()
    changes: dict[str, object] = {
        "host=db.example.com port=5432": f"host=localhost port={cluster.port}",
        "listen_port = 6432": f"listen_port = {port}\nunix_socket_dir =\nserver_round_robin = 1",
        "default_pool_size = 20": "default_pool_size = 4",
        "/etc/pgbouncer": folder,
        "/etc/ssl/tickets-mcp": tls.key.parent,
    }
    users = "".join(f'"{role}" "{PASSWORD}"\n' for role in ["tickets_app", "tickets_owner"])
    files = {"pgbouncer.ini": localised("pgbouncer.ini", changes), "userlist.txt": users}
    launch(sandbox, ["pgbouncer", "pgbouncer.ini"], folder, files, port)
    return port
