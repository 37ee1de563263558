"""A real Chromium that can reach nothing but loopback."""

import http.client
import json
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.support.tools import program

ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[ONLY_LOOPBACK])
        yield browser
        browser.close()


def until(page, expression, timeout_s=30):
    """Playwright's own waiting needs `eval`, which the page forbids."""
    for _ in range(timeout_s * 20):
        if value := page.evaluate(expression):
            return value
        page.wait_for_timeout(50)
    raise AssertionError(f"never true: {expression}")


def ask(url, path, body=None, **headers):
    """A bare request to the review server."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=60)
    path = path if path.startswith("/") else address.path + path
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, response.read()
