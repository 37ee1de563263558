"""A stretch of one camera's footage that is worth a look: an event, a hit or any moment."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from vad.events.merge import Span
from vad.motion.grid import Box
from vad.review.reels import Piece, Reel
from vad.store.verdicts import Verdict


@dataclass
class Sighting:
    reel: Reel
    spans: list[Span]
    video_id: str  # That holds the peak.
    peak_s: float
    score: float | None = None
    label: str | None = None
    reason: str = ""
    box: Box | None = None
    event_id: str | None = None
    verdict: Verdict | None = None

    @property
    def at(self) -> float:
        """On the reel's clock, as are `until` and `peak`."""
        return min(self._clock(span) for span in self.spans)

    @property
    def until(self) -> float:
        return max(self._clock(span) + span.end_s - span.start_s for span in self.spans)

    @property
    def peak(self) -> float:
        return self.reel.clock_at(self.video_id, self.peak_s)

    @property
    def path(self) -> str:
        return self.reel.by_video[self.video_id][0].record.path

    @property
    def decision(self) -> str | None:
        return self.verdict.decision if self.verdict else None

    def _clock(self, span: Span) -> float:
        # Offsets are rounded, and one just before a pause would be dated hours early.
        return self.reel.clock_at(span.video_id, span.start_s + 1e-3) - 1e-3

    def padded(self, pad_s: float) -> tuple[float, float]:
        """An undated file's neighbours may show anything, so padding stays out of them."""
        since, until = self.at - pad_s, self.until + pad_s
        if self.reel.is_dated:
            return since, until
        files = [self.reel.by_video[span.video_id][0] for span in self.spans]
        return max(since, min(f.at for f in files)), min(until, max(f.until for f in files))

    def footage(self, pad_s: float) -> list[Piece]:
        return self.reel.footage(*self.padded(pad_s), prefer=self.video_id)

    def row(self, zone: Any) -> dict[str, Any]:
        """As the `events` table would have it."""
        times = {"starts_at": self.at, "ends_at": self.until, "peak_at": self.peak}
        own = next((span for span in self.spans if span.video_id == self.video_id), self.spans[0])
        return {
            "score": self.score,
            "camera": self.reel.camera,
            **{
                name: datetime.fromtimestamp(round(unix, 3), zone) if self.reel.is_dated else None
                for name, unix in times.items()
            },
            "duration_s": round(self.until - self.at, 3),
            "path": self.path,
            **vars(own),
            "peak_s": self.peak_s,
            "spans": [vars(span) for span in self.spans],
        }


def sighting_between(
    reel: Reel, since: float, until: float, video_id: str, peak_s: float
) -> Sighting:
    spans = [piece.span for piece in reel.footage(since, until, prefer=video_id)]
    return Sighting(reel, spans or [Span(video_id, peak_s, peak_s)], video_id, round(peak_s, 4))
