"""Answers "when did this area change?" from a store's frames, for `vad changes`."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from vad import wording
from vad.archive.camera_names import normalise_name
from vad.archive.selection import Selection
from vad.archive.zones import Zone
from vad.catalog.camera_timeline import CameraTimeline
from vad.catalog.gaps import gaps, recorded, shortest_gap_s
from vad.errors import InputError
from vad.fs import storage_for
from vad.objects.changes.finder import RETRY_S, Moment
from vad.progress import Progress
from vad.review.changes import boxed_picture, saved_sampler
from vad.review.index import ReviewIndex
from vad.review.zones import zones_of
from vad.stages.objects.change_search import ChangeSearch, ZoneChange, history_s
from vad.stages.objects.snapshots import FrameSource
from vad.stages.stored_video import StoredVideo
from vad.store.extraction import Extraction
from vad.store.outputs import chunk_files
from vad.store.records import VideoRecord
from vad.store.tables import TRACKLETS

PRUNED, UNREAD = "whose pictures have been pruned", "with no stored frames"


@dataclass
class AreaChanges:
    """The lasting changes in an area, in order, and what the search could not look at."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    searched_s: float = 0.0  # Of footage, within the selected times.
    notes: list[str] = field(default_factory=list)


def zones_for(index: ReviewIndex, timeline: CameraTimeline, name: str) -> list[Zone]:
    """A camera's zone of that name, to be watched, followed by its other, ignored zones."""
    zones = zones_of(index, timeline.pieces[-1].record.video_id)
    names = [zone["name"] for zone in zones]
    wanted = normalise_name(name).split()
    matches = [name] if name in names else [n for n in names if normalise_name(n).split() == wanted]
    if not matches:
        hint = f"its zones are {', '.join(names)}" if names else "it has none, so give --area"
        if close := difflib.get_close_matches(name, names, n=1):
            hint = f"did you mean {close[0]!r}?"
        raise InputError(f"--zone: {timeline.camera} has no zone named {name!r}; {hint}")
    chosen = zones.pop(names.index(matches[0]))
    if chosen["use"] == "line":
        raise InputError(f"--zone: {chosen['name']!r} is a line, and has no area")
    ignored = [Zone(z["name"], z["polygon"], "ignore") for z in zones if z["use"] == "ignore"]
    return [Zone(chosen["name"], chosen["polygon"], "watch"), *ignored]


class AreaSearcher:
    """Searches one camera's stored frames for the lasting changes in one zone."""

    def __init__(
        self, index: ReviewIndex, zones: Sequence[Zone], selection: Selection, stay_s: float
    ) -> None:
        """The first of `zones` is the one to search. An area that is no zone has an empty name."""
        self._index, self._store, self._selection = index, index.store, selection
        self._zones, self._stay_s = zones, stay_s
        self._sampler_of = cache(partial(saved_sampler, index.store))
        self._found: list[tuple[CameraTimeline, ZoneChange]] = []
        self._pass_keys: dict[str, str] = {}  # By video.
        self._skipped: Counter[str] = Counter()  # The selected files, by why they were skipped.
        self._without_objects = 0
        self._new_views: list[str] = []
        self._result = AreaChanges()

    def search(
        self, timelines: Sequence[CameraTimeline], folder: str | None, progress: Progress
    ) -> AreaChanges:
        """Search a camera's timelines. With a `folder`, each change's pictures are written to it.

        It raises InputError if there is nothing to look at, since no rows would mean no change.
        """
        result, work = self._result, []
        for timeline in timelines:
            if timeline.is_dated or not self._selection.has_times:
                work.append((timeline, self._records_to_read(timeline)))
            else:
                self._skipped["with no known time"] += len(timeline.records)
        total_s = sum(record.duration_s or 0.0 for _, records in work for record in records)
        progress.begin("Comparing", total_s, "seconds")
        for timeline, records in work:
            self._search(timeline, records, progress)
        skipped = [f"{wording.count(n, 'file')} {why}" for why, n in self._skipped.items()]
        if not result.searched_s and not self._found:
            times = self._selection.describe_times() or ""
            cause = f"it has only {' and '.join(skipped)}" if skipped else "it has no footage"
            raise InputError(f"{timelines[0].camera}: nothing to compare: {cause} {times}".strip())
        for number, (timeline, found) in enumerate(self._found, 1):
            result.rows.append(self._row(timeline, found, number, folder))
        result.notes = [f"Not searched: {each}." for each in skipped]
        for timeline, _ in work:
            result.notes += self._unrecorded(timeline)
        result.notes += self._doubts()
        return result

    def _range(self, timeline: CameraTimeline) -> tuple[float, float]:
        return self._selection.unix_range if timeline.is_dated else (-np.inf, np.inf)

    def _records_to_read(self, timeline: CameraTimeline) -> list[VideoRecord]:
        """The selected videos, with enough on either side to judge a change at the range's ends."""
        since, until = self._range(timeline)
        pieces = timeline.pieces
        earlier = [piece for piece in reversed(pieces) if piece.ends <= since]
        later = [piece for piece in pieces if piece.starts >= until]
        wanted = {p.record.video_id for p in pieces if p.ends > since and p.starts < until}
        for side, needed_s in ((earlier, history_s(self._stay_s)), (later, self._stay_s + RETRY_S)):
            for piece in side:
                if needed_s <= 0:
                    break
                wanted.add(piece.record.video_id)
                needed_s -= piece.ends - piece.starts
        return [record for record in timeline.records if record.video_id in wanted]

    def _search(
        self, timeline: CameraTimeline, records: list[VideoRecord], progress: Progress
    ) -> None:
        since, until = self._range(timeline)
        search = ChangeSearch(self._zones, self._stay_s)

        def time_of(moment: Moment) -> float:
            return timeline.time_at(moment.video_id, moment.time_s)

        for record in records:
            pieces = timeline.by_video[record.video_id]
            selected = [p for p in pieces if p.ends >= since and p.starts < until]
            selected_s = sum(min(p.ends, until) - max(p.starts, since) for p in selected)
            if key := _best_pass(record):
                self._result.searched_s += selected_s
                for found in self._add(search, record, key, is_selected=selected_s > 0):
                    change = found.change
                    if time_of(change.first) >= since and time_of(change.before) < until:
                        self._found.append((timeline, found))
            else:
                if selected:
                    self._skipped[PRUNED if record.pruned else UNREAD] += 1
                if record.pruned:  # What was not searched must not pass for a gap.
                    search = ChangeSearch(self._zones, self._stay_s)
            progress.advance(record.duration_s or 0.0)
        for moment in list(search.finder.new_views)[1:]:
            if since <= time_of(moment) < until:
                self._new_views.append(self._describe(timeline, moment))

    def _add(
        self, search: ChangeSearch, record: VideoRecord, key: str, is_selected: bool
    ) -> list[ZoneChange]:
        extraction, self._pass_keys[record.video_id] = record.extractions[key], key
        tracklets = None
        if tracklets_key := _tracklets_key(extraction):
            files = chunk_files(record.video_id, extraction, TRACKLETS.name, tracklets_key)
            parts = map(self._store.read_table, files.values())
            tracklets = pa.concat_tables([TRACKLETS.schema.empty_table(), *parts])
        elif is_selected:
            self._without_objects += 1
        video = StoredVideo(record.video_id, extraction, record.place, record.generation)
        return search.add(video, FrameSource(self._store, key, self._sampler_of(key)), tracklets)

    def _row(
        self, timeline: CameraTimeline, found: ZoneChange, number: int, folder: str | None
    ) -> dict[str, Any]:
        change = found.change
        row: dict[str, Any] = {
            "camera": timeline.camera,
            "change": change.kind,
            "reason": found.reason(f'the zone "{found.zone}"' if found.zone else "the area"),
            "box": dict(zip(("x0", "y0", "x1", "y1"), change.box, strict=True)),
        }
        # The first frame with the change may still show whoever made it, in front of it.
        sides = ("before", change.before, change.before), ("after", change.first, change.after)
        for side, moment, shown in sides:
            row[f"{side}_at"] = self._instant(timeline, moment)
            row[f"{side}_path"] = timeline.record(moment.video_id).path
            row[f"{side}_s"], row[f"{side}_picture"] = round(moment.time_s, 3), None
            record, key = timeline.record(shown.video_id), self._pass_keys[shown.video_id]
            if folder and (
                jpeg := boxed_picture(self._store, record, key, shown.time_s, change.box)
            ):
                uri = row[f"{side}_picture"] = f"{folder}/{number:03}-{change.kind}-{side}.jpg"
                storage_for(folder).write(uri, jpeg, scratch=folder)
        return row

    def _instant(self, timeline: CameraTimeline, moment: Moment) -> datetime | None:
        if not timeline.is_dated:
            return None
        unix = timeline.time_at(moment.video_id, moment.time_s)
        return datetime.fromtimestamp(round(unix, 3), self._store.zone)

    def _describe(self, timeline: CameraTimeline, moment: Moment) -> str:
        if instant := self._instant(timeline, moment):
            return instant.isoformat(" ", "seconds")
        return f"{wording.offset(moment.time_s)} in {timeline.record(moment.video_id).path}"

    def _unrecorded(self, timeline: CameraTimeline) -> list[str]:
        """Notes on the selected times that have no footage."""
        if not (spans := recorded(timeline.records)):
            return []
        since, until = self._range(timeline)
        starts, ends = spans[0][0], max(end for _, end in spans)
        shortest_s, notes = shortest_gap_s(timeline.records), []
        edges = (starts, starts - since, "starts", "before"), (ends, until - ends, "ends", "after")
        for unix, lacking_s, verb, side in edges:
            if shortest_s < lacking_s < np.inf:
                at = datetime.fromtimestamp(unix, self._store.zone).isoformat(" ", "seconds")
                notes.append(f"The footage {verb} at {at}, so nothing is known {side} that.")
        within = [(a, b) for a, b in gaps(spans, shortest_s) if b > since and a < until]
        if within:
            total = wording.duration(sum(min(b, until) - max(a, since) for a, b in within))
            notes.append(
                f"The recording has {wording.count(len(within), 'gap')}, of {total} in all. What "
                "came and went within a gap cannot be seen."
            )
        return notes

    def _doubts(self) -> list[str]:
        notes = []
        if self._new_views:
            times = wording.count(len(self._new_views), "time")
            notes.append(
                f"The whole view changed {times}, as when a camera turns or the lights go out. "
                f"A new view is not compared with the old one. See {self._new_views[0]}."
            )
        if self._without_objects and self._found:
            notes.append(
                f"With no objects in {wording.count(self._without_objects, 'file')}, a person or "
                "a vehicle that stands still is listed too."
            )
        return notes


def _tracklets_key(extraction: Extraction) -> str | None:
    keys = (key for key in extraction.derived if TRACKLETS.name in extraction.tables_of(key))
    return next(filter(extraction.has_finished, keys), None)


def _best_pass(record: VideoRecord) -> str | None:
    """The key of a decoding pass whose frames are all stored, or None if the video has none.

    A pass with objects is preferred, and then the one that is quickest to read.
    """
    merits = {
        key: (not _tracklets_key(extraction), frame_count)
        for key, extraction in record.extractions.items()
        if extraction.is_complete and not record.pruned
        if (frame_count := sum(chunk.kept_frames for chunk in extraction.chunks.values()))
    }
    return min(merits, key=merits.__getitem__, default=None)
