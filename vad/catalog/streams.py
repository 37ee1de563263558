"""Decides which of a camera's two streams need not be scanned."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from vad.archive.placement import STREAM_SLACK_S
from vad.catalog.catalog import by_camera
from vad.catalog.gaps import recorded
from vad.motion.same_view import SAME_PICTURE, is_blank, signature_similarity
from vad.store.records import VideoRecord


def redundant_streams(records: Iterable[VideoRecord]) -> set[str]:
    """Return the ids of the unread videos that the camera's other stream covers in full.

    The main stream is preferred, unless it is damaged or the sub-stream has been read already.
    """
    spare = set()
    for mains, subs in _with_two_streams(records):
        spare |= _covered(mains, by=[sub for sub in subs if sub.status == "ok"])
        sound = [m for m in mains if m.status in (None, "ok") and m.video_id not in spare]
        spare |= _covered(subs, by=sound)
    return spare


def lacking_a_view(records: Iterable[VideoRecord]) -> set[str]:
    """Return the ids of the videos whose first frame is needed to recognise a sub-stream."""
    return {
        record.video_id
        for mains, subs in _with_two_streams(records)
        for record in mains + subs
        if not record.opening_view and not record.status and not record.pruned
    }


def _with_two_streams(
    records: Iterable[VideoRecord],
) -> Iterator[tuple[list[VideoRecord], list[VideoRecord]]]:
    """Yield the main and the sub-stream videos of each camera that has both."""
    timed = (r for r in records if r.place.anchors and r.duration_s and not r.is_replaced)
    for its_records in by_camera(timed).values():
        mains = [record for record in its_records if not record.place.is_sub_stream]
        subs = [record for record in its_records if record.place.is_sub_stream]
        if mains and subs:
            yield mains, subs


def _covered(records: list[VideoRecord], by: list[VideoRecord]) -> set[str]:
    """Return the ids of the unread videos whose whole time and view the videos `by` have."""
    starts = [other.place.time_at(0) for other in by]
    ends = list(accumulate((_end(other) for other in by), max))
    covered = set()
    for record in (record for record in records if record.status is None):
        start, end = record.place.time_at(0), _end(record)
        others = by[bisect_right(ends, start) : bisect_left(starts, end)]
        if _holds_all(others, start, end) and any(_looks_alike(record, o) for o in others):
            covered.add(record.video_id)
    return covered


def _holds_all(records: list[VideoRecord], start: float, end: float) -> bool:
    """Whether the videos run from `start` to `end`, with slack only where a file starts or ends."""
    for record in records:
        holes = record.reading.missing if record.reading else []
        if any(record.place.time_at(a) < end and start < record.place.time_at(b) for a, b in holes):
            return False
    reached = start
    for since, until in recorded(records):
        if since > reached + STREAM_SLACK_S:
            break
        reached = max(reached, until)
    return end <= reached + STREAM_SLACK_S


def _looks_alike(one: VideoRecord, other: VideoRecord) -> bool:
    """Whether two videos start with the same image. A blank image proves nothing."""
    views = one.opening_view, other.opening_view
    if not views[0] or not views[1] or is_blank(views[0]):
        return False
    return signature_similarity(views[0], views[1]) >= SAME_PICTURE


def _end(record: VideoRecord) -> float:
    return record.place.time_at(record.duration_s or 0.0)
