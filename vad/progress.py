"""How a run tells its caller where it is. This base stays silent."""

from collections.abc import Callable
from typing import Literal

Unit = Literal["files", "clips", "seconds", "steps"]


class Progress:
    def say(self, message: str) -> None:
        """A step of unknown length begins."""

    def begin(self, stage: str, total: float, unit: Unit, done: float = 0.0) -> None:
        """A stage begins; seconds are those of footage."""

    def revise(self, change: float) -> None:
        """The stage's total was an estimate."""

    def advance(self, amount: float) -> None:
        pass


class Messages(Progress):
    """Passes on what is said, and shows no bar."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say

    def say(self, message: str) -> None:
        self._say(message)
