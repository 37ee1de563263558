"""What people decided about events. A verdict is tied to footage, and so outlives any score."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import TypeAdapter

from vad.events.merge import Span
from vad.motion.grid import Box
from vad.store import paths
from vad.store.journal import Journal

Decision = Literal["real", "false"]


@dataclass(frozen=True)
class Subject:
    """The visit or the change that an event is about. Such events may overlap in time."""

    zone: str | None  # None for a whole visit, as a search finds it.
    track_id: str | None = None  # A visit's.
    box: Box | None = None  # A change's.


@dataclass(frozen=True)
class Verdict:
    """A reviewer's mark on some footage: real or false."""

    verdict_id: str
    decision: Decision | None  # None once it is withdrawn.
    camera: str
    spans: list[Span]
    contents: list[str | None]  # Each span's content digest, since a recorder may reuse a name.
    label: str | None  # The class that the reviewer gave to a real event.
    note: str
    decided_at: datetime
    # The event as it was seen, to show it when no recipe finds it any more.
    video_id: str
    peak_s: float
    score: float
    reason: str
    box: Box
    kind: str | None = None  # None for a moment, and in a verdict from before events had kinds.
    zone: str | None = None
    objects: list[str] = field(default_factory=list)
    subject: Subject | None = None


class VerdictLog(Journal[Verdict]):
    """The store's log of verdicts, withdrawn ones included."""

    folder = paths.VERDICT_LOG
    adapter = TypeAdapter(Verdict)
    key_field = "verdict_id"
