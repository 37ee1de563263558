"""Bounds the wait for a cluster to add the machines that a run has asked it for."""

import time
from collections.abc import Callable

from vad import wording
from vad.errors import VadError

LONGEST_WAIT_S = 20 * 60.0  # A new node has to boot, and to pull an image of several GB.
ASK_EVERY_S = 0.5


class Shortage:
    """Times how long a cluster has been without `need`, be it from the start or after a loss."""

    def __init__(self, need: str, is_met: Callable[[], bool], say: Callable[[str], None]) -> None:
        self._need, self._is_met, self._say = need, is_met, say
        self._since: float | None = None
        self._ask_at = time.monotonic()

    def check(self) -> None:
        """Say so when a wait begins, and raise VadError once it has lasted too long."""
        if (now := time.monotonic()) < self._ask_at:
            return
        self._ask_at = now + ASK_EVERY_S
        wait = wording.duration(LONGEST_WAIT_S)
        if self._is_met():
            self._since = None
        elif self._since is None:
            self._since = now
            self._say(f"Waiting up to {wait} for the cluster to add {self._need}")
        elif now - self._since >= LONGEST_WAIT_S:
            raise VadError(
                f"the cluster did not add {self._need} in {wait}; see its autoscaler's log, or "
                "ask for less, as with --gpus 0. Finished work is kept"
            )
