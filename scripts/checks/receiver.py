"""A webhook's destination, on the loopback address."""

import json
import random
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from daemons import Sandbox


def start_receiver(sandbox: Sandbox, seed: int) -> tuple[str, Counter[str]]:
    """Returns its URL, and how often it has accepted a delivery about each record.

    It is slow, so that faults land during deliveries, and it turns one in ten down.
    """
    accepted, lock, chance = Counter[str](), threading.Lock(), random.Random(seed)

    class Receive(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            time.sleep(chance.uniform(0, 0.05))
            accepts = chance.random() > 0.1
            if accepts:
                with lock:
                    accepted[event["data"]["id"]] += 1
            self.send_response_only(204 if accepts else 500)
            self.end_headers()

        def handle(self) -> None:
            # The sender may be killed at any point of its request.
            with suppress(ConnectionError, json.JSONDecodeError):
                super().handle()

    class Listener(ThreadingHTTPServer):
        request_queue_size = 64

    listener = sandbox.enter_context(Listener(("127.0.0.1", 0), Receive))
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    sandbox.callback(listener.shutdown)
    return f"http://127.0.0.1:{listener.server_port}/", accepted
