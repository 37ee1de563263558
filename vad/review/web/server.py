"""Serves the review page to this machine, and only to whoever has its address."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import ValidationError

from vad.errors import InputError, VadError, first_line
from vad.plain_data import plain_value
from vad.review.index import ReviewIndex
from vad.review.search import LARGEST_PICTURE_BYTES
from vad.review.web.routes import HttpResponse, Routes

LOOPBACK = "127.0.0.1"
HOSTS = {LOOPBACK, "localhost"}  # Any port is accepted, since an SSH tunnel may change it.
PAGE = Path(__file__).parents[1] / "page"
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; media-src blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class ReviewServer:
    """Serves the page at `url`, from another thread, until it is closed."""

    def __init__(self, index: ReviewIndex, recipe: str | None, port: int) -> None:
        try:
            self._server = _Server((LOOPBACK, port), _Handler)
        except OSError as error:
            raise InputError(f"--port {port}: {first_line(error)}") from error
        self._server.token = secrets.token_urlsafe(24)
        self._server.routes = Routes(index, recipe)
        # In the path, the token goes with every relative address. A cookie would reach other ports.
        self.url = f"http://{LOOPBACK}:{self._server.server_port}/{self._server.token}/"
        self._thread = threading.Thread(target=self._server.serve_forever, daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Block until the server is closed, or until Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.5)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._server.routes.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64
    token: str
    routes: Routes


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        with suppress(ConnectionError), ExitStack() as closing:
            self._send(self._respond(closing))

    do_POST = do_GET

    def _respond(self, closing: ExitStack) -> HttpResponse:
        if self.headers.get("Host", "").lower().partition(":")[0] not in HOSTS:
            return _error(HTTPStatus.FORBIDDEN, "open it as 127.0.0.1 or localhost")
        address = urlsplit(self.path)
        token, slash, name = address.path[1:].partition("/")
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            return _error(HTTPStatus.FORBIDDEN, "open the whole address that `vad review` printed")
        if not slash:
            return HttpResponse([], "text/plain", {"Location": f"/{token}/"}, HTTPStatus.FOUND)
        if self.command == "GET" and (file := _page_files().get(name or "index.html")):
            return HttpResponse([file.read_bytes()], f"{MEDIA_TYPES[file.suffix]}; charset=utf-8")
        if not (route := self.server.routes.find(self.command, name)):
            return _error(HTTPStatus.NOT_FOUND, "no such page")
        try:
            answer = route(self._arguments(address.query), closing)
        except ValidationError as error:
            problem = error.errors()[0]
            return _error(
                HTTPStatus.BAD_REQUEST, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
            )
        except InputError as error:
            return _error(HTTPStatus.BAD_REQUEST, str(error))
        except VadError as error:
            return _error(HTTPStatus.CONFLICT, str(error))
        return answer if isinstance(answer, HttpResponse) else _json(answer)

    def _arguments(self, query: str) -> Any:
        if self.command == "GET":
            return dict(parse_qsl(query))
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > 2 * LARGEST_PICTURE_BYTES:
            raise InputError("the request is too large")
        try:
            return json.loads(self.rfile.read(int(length)))
        except ValueError as error:
            raise InputError("the request is not JSON") from error

    def _send(self, response: HttpResponse) -> None:
        self.send_response(response.status)
        for name, value in (
            HEADERS | {"Content-Type": response.media_type} | response.headers
        ).items():
            self.send_header(name, value)
        self.end_headers()
        for block in response.blocks:
            self.wfile.write(block)

    def log_message(self, *_: Any, **__: Any) -> None:
        """Log nothing, since each line would hold the token."""


def _page_files() -> dict[str, Path]:
    files: Iterator[Path] = PAGE.iterdir()
    return {
        file.name: file for file in files if file.suffix in MEDIA_TYPES and file.stem != "report"
    }


def _json(value: object, status: HTTPStatus = HTTPStatus.OK) -> HttpResponse:
    return HttpResponse(
        [json.dumps(plain_value(value)).encode()], "application/json", status=status
    )


def _error(status: HTTPStatus, message: str) -> HttpResponse:
    return _json({"error": message}, status)
