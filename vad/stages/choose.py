"""Which videos a selection asks for, and which of two streams of one camera to scan."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field

from vad.archive.selection import Selection
from vad.stages.catalogue import by_camera
from vad.store.records import VideoRecord

LEANEST_BYTES_PER_S = 1000  # Bounds how long a file can be before its header is read.
STREAM_SLACK_S = 3.0  # Two streams start on different keyframes.


@dataclass
class Choice:
    chosen: list[VideoRecord] = field(default_factory=list)
    undated: list[VideoRecord] = field(default_factory=list)  # So a range of time cannot judge.
    outside: list[VideoRecord] = field(default_factory=list)


def choose(records: Iterable[VideoRecord], selection: Selection, cameras: set[str]) -> Choice:
    """Until a file's length is known, it is taken to be as long as it could be."""
    choice = Choice()
    since = selection.since.timestamp() if selection.since else None
    candidates = (r for r in records if r.place.camera in cameras and not r.is_forgotten)
    for its_records in by_camera(candidates).values():
        starts = [record.place.start for record in its_records if record.place.start is not None]
        last_before = max((s for s in starts if since and s <= since), default=None)
        for record in its_records:
            duration_s = record.duration_s or 0.0
            is_sure = record.status or (record.header and record.header.is_duration_sure)
            if not is_sure and not record.header:
                duration_s = record.file.size / LEANEST_BYTES_PER_S
            if since and last_before and record.place.start == last_before and not is_sure:
                duration_s = since - last_before + 1
            is_in = selection.may_hold(record.place, max(duration_s, 1e-3))
            if is_in is None:
                choice.undated.append(record)
            else:
                (choice.chosen if is_in else choice.outside).append(record)
    return choice


def spare_streams(records: Iterable[VideoRecord]) -> set[str]:
    """The videos whose whole span the camera's other stream covers.

    The main stream is preferred, unless it is damaged or the sub-stream has been read already.
    """
    spare = set()
    for its_records in by_camera(r for r in records if r.place.anchors and r.duration_s).values():
        mains = [record for record in its_records if not record.place.is_sub_stream]
        subs = [record for record in its_records if record.place.is_sub_stream]
        if mains and subs:
            spare |= _covered(mains, by=[sub for sub in subs if sub.status == "ok"])
            sound = [m for m in mains if m.status in (None, "ok") and m.video_id not in spare]
            spare |= _covered(subs, by=sound)
    return spare


def _covered(records: list[VideoRecord], by: list[VideoRecord]) -> set[str]:
    starts: list[float] = []
    ends: list[float] = []
    for start, end in map(_span, by):
        if ends and start <= ends[-1] + STREAM_SLACK_S:
            ends[-1] = max(ends[-1], end)
        else:
            starts.append(start)
            ends.append(end)
    covered = set()
    for record in records:
        start, end = _span(record)
        index = bisect_right(starts, start + STREAM_SLACK_S) - 1
        if record.status is None and index >= 0 and end <= ends[index] + STREAM_SLACK_S:
            covered.add(record.video_id)
    return covered


def _span(record: VideoRecord) -> tuple[float, float]:
    return record.place.time_at(0), record.place.time_at(record.duration_s or 0.0)
