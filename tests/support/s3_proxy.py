"""Stands before an S3 server, counts what passes, and makes it misbehave."""

import http.client
import socket
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ERRORS = {
    "SlowDown": 503,
    "InvalidObjectState": 403,
    "AccessDenied": 403,
    "ExpiredToken": 400,
    "RequestTimeTooSkewed": 403,
    "NotImplemented": 501,
}


@dataclass(frozen=True)
class Passed:
    method: str
    path: str
    bytes: int
    fault: str | None
    headers: Message


class S3Proxy(ThreadingHTTPServer):
    """`fault(method, path)` gives None, a key of ERRORS, or "cut" to stop half way."""

    request_queue_size = 128

    def __init__(self, upstream_port, fault=lambda method, path: None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream_port, self.fault, self.passed = upstream_port, fault, []

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, *_):
        """A client that is killed, or a server that is stopped, breaks the connection."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()


class _Relay(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (fault := self.server.fault(self.command, self.path)) in ERRORS:
            data = f"<Error><Code>{fault}</Code><Message>{fault}</Message></Error>".encode()
            status, headers = ERRORS[fault], [("Content-Length", len(data))]
        else:
            status, headers, data = self._ask_upstream(body)
        data = b"" if self.command == "HEAD" else data
        self.server.passed.append(Passed(self.command, self.path, len(data), fault, self.headers))
        if fault != "cut" or data:
            self.send_response_only(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data[: len(data) // 2] if fault == "cut" else data)
        if fault == "cut":
            self.close_connection = True
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)

    def _ask_upstream(self, body):
        """The Host header passes unchanged, since it is signed."""
        with closing(
            http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
        ) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            answer = upstream.getresponse()
            data = answer.read()
        headers = {name.title(): value for name, value in answer.getheaders()}
        headers.pop("Transfer-Encoding", None)
        headers.setdefault("Content-Length", len(data))
        return answer.status, list(headers.items()), data

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass
