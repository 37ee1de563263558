"""Counts a selection's visits by label, and its crossings by line and direction."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from vad.archive.selection import Selection
from vad.review.index import ReviewIndex
from vad.review.tracks import read_tracks, unix_times
from vad.store import paths
from vad.store.records import VideoRecord
from vad.store.tables import CROSSINGS
from vad.threads import map_in_threads


@dataclass
class ObjectCounts:
    """What one recipe's tracks add up to."""

    videos: int  # How many of the selected videos it has tracked.
    untracked_videos: int
    visits: dict[str, Counter[str]] = field(default_factory=dict)  # By camera and then label.
    # By camera, line and direction, and then label.
    crossings: dict[tuple[str, str, str], Counter[str]] = field(default_factory=dict)


def count_objects(index: ReviewIndex, recipe: str | None, selection: Selection) -> ObjectCounts:
    """The visits that overlap the selection, and the crossings within it."""

    def recipe_of(record: VideoRecord) -> str | None:
        return recipe if recipe and record.has_objects(recipe) else None

    def crossings(record: VideoRecord) -> list[dict[str, str]]:
        path = paths.video_file(CROSSINGS.name, recipe or "", record.video_id)
        with suppress(FileNotFoundError):  # Pruned meanwhile.
            table = index.store.read_columns(path, ["zone", "direction", "label", "crossed_at"])
            if record.place.anchors:
                (since, until), times = selection.unix_range, unix_times(table["crossed_at"])
                table = table.filter(~((times < since) | (times >= until)))
            return table.to_pylist()
        return []

    readable = [r for r in index.videos(selection).chosen if r.status != "unreadable"]
    tracked = list(filter(recipe_of, readable))
    counts = ObjectCounts(len(tracked), len(readable) - len(tracked))
    if not tracked:
        return counts
    for file, tracks in read_tracks(index, selection, recipe_of, ["label"]):
        by_label = counts.visits.setdefault(file.timeline.camera, Counter())
        by_label.update(tracks["label"].to_pylist())
    for record, rows in zip(tracked, map_in_threads(crossings, tracked), strict=True):
        for row in rows:
            way = record.place.camera, row["zone"], row["direction"]
            counts.crossings.setdefault(way, Counter())[row["label"]] += 1
    return counts
