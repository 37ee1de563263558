"""Lets one run at a time change a store, with nothing but files that are written whole.

A run writes its lease and then lists the others, so of two that start together at least one sees
the other. A holder renews its lease, and one that stops changing is a dead run's. A run that
was only asleep finds its lease gone when it next writes, and stops.
"""

import json
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from vad.errors import StorageError
from vad.store import paths
from vad.store.store import LEASE_TRUSTED_S, Store

RENEW_S = 10.0
DEAD_AFTER_S = 90.0  # Of watching it. A holder rides out a shorter outage of the storage.
LONG_DEAD_S = 3600.0  # By its own stamp, which may be from a wrong clock.
POLL_S = 2.0


@contextmanager
def lease(store: Store, say: Callable[[str], None] = lambda _: None) -> Iterator[bool]:
    """Hold the store's lease. Yield whether another run had to be waited for."""
    path, released = f"{paths.LEASES}/{uuid.uuid4().hex}.json", threading.Event()
    fence, store = store.fence, store.unfenced()
    rivals, has_waited = _Rivals(store, path), False

    def write() -> None:
        own = {"host": socket.gethostname(), "pid": os.getpid(), "renewed": time.time()}
        store.write(path, json.dumps(own).encode())

    def renew() -> None:
        while not released.wait(RENEW_S):
            with suppress(StorageError):
                if not store.has(path):
                    return
                write()

    renewer = threading.Thread(target=renew, daemon=True)
    try:
        while True:
            if not (rival := rivals.alive()):
                write()
                if not (rival := rivals.alive()):
                    break
                store.delete(path)
            if not has_waited:
                say(f"Waiting for another run: process {rival['pid']} on {rival['host']}")
            has_waited = True
            time.sleep(random.uniform(0.25, 1) * POLL_S)
        renewer.start()
        fence.lease = path
        yield has_waited
    finally:
        if fence.lease == path:
            fence.lease = None
        released.set()
        if renewer.is_alive():
            renewer.join()
        with suppress(StorageError):
            store.delete(path)


class _Rivals:
    def __init__(self, store: Store, own: str) -> None:
        self._store, self._own = store, own
        self._first_seen: dict[tuple[str, float], float] = {}

    def alive(self) -> dict[str, Any] | None:
        """The lease of another live run, if there is one. Those of dead runs are removed."""
        for name in self._store.children(paths.LEASES):
            if (path := f"{paths.LEASES}/{name}") == self._own or name.startswith("."):
                continue
            with suppress(FileNotFoundError):
                other = self._store.read_json(path)
                seen = self._first_seen.setdefault((name, other["renewed"]), time.monotonic())
                is_stale = time.monotonic() - seen > DEAD_AFTER_S
                has_ended = _has_ended(other)
                if not (has_ended or is_stale or time.time() - other["renewed"] > LONG_DEAD_S):
                    return other
                self._store.delete(path)
                if not has_ended:
                    time.sleep(LEASE_TRUSTED_S)  # Its workers may only just have seen it.
        return None


def _has_ended(other: dict[str, Any]) -> bool:
    if os.name != "posix" or other["host"] != socket.gethostname():
        return False
    try:
        os.kill(other["pid"], 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
