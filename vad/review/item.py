"""A review item: a part of one camera's footage, such as an event, a search hit or any moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from vad.catalog.camera_timeline import CameraTimeline, Piece
from vad.events.merge import Span
from vad.motion.grid import Box
from vad.store.records import VideoRecord
from vad.store.schemas import BOX
from vad.store.verdicts import Subject, Verdict


@dataclass
class ReviewItem:
    """Footage to look at. `starts`, `ends` and `peak_time` are on its camera timeline's clock."""

    timeline: CameraTimeline
    spans: list[Span]
    video_id: str  # Of the video that holds the peak.
    peak_s: float
    score: float | None = None
    label: str | None = None
    reason: str = ""
    box: Box | None = None
    event_id: str | None = None  # None unless it is an event.
    verdict: Verdict | None = None
    kind: str | None = None  # An event's.
    zone: str | None = None
    objects: Sequence[str] = ()  # Their labels.
    subject: Subject | None = None
    description: str | None = None

    @property
    def starts(self) -> float:
        return min(self._start_of(span) for span in self.spans)

    @property
    def ends(self) -> float:
        return max(self._start_of(span) + span.end_s - span.start_s for span in self.spans)

    @property
    def peak_time(self) -> float:
        return self.timeline.time_at(self.video_id, self.peak_s)

    @property
    def unix_range(self) -> tuple[float, float] | None:
        """When it starts and ends, or None if its footage is undated."""
        return (self.starts, self.ends) if self.timeline.is_dated else None

    @property
    def record(self) -> VideoRecord:
        """The record of the video that holds the peak."""
        return self.timeline.record(self.video_id)

    @property
    def decision(self) -> str | None:
        return self.verdict.decision if self.verdict else None

    @property
    def track_id(self) -> str | None:
        return self.subject.track_id if self.subject else None

    def _start_of(self, span: Span) -> float:
        # Offsets are rounded, and one that fell just before a pause would be dated hours early.
        return self.timeline.time_at(span.video_id, span.start_s + 1e-3) - 1e-3

    def padded(self, pad_s: float) -> tuple[float, float]:
        """Its start and end, with padding on both sides."""
        since, until = self.starts - pad_s, self.ends + pad_s
        if self.timeline.is_dated:
            return since, until
        # An undated file's neighbours may show anything, so the padding stays out of them.
        files = [self.timeline.by_video[span.video_id][0] for span in self.spans]
        return max(since, min(f.starts for f in files)), min(until, max(f.ends for f in files))

    def footage(self, pad_s: float) -> list[Piece]:
        """The pieces of its files and their neighbours that show it, with padding."""
        shown = [self.video_id, *(span.video_id for span in self.spans)]
        return self.timeline.footage(*self.padded(pad_s), shown)

    def row(self, zone: tzinfo) -> dict[str, Any]:
        """Its score, times, files and object, under the column names of the `events` table."""

        def instant(time: float) -> datetime | None:
            return datetime.fromtimestamp(round(time, 3), zone) if self.timeline.is_dated else None

        with_peak = (span for span in self.spans if span.video_id == self.video_id)
        return {
            "score": self.score,
            "camera": self.timeline.camera,
            "starts_at": instant(self.starts),
            "ends_at": instant(self.ends),
            "peak_at": instant(self.peak_time),
            "duration_s": round(self.ends - self.starts, 3),
            "path": self.record.path,
            **vars(next(with_peak, self.spans[0])),
            "peak_s": self.peak_s,
            "spans": [vars(span) for span in self.spans],
            "track_id": self.track_id,
            "label": self.label,
            "box": dict(zip(BOX.names, self.box, strict=True)) if self.box else None,
        }


def item_between(
    timeline: CameraTimeline, since: float, until: float, video_id: str, peak_s: float
) -> ReviewItem:
    """An item for the footage between two times, with its peak at an offset in one video."""
    spans = [piece.span for piece in timeline.footage(since, until, [video_id])]
    spans = spans or [Span(video_id, peak_s, peak_s)]
    return ReviewItem(timeline, spans, video_id, round(peak_s, 4))
