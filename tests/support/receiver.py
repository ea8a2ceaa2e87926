"""A loopback lineage server, for the faults that a real one will not produce on demand."""

import gzip
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict
    event: dict


class Receiver(ThreadingHTTPServer):
    """`answer` gives a status, or (status, body, headers), for an event."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = lambda event: 201
        self.api = lambda method, path: (404, "", {})
        """Answers the requests that have no event."""
        self.requests = []
        self.accepted = []

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._reply(*self.server.api(self.command, self.path))

    def do_DELETE(self):
        self.do_GET()

    def do_POST(self):
        if not int(self.headers["Content-Length"]):
            return self.do_GET()
        body = self.rfile.read(int(self.headers["Content-Length"]))
        event = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] else body)
        self.server.requests.append(Request(self.path, dict(self.headers), event))
        answer = self.server.answer(event)
        status, text, headers = (answer, "", {}) if isinstance(answer, int) else answer
        if status == 201:
            self.server.accepted.append(event)
        return self._reply(status, text, headers)

    def _reply(self, status, text, headers):
        with suppress(OSError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(text.encode())}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(server):
    with server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def receiving(port=0):
    return serving(Receiver(port))
