"""The log that --verbose shows."""

import logging
import os
import re

from vad.cli.output import printable

LINE = "%(asctime)s %(levelname)s [%(process)d] %(message)s"
# Cameras also take their passwords in a URL's path or query, and a password may hold a space.
URL = re.compile(r"\b(https?|rtsps?)://(?:.*@)?([\w.:\[\]-]*)\S*", re.IGNORECASE)
SECRET_NAME = re.compile("SECRET|TOKEN|PASSWORD|ACCESS_KEY")
SHORTEST_SECRET = 8  # A shorter value is taken for a switch, such as `false`.


class _RedactingFormatter(logging.Formatter):
    """Removes passwords and keys from each log line.

    The whole line is cleaned, because other libraries' errors quote what they were given.
    """

    def format(self, record: logging.LogRecord) -> str:
        text = URL.sub(r"\1://\2", super().format(record))
        for name, value in os.environ.items():
            if SECRET_NAME.search(name) and len(secret := value.strip()) >= SHORTEST_SECRET:
                text = text.replace(secret, f"${name}")
        return "\n".join(map(printable, text.split("\n")))


def show_log(wanted: bool) -> None:
    """Print every message of the `vad` logger to stderr."""
    # Other libraries' loggers stay off, because their messages can hold credentials.
    log = logging.getLogger("vad")
    if wanted and not any(
        isinstance(handler.formatter, _RedactingFormatter) for handler in log.handlers
    ):
        handler = logging.StreamHandler()
        handler.setFormatter(_RedactingFormatter(LINE))
        log.addHandler(handler)
        log.setLevel(logging.DEBUG)
