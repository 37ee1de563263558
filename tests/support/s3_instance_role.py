"""A stand-in on loopback for the service that gives an EC2 instance its credentials."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.s3_server import KEY, SECRET

CREDENTIALS = {
    "AccessKeyId": KEY,
    "SecretAccessKey": SECRET,
    "Token": "",
    "Expiration": "2100-01-01T00:00:00Z",
}


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        status, text = 200, "role"  # It serves as the token of a PUT too.
        if self.path.endswith("/role"):
            text = json.dumps(CREDENTIALS)
        elif self.command == "GET" and self.server.misses:
            self.server.misses -= 1
            status = 503
        self.send_response_only(status)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_PUT = answer


@contextmanager
def instance_role(monkeypatch):
    """Make it the only source of credentials. It fails its next `misses` look-ups."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server, monkeypatch.context() as patch:
        server.misses = 0
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        patch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, "no-such-file")
        for name in (
            "AWS_EC2_METADATA_DISABLED",
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        ):
            patch.delenv(name, raising=False)
        try:
            yield server
        finally:
            server.shutdown()
