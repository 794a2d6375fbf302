"""A chat server on loopback that answers through a function."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

HOST = "127.0.0.1"

Headers = dict[str, str]
Answer = Callable[[dict[str, Any], Headers], tuple[int, str]]
"""From a request's JSON and headers to the reply's status and JSON."""
ListModels = Callable[[Headers], tuple[int, str]]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def listening(
    answer: Answer, port: int = 0, models: ListModels = lambda _: (HTTPStatus.NOT_FOUND, "{}")
) -> Iterator[str]:
    """Gives the base URL."""

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self._reply(*models(self._headers()))

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self._reply(*answer(body, self._headers()))

        def _headers(self) -> Headers:
            return {name.lower(): value for name, value in self.headers.items()}

        def _reply(self, status: int, reply: str) -> None:
            with suppress(ConnectionError):  # The caller was stopped.
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.send_header("content-length", str(len(reply.encode())))
                self.end_headers()
                self.wfile.write(reply.encode())

        def log_message(self, *_: Any) -> None:
            pass

    with _Server((HOST, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}/v1"
        finally:
            server.shutdown()


def completion(answer: dict[str, Any]) -> str:
    message = {"role": "assistant", "content": json.dumps(answer)}
    return json.dumps({"choices": [{"index": 0, "finish_reason": "stop", "message": message}]})


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])
