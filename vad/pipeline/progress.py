"""How a run tells its caller where it is. This base stays silent."""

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
