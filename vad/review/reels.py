"""A camera's files laid on one clock: the wall clock or, if they are undated, end to end."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from statistics import median

from vad.catalog.catalog import by_camera
from vad.events.merge import Span
from vad.options import digest
from vad.store.records import VideoRecord

SLIVER_S = 0.02
UNKNOWN_LENGTH_S = 60.0


@dataclass(frozen=True)
class Piece:
    """An unbroken stretch of a file."""

    record: VideoRecord
    start_s: float
    end_s: float
    at: float  # On the reel's clock.

    @property
    def until(self) -> float:
        return self.at + self.end_s - self.start_s

    @property
    def span(self) -> Span:
        return Span(self.record.video_id, round(self.start_s, 4), round(self.end_s, 4))

    @property
    def has_footage(self) -> bool:
        return self.record.status != "unreadable" and not self.record.is_forgotten

    def offset_at(self, at: float) -> float:
        return self.start_s + at - self.at

    def within(self, since: float, until: float) -> "Piece":
        since, until = max(since, self.at), min(until, self.until)
        return replace(self, start_s=self.offset_at(since), end_s=self.offset_at(until), at=since)


@dataclass(frozen=True)
class Reel:
    camera: str
    is_dated: bool
    pieces: list[Piece]  # In order.

    @cached_property
    def reel_id(self) -> str:
        return digest(self.camera, self.is_dated, length=10)

    @cached_property
    def _latest_ends(self) -> list[float]:
        return list(accumulate((piece.until for piece in self.pieces), max))

    @cached_property
    def by_video(self) -> dict[str, list[Piece]]:
        pieces: dict[str, list[Piece]] = {}
        for piece in self.pieces:
            pieces.setdefault(piece.record.video_id, []).append(piece)
        return pieces

    @property
    def extent(self) -> tuple[float, float]:
        return self.pieces[0].at, self._latest_ends[-1]

    def clock_at(self, video_id: str, offset_s: float) -> float:
        its = self.by_video[video_id]
        piece = max((p for p in its if p.start_s <= offset_s), key=_start_s, default=its[0])
        return piece.at + offset_s - piece.start_s

    def touching(self, since: float, until: float) -> list[Piece]:
        end = bisect_left(self.pieces, until + SLIVER_S, key=lambda piece: piece.at)
        near = self.pieces[bisect_right(self._latest_ends, since - SLIVER_S) : end]
        return [piece for piece in near if piece.until > since - SLIVER_S]

    def footage(self, since: float, until: float, prefer: str | None = None) -> list[Piece]:
        """Each instant once. Where files overlap, from the video `prefer` or else the earlier."""
        pieces = []
        for own in self.by_video.get(prefer or "", ()):
            if own.has_footage and min(own.until, until) - max(own.at, since) > SLIVER_S:
                pieces += [*self._in_turn(since, own.at), own.within(since, until)]
                since = pieces[-1].until
        return [*pieces, *self._in_turn(since, until)]

    def next_footage(self, since: float) -> Piece | None:
        return next(self._in_turn(since, self.extent[1]), None)

    def _in_turn(self, since: float, until: float) -> Iterator[Piece]:
        for piece in self.touching(since, until):
            if piece.has_footage and min(piece.until, until) - max(piece.at, since) > SLIVER_S:
                yield (part := piece.within(since, until))
                since = part.until


def _start_s(piece: Piece) -> float:
    return piece.start_s


def reels_of(records: Iterable[VideoRecord]) -> list[Reel]:
    reels = []
    for camera, its_records in by_camera(records).items():
        if dated := [Piece(r, *stretch) for r in its_records for stretch in r.between_pauses()]:
            reels.append(Reel(camera, True, sorted(dated, key=lambda piece: piece.at)))
        if undated := [record for record in its_records if not record.place.anchors]:
            usual_s = median([r.duration_s for r in undated if r.duration_s] or [UNKNOWN_LENGTH_S])
            lengths = [record.duration_s or usual_s for record in undated]
            starts = accumulate(lengths, initial=0.0)
            pieces = [
                Piece(r, 0.0, s, at) for r, s, at in zip(undated, lengths, starts, strict=False)
            ]
            reels.append(Reel(camera, False, pieces))
    return sorted(reels, key=lambda reel: not reel.is_dated)
