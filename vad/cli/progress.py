"""Shows a run's progress on stderr."""

import logging
import sys
import time
from typing import Self

import rich.progress
from rich.console import Console

from vad import wording
from vad.cli.output import note
from vad.progress import Progress, Unit

LINE_EVERY_S = 10.0


class ConsoleProgress(Progress):
    """Draws a bar on a terminal. Anywhere else it prints a line every few seconds."""

    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None

    def say(self, message: str) -> None:
        self._end_bar()
        note(message)

    def begin(self, stage: str, total: float, unit: Unit, done: float = 0.0) -> None:
        self._end_bar()
        self._stage, self._total, self._unit, self._done = stage, total, unit, done
        self._done_at_start = done
        self._started = self._last_line = time.monotonic()
        # With --verbose there is no bar, because the log's lines would break it up.
        if not sys.stderr.isatty() or logging.getLogger("vad").isEnabledFor(logging.DEBUG):
            note(f"{stage}: {self._describe()}")
            return
        self._bar = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            "{task.description}",
            rich.progress.BarColumn(20),
            "{task.fields[detail]}",
            console=Console(stderr=True),
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(
            stage, total=total, completed=int(done), detail=self._describe()
        )
        self._bar.start()

    def revise(self, change: float) -> None:
        if change:
            self._total += change

    def advance(self, amount: float) -> None:
        self._done += amount
        now, is_done = time.monotonic(), self._done >= self._total - 1e-6
        if self._bar:
            done = self._total if is_done else self._done
            self._bar.update(self._task, total=self._total, completed=done, detail=self._describe())
        elif is_done or now - self._last_line >= LINE_EVERY_S:
            self._last_line = now
            note(f"{self._stage}: {self._describe()}")

    def _describe(self) -> str:
        done, total = self._done, self._total
        rate = (done - self._done_at_start) / max(time.monotonic() - self._started, 1e-6)
        if self._unit != "seconds":
            text = f"{done:,.0f} of {wording.count(round(total), self._unit[:-1])}"
        else:
            digits = 2 if total >= 180 else 3
            text = f"{done / 3600:,.{digits}f} of {total / 3600:,.{digits}f} hours"
            if done:
                text += f", {rate:,.1f}x real time"
        if self._done_at_start < done < total - 1e-6:
            text += f", {wording.duration((total - done) / rate)} left"
        return text

    def _end_bar(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_bar()
