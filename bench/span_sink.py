"""Stands in for a trace collector: takes OTLP over HTTP and keeps only its size."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .server import HOST


class SpanSink(ThreadingHTTPServer):
    received_bytes = 0

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.server_port}"


class _Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: SpanSink

    def do_POST(self) -> None:
        self.server.received_bytes += len(self.rfile.read(int(self.headers["Content-Length"])))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


@contextmanager
def running() -> Iterator[SpanSink]:
    with SpanSink((HOST, 0), _Receiver) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        try:
            yield sink
        finally:
            sink.shutdown()
