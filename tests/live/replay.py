"""Lets `vad.watch` replay a file without waiting for it in real time."""

import threading
import time
from functools import cached_property

from vad.live import recorder


class InstantReplay(threading.Event):
    """Give it as `stop`. It is also the recorder's clock, which it advances instead of waiting.

    The clock starts `length_s` before it is first read, so no segment is dated in the future.
    """

    def __init__(self, monkeypatch, length_s):
        super().__init__()
        self._length_s, self._waited_s = length_s, 0.0
        monkeypatch.setattr(recorder, "time", self)

    def wait(self, timeout=None):
        self._waited_s += timeout
        return self.is_set()

    @cached_property
    def _start(self):
        return time.time() - self._length_s

    def time(self):
        return self._start + self._waited_s

    monotonic = time
