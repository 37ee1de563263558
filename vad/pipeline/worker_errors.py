"""Brings a worker's tracebacks and log to the driver, which neither would reach by itself."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import QueueHandler
from typing import Self

from vad.errors import first_line

log = logging.getLogger("vad")


class WorkerError(Exception):
    """A bug that a worker met. It is no VadError, so that it ends the run with a traceback."""

    @classmethod
    def of(cls, error: BaseException) -> Self:
        """The error with its traceback as text, which unlike the error survives pickling."""
        lines = "".join(traceback.format_exception(error)).rstrip()
        return cls(f"a worker failed with {type(error).__name__}: {first_line(error)}\n\n{lines}")


class _Collector(QueueHandler):
    """Collects log records in a list. Its base class makes each one fit for pickle."""

    def __init__(self, records: list[logging.LogRecord]) -> None:
        logging.Handler.__init__(self)
        self._records = records

    def enqueue(self, record: logging.LogRecord) -> None:
        self._records.append(record)


@contextmanager
def collecting_log(records: list[logging.LogRecord], level: int) -> Iterator[None]:
    """Add to `records` what vad logs from `level` up, for the driver's handlers to show."""
    log.setLevel(level)
    log.addHandler(collector := _Collector(records))
    try:
        yield
    finally:
        log.removeHandler(collector)
