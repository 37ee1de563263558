"""Applies a selection of cameras and times to videos."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from vad.archive.selection import Selection
from vad.catalog.catalog import by_camera
from vad.store.records import VideoRecord

LOWEST_BYTES_PER_S = 1000  # Bounds how long a file can be before its header is read.


@dataclass
class SelectedVideos:
    """The selected cameras' videos, divided by whether they are in the range of time."""

    chosen: list[VideoRecord] = field(default_factory=list)
    undated: list[VideoRecord] = field(default_factory=list)  # Their time is unknown.
    outside: list[VideoRecord] = field(default_factory=list)


def choose(
    records: Iterable[VideoRecord], selection: Selection, cameras: set[str]
) -> SelectedVideos:
    """Divide the videos of `cameras` by the selection's range of time.

    Until a file's length is known, it is taken to be as long as it could be.
    """
    choice = SelectedVideos()
    since = selection.since.timestamp() if selection.since else None
    candidates = (r for r in records if r.place.camera in cameras and not r.is_forgotten)
    for its_records in by_camera(candidates).values():
        starts = [record.place.start for record in its_records if record.place.start is not None]
        last_before = max((s for s in starts if since and s <= since), default=None)
        for record in its_records:
            duration_s = record.duration_s or 0.0
            is_sure = record.status or (record.header and record.header.is_duration_sure)
            if record.awaits_rereading:  # It may have grown.
                is_sure = False
            if not is_sure and not record.header:
                duration_s = record.file.size / LOWEST_BYTES_PER_S
            if since and last_before and record.place.start == last_before and not is_sure:
                duration_s = since - last_before + 1
            is_in = selection.may_hold(record.place, max(duration_s, 1e-3))
            if is_in is None:
                choice.undated.append(record)
            else:
                (choice.chosen if is_in else choice.outside).append(record)
    return choice
