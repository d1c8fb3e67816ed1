"""Stand-ins for what Neon and Supabase put in front of PostgreSQL, after their published source. Neither speaks TLS."""

import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from cluster import Cluster
from daemons import Sandbox

Parameters = dict[str, str]

SSL_REQUEST = struct.pack("!I", 80877103)
PROJECT = "abcdefghijklmnopqrst"


def as_neon(given: Parameters) -> Parameters:
    """Its proxy passes on only these, and sets the encoding itself."""
    kept = ["user", "database", "application_name", "replication", "options"]
    return {"client_encoding": "UTF8"} | {name: given[name] for name in kept if name in given}


def as_supavisor(given: Parameters) -> Parameters:
    """In session mode. The role is what comes before the user's last dot."""
    role = given["user"].rpartition(".")[0]
    return {"user": role, "database": given["database"], "application_name": "Supavisor"}


def pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class HostProxy:
    """Rewrites each start-up message. A connection wakes a cluster that it has suspended."""

    def __init__(self, sandbox: Sandbox, cluster: Cluster, rewrite: Callable[[Parameters], Parameters]) -> None:
        self.cluster, self.rewrite, self.lock, self.wakes = cluster, rewrite, threading.Lock(), 0
        relay = self.relay

        class Handler(BaseRequestHandler):
            def handle(self) -> None:
                with suppress(OSError, struct.error):
                    relay(self.request)

        server = sandbox.enter_context(ThreadingTCPServer(("127.0.0.1", 0), Handler))
        server.daemon_threads, self.port = True, int(server.server_address[1])
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sandbox.callback(server.shutdown)

    def url(self, user: str, database: str = "tickets") -> str:
        return self.cluster.url(user, database, self.port)

    def suspend(self) -> None:
        with self.lock:
            self.cluster.stop()

    def relay(self, client: socket.socket) -> None:
        def message() -> bytes:
            return client.recv(struct.unpack("!I", client.recv(4, socket.MSG_WAITALL))[0] - 4, socket.MSG_WAITALL)

        while (start_up := message()) == SSL_REQUEST:
            client.sendall(b"N")
        words = start_up[4:-2].decode().split("\0")
        pairs = self.rewrite(dict(zip(words[::2], words[1::2], strict=True))).items()
        start_up = start_up[:4] + "".join(f"{name}\0{value}\0" for name, value in pairs).encode() + b"\0"
        with self.lock:
            if self.cluster.process.poll() is not None:
                self.cluster.start()
                self.wakes += 1
        with socket.create_connection(("127.0.0.1", self.cluster.port)) as database:
            for side in [client, database]:
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            database.sendall(struct.pack("!I", len(start_up) + 4) + start_up)
            threading.Thread(target=pump, args=(client, database), daemon=True).start()
            pump(database, client)
