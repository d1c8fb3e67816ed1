"""Serves a sentence-embedding model in ONNX as an OpenAI-compatible /v1/embeddings. It keeps and logs no text."""

import argparse
import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy
import onnxruntime  # type: ignore[import-untyped]
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
FILES = ["tokenizer.json", "onnx/model.onnx"]
MAX_TOKENS = 256
MAX_TEXTS = 256
MAX_BODY_BYTES = 1 << 20


class Model:
    """A model that is used with mean pooling, from a folder or the Hugging Face hub."""

    def __init__(self, name: str, threads: int) -> None:
        self.name = name
        vocabulary, weights = (
            str(Path(name, file)) if Path(name).is_dir() else hf_hub_download(name, file) for file in FILES
        )
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=MAX_TOKENS)
        self.tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        onnxruntime.disable_telemetry_events()
        self.session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def embed(self, text: str) -> list[float]:
        """One text at a time, so that an embedding never depends on what was sent with it."""
        ids = numpy.array([self.tokenizer.encode(text).ids], dtype=numpy.int64)
        known = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        tokens = self.session.run(None, {wanted.name: known[wanted.name] for wanted in self.session.get_inputs()})[0]
        mean = tokens[0].mean(axis=0)
        return [float(part) for part in mean / numpy.linalg.norm(mean)]


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Handler(BaseHTTPRequestHandler):
    model: Model
    timeout = 30
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.answer(HTTPStatus.OK if self.path == "/health" else HTTPStatus.NOT_FOUND, {"model": self.model.name})

    def do_POST(self) -> None:
        try:
            data = [
                {"object": "embedding", "index": index, "embedding": self.model.embed(text)}
                for index, text in enumerate(self.texts())
            ]
            self.answer(HTTPStatus.OK, {"object": "list", "model": self.model.name, "data": data})
        except Refusal as refusal:
            self.answer(refusal.status, {"error": {"message": str(refusal)}})

    def texts(self) -> list[str]:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 9 or int(length) > MAX_BODY_BYTES:
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"Send a Content-Length of at most {MAX_BODY_BYTES}.")
        body = self.rfile.read(int(length))
        if self.path != "/v1/embeddings":
            raise Refusal(HTTPStatus.NOT_FOUND, "POST to /v1/embeddings.")
        try:
            request = json.loads(body)
            model, given = request["model"], request["input"]
            texts = [text.encode().decode() for text in (given if isinstance(given, list) else [given])]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise Refusal(HTTPStatus.BAD_REQUEST, 'Send {"model": NAME, "input": [TEXT, ...]} as JSON.') from None
        if model != self.model.name:
            raise Refusal(HTTPStatus.NOT_FOUND, f"The only model here is {self.model.name}.")
        if len(texts) > MAX_TEXTS:
            raise Refusal(HTTPStatus.BAD_REQUEST, f"`input` holds at most {MAX_TEXTS} texts.")
        return texts

    def answer(self, status: HTTPStatus, content: object) -> None:
        body = json.dumps(content).encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # The server that asked has been stopped.

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8090, help="0 picks a free one")
    parser.add_argument("--model", default=DEFAULT_MODEL, help=f"a hub name or a folder with {' and '.join(FILES)}")
    parser.add_argument("--threads", type=int, default=1, help="for each request")
    arguments = parser.parse_args()
    try:
        server = Server((arguments.host, arguments.port), Handler)
    except OSError as error:
        sys.exit(f"Cannot listen on {arguments.host}:{arguments.port}: {error.strerror}. Choose another port.")
    try:
        Handler.model = Model(arguments.model, arguments.threads)
    except Exception as error:  # noqa: BLE001 (the hub, the tokenizer and the runtime share no narrower type)
        sys.exit(
            f"Cannot load the model {arguments.model}: {error}\nIt is downloaded from huggingface.co on first use. "
            f"Without a network, put {' and '.join(FILES)} in a folder and name that folder as the model."
        )
    print(f"http://{arguments.host}:{server.server_port}/v1", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
