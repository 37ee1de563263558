"""How a run reports its progress to its caller."""

from collections.abc import Callable
from typing import Literal

Unit = Literal["files", "clips", "seconds", "steps"]


class Progress:
    """Receives a run's progress. This base class shows nothing."""

    def say(self, message: str) -> None:
        """Report a message, such as the start of a step of unknown length."""

    def begin(self, stage: str, total: float, unit: Unit, done: float = 0.0) -> None:
        """Start a step of known size. The unit `seconds` means seconds of footage."""

    def revise(self, change: float) -> None:
        """Add `change` to the current step's total, which was an estimate."""

    def advance(self, amount: float) -> None:
        """Report that `amount` more units of the current step are done."""
        pass


class Messages(Progress):
    """Passes messages to a function, and ignores the rest."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say

    def say(self, message: str) -> None:
        self._say(message)
