"""Where each of a camera's files lies on the camera's clock.

Dated files lie on the wall clock, in Unix time. Undated files lie end to end, from zero. A name
that ends in `_s` is an offset within a file, and `starts` and `ends` are times on the clock.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from statistics import median

from vad.catalog.catalog import by_camera
from vad.events.merge import Span
from vad.options import digest
from vad.store.records import VideoRecord

TOLERANCE_S = 0.02  # An overlap this short is a rounding error, and holds no frame.
UNKNOWN_LENGTH_S = 60.0


@dataclass(frozen=True)
class Piece:
    """A part of one file in which the recording did not pause, placed on the camera's clock."""

    record: VideoRecord
    start_s: float
    end_s: float
    starts: float

    @property
    def ends(self) -> float:
        return self.time_at(self.end_s)

    @property
    def shift(self) -> float:
        """What to add to an offset in the file to get a time on the clock."""
        return self.starts - self.start_s

    @property
    def span(self) -> Span:
        return Span(self.record.video_id, round(self.start_s, 4), round(self.end_s, 4))

    @property
    def has_footage(self) -> bool:
        return self.record.status != "unreadable" and not self.record.is_forgotten

    def time_at(self, offset_s: float) -> float:
        return self.starts + offset_s - self.start_s

    def offset_at(self, time: float) -> float:
        return self.start_s + time - self.starts

    def overlaps(self, since: float, until: float) -> bool:
        return min(self.ends, until) - max(self.starts, since) > TOLERANCE_S

    def within(self, since: float, until: float) -> "Piece":
        """The part of it that lies between two times."""
        since, until = max(since, self.starts), min(until, self.ends)
        return Piece(self.record, self.offset_at(since), self.offset_at(until), since)


def dated_pieces(record: VideoRecord) -> list[Piece]:
    """A file's pieces on the wall clock, split at each pause. An undated file has none."""
    anchors = record.place.anchors
    edges_s = [*(start_s for start_s, _ in anchors), record.duration_s or 0.0]
    return [
        Piece(record, start_s, end_s, unix)
        for (start_s, unix), end_s in zip(anchors, edges_s[1:], strict=True)
    ]


def end_to_end(records: Iterable[VideoRecord], unknown_length_s: float = 0.0) -> list[Piece]:
    """One piece for each of these undated files, each starting where the one before it ends."""
    pieces: list[Piece] = []
    for record in records:
        starts = pieces[-1].ends if pieces else 0.0
        pieces.append(Piece(record, 0.0, record.duration_s or unknown_length_s, starts))
    return pieces


@dataclass(frozen=True)
class CameraTimeline:
    """One camera's dated files, or its undated ones, on one clock. The files may overlap."""

    camera: str
    is_dated: bool
    pieces: list[Piece]  # In the order in which they start.

    @cached_property
    def timeline_id(self) -> str:
        return digest(self.camera, self.is_dated, length=10)

    @cached_property
    def by_video(self) -> dict[str, list[Piece]]:
        pieces: dict[str, list[Piece]] = {}
        for piece in self.pieces:
            pieces.setdefault(piece.record.video_id, []).append(piece)
        return pieces

    @cached_property
    def _latest_ends(self) -> list[float]:
        return list(accumulate((piece.ends for piece in self.pieces), max))

    @property
    def records(self) -> list[VideoRecord]:
        return [pieces[0].record for pieces in self.by_video.values()]

    @property
    def extent(self) -> tuple[float, float]:
        """When its first file starts, and when its last one ends."""
        return self.pieces[0].starts, self._latest_ends[-1]

    def record(self, video_id: str) -> VideoRecord:
        return self.by_video[video_id][0].record

    def time_at(self, video_id: str, offset_s: float) -> float:
        """The time on the clock of an offset in one of its files."""
        pieces = self.by_video[video_id]
        begun = (piece for piece in pieces if piece.start_s <= offset_s)
        return max(begun, key=lambda piece: piece.start_s, default=pieces[0]).time_at(offset_s)

    def without(self, video_ids: Collection[str]) -> "CameraTimeline":
        return replace(self, pieces=[p for p in self.pieces if p.record.video_id not in video_ids])

    def touching(self, since: float, until: float) -> list[Piece]:
        """The whole pieces that overlap or border on a range of time, readable or not."""
        first = bisect_right(self._latest_ends, since - TOLERANCE_S)
        end = bisect_left(self.pieces, until + TOLERANCE_S, key=lambda piece: piece.starts)
        return [piece for piece in self.pieces[first:end] if piece.ends > since - TOLERANCE_S]

    def footage(self, since: float, until: float, shown: Sequence[str] = ()) -> list[Piece]:
        """The readable footage of a range of time, in order, with each instant once.

        `shown` has the ids of the videos that the footage is wanted for. Where files overlap, the
        first of those is taken, then a video that has not been overwritten, and then the one that
        starts earlier. A video that shares its file name with one of `shown` is other footage,
        and is left out.
        """
        names = {self.record(video_id).path for video_id in shown}

        def rank(record: VideoRecord) -> int | None:
            if shown and record.video_id == shown[0]:
                return 0
            if record.path in names and record.video_id not in shown:
                return None
            return 2 if record.is_replaced else 1

        def cover(since: float, until: float, level: int) -> Iterator[Piece]:
            """Take the pieces of this rank, and fill the time between them from the next rank."""
            if level > 2 or until - since <= TOLERANCE_S:
                return
            for piece in self.touching(since, until):
                is_usable = piece.has_footage and rank(piece.record) == level
                if is_usable and piece.overlaps(since, until):
                    part = piece.within(since, until)
                    yield from cover(since, part.starts, level + 1)
                    yield part
                    since = part.ends
            yield from cover(since, until, level + 1)

        return list(cover(since, until, 0))

    def next_footage(self, since: float) -> Piece | None:
        """The footage at a time or, if there is none, the first after it."""
        return next(iter(self.footage(since, self.extent[1])), None)


def camera_timelines(records: Iterable[VideoRecord]) -> list[CameraTimeline]:
    """Each camera's timeline of dated files, and then each one's timeline of undated files."""
    timelines = []
    for camera, videos in by_camera(records).items():
        if dated := [piece for record in videos for piece in dated_pieces(record)]:
            dated.sort(key=lambda piece: piece.starts)
            timelines.append(CameraTimeline(camera, True, dated))
        if undated := [record for record in videos if not record.place.anchors]:
            lengths_s = [record.duration_s for record in undated if record.duration_s]
            usual_s = median(lengths_s or [UNKNOWN_LENGTH_S])
            timelines.append(CameraTimeline(camera, False, end_to_end(undated, usual_s)))
    return sorted(timelines, key=lambda timeline: not timeline.is_dated)


def continuous_footage(
    records: Sequence[VideoRecord], is_included: Callable[[VideoRecord], bool]
) -> list[list[Piece]]:
    """One camera's footage, in groups within which an event may run from one file into the next.

    The records must be in the order of recording. Each group has a clock of its own.
    """
    dated = [record for record in records if record.place.anchors and is_included(record)]
    # Footage that took a dated name has the old footage's time, and is no part of its events.
    reused = {r.path for r in dated if r.is_replaced and r.place.time_source == "path"}
    by_generation: dict[int, list[Piece]] = defaultdict(list)
    for record in dated:
        by_generation[record.generation if record.path in reused else 0] += dated_pieces(record)

    runs: list[list[VideoRecord]] = []
    previous = None
    for record in (record for record in records if not record.place.anchors):
        if not is_included(record) or not record.reading:
            previous = None
            continue
        if not previous or not _continues(previous, record):
            runs.append([])
        runs[-1].append(record)
        previous = record
    return [*by_generation.values(), *map(end_to_end, runs)]


def _continues(earlier: VideoRecord, later: VideoRecord) -> bool:
    """Whether an undated file carries on from the one before it, judging by their views."""
    if not earlier.reading or not later.reading or later.file.is_folder:
        return False  # A folder of images is a clip of its own.
    if (earlier.place.day, earlier.generation) != (later.place.day, later.generation):
        return False
    return earlier.reading.leads_into(later.reading)
