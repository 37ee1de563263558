"""Applies a camera's zones to its tracks, one video after another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vad.archive.weekly_hours import Hours
from vad.archive.zones import Line, Point, Zone
from vad.detectors.base import UNUSUAL
from vad.events.areas import densified, moves, presence, stands_ignored
from vad.events.bursts import ALERT_SCORE
from vad.events.crossings import Crossing, CrossingCounter
from vad.events.hits import visit_subject
from vad.events.kinds import ACTIVITY
from vad.events.visits import VisitCounter
from vad.events.zone_masks import hours_in_force
from vad.objects.labels import ITEM, UNKNOWN, VEHICLE
from vad.objects.paths import TrackPath
from vad.stages.base import Tables
from vad.stages.stored_video import StoredVideo
from vad.store.tables import CROSSINGS, VISITS

UNNAMED_SCORE = 0.6  # Of an unknown object, in a zone that names the objects that it wants.
PARKABLE = (VEHICLE, ITEM)  # At rest, these count only towards a `dwell`.

_Row = dict[str, Any]


@dataclass
class _TrackState:
    """What the rules remember of one track. Each counter is under its zone."""

    last: tuple[float, np.ndarray] | None = None  # The age and box with which it left a video.
    anchor: Point | None = None  # See `moves`.
    visits: dict[Zone, VisitCounter] = field(default_factory=dict)
    crossings: dict[Zone, CrossingCounter] = field(default_factory=dict)


class RuleState:
    """What the rules must remember of the tracks that run on into the camera's next file."""

    def __init__(self) -> None:
        self._tracks: dict[str, _TrackState] = {}  # By track id.

    def remember(self, paths: Sequence[TrackPath], video: StoredVideo) -> None:
        """Leave the state as `apply` would, which takes only the tracks that go on or came in."""
        self.apply([p for p in paths if p.continues or p.track_id in self._tracks], video)

    def apply(self, paths: Sequence[TrackPath], video: StoredVideo) -> Tables:
        """One video's `visits` and `crossings`."""
        zones = [zone for zone in video.place.zones if zone.alert or zone.line]
        hours = {zone: _hours_by_second(zone, video) for zone in zones}
        visits: list[_Row] = []
        crossings: list[_Row] = []
        for path in paths:
            state = self._tracks.pop(path.track_id, None) or _TrackState()
            if not (wanted := [zone for zone in zones if _is_wanted(path.label, zone)]):
                continue
            track = _TrackInVideo(path, state, video)
            for zone in wanted:
                if zone.line:
                    found = track.crossings(zone, zone.line)
                    crossings += track.crossing_rows(zone, found)
                    visits += track.crossing_hits(zone, found, hours[zone])
                else:
                    visits += track.visits(zone, hours[zone])
            if path.continues:
                self._tracks[path.track_id] = state
        return {
            VISITS.name: VISITS.of_rows(sorted(visits, key=lambda row: row["start_s"])),
            CROSSINGS.name: CROSSINGS.of_rows(sorted(crossings, key=lambda row: row["time_s"])),
        }


class _TrackInVideo:
    """One track's dense path through one video. Making it moves the track's state on."""

    def __init__(self, path: TrackPath, state: _TrackState, video: StoredVideo) -> None:
        self._state, self._video = state, video
        self._born_s = float(path.times_s[0] - path.ages_s[0])  # As an offset in this video.
        self._is_carried = state.last is not None
        if state.last:  # It may have entered a zone, or crossed a line, between the two files.
            age_s, box = state.last
            ages_s = np.append(min(age_s, path.ages_s[0]), path.ages_s)
            boxes = np.vstack([box, path.boxes])
            path = replace(path, times_s=ages_s + self._born_s, ages_s=ages_s, boxes=boxes)
        state.last = float(path.ages_s[-1]), path.boxes[-1].copy()
        self._path = densified(path)
        self._is_moving = np.ones(len(self._path.boxes), bool)
        if path.label in PARKABLE and (len(path.boxes) > 1 or path.continues):
            self._is_moving, state.anchor = moves(self._path.boxes, state.anchor)

    def visits(self, zone: Zone, hours: np.ndarray) -> Iterator[_Row]:
        """A row of `visits` for each of its stays in an area."""
        path = self._path
        hours = _at(hours, path.times_s)
        is_due = hours.astype(bool)
        is_inside, is_near = presence(zone, self._video.place.zones, path)
        counts = is_inside & is_due
        if not zone.dwell_s:
            counts &= self._is_moving
        if self._is_carried:
            counts[0] = False  # The file before has had it.
        counter = self._state.visits.setdefault(zone, VisitCounter(zone.dwell_s))
        for part in counter.follow(path.ages_s, counts, is_near & is_due):
            start_s = part.began_s + self._born_s
            middle = part.samples[len(part.samples) // 2]
            yield self._hit(zone, part.number, hours[middle], _stay_in(zone)) | {
                "start_s": round(start_s if part.is_first else max(0.0, start_s), 4),
                "end_s": _offset_s(path.times_s[part.samples[-1]]),
                "peak_s": _offset_s(path.times_s[middle]),
                "box": tuple(path.boxes[middle]),
            }

    def crossings(self, zone: Zone, line: Line) -> list[Crossing]:
        """Its crossings of a zone's line, outside the ignored zones."""
        found = self._state.crossings.setdefault(zone, CrossingCounter(line)).follow(self._path)
        feet = np.reshape([crossing.foot for crossing in found], (-1, 2))
        return list(compress(found, ~stands_ignored(self._video.place.zones, feet)))

    def crossing_rows(self, zone: Zone, found: Sequence[Crossing]) -> Iterator[_Row]:
        """The rows of `crossings`. An unnamed object is counted as `unknown`, on any line."""
        path, place = self._path, self._video.place
        for crossing in found:
            time_s = crossing.age_s + self._born_s
            yield {
                "track_id": path.track_id,
                "camera": place.camera,
                "zone": zone.name,
                "label": path.label,
                "direction": crossing.direction,
                "time_s": _offset_s(time_s),
                "crossed_at": place.instant_at(time_s),
            }

    def crossing_hits(
        self, zone: Zone, found: Sequence[Crossing], hours: np.ndarray
    ) -> Iterator[_Row]:
        """A row of `visits` for each crossing in the hours of the line's alert."""
        times_s = [_offset_s(crossing.age_s + self._born_s) for crossing in found]
        for crossing, time_s, due in zip(found, times_s, _at(hours, times_s), strict=True):
            if due:
                did = f'crossed the line "{zone.name}", going {crossing.direction}'
                when = dict.fromkeys(["start_s", "end_s", "peak_s"], time_s)
                yield (
                    self._hit(zone, crossing.number, due, did) | when | {"box": tuple(crossing.box)}
                )

    def _hit(self, zone: Zone, number: int, hours: Hours, did: str) -> _Row:
        """The columns of a row of `visits` that say who did what."""
        label = self._path.label
        who = "something that could not be named" if label == UNKNOWN else label
        what = f"{who} {did}" if zone.needs_objects else f'{ACTIVITY} "{zone.name}"'
        return {
            "zone": zone.name,
            "subject": visit_subject(self._path.track_id, number),
            "objects": [label],
            "score": UNNAMED_SCORE if _is_unnamed(label, zone) else ALERT_SCORE,
            "label": UNUSUAL,
            "reason": f"{what} (alert: {hours.text})",
        }


def _is_wanted(label: str, zone: Zone) -> bool:
    return not zone.objects or label in (*zone.objects, UNKNOWN)


def _is_unnamed(label: str, zone: Zone) -> bool:
    """Whether an object may or may not be one of those that a zone names."""
    return bool(zone.objects) and label not in zone.objects


def _stay_in(zone: Zone) -> str:
    where = f'in the zone "{zone.name}"'
    return f"{where} for at least {zone.dwell_s:g} s" if zone.dwell_s else where


def _hours_by_second(zone: Zone, video: StoredVideo) -> np.ndarray:
    """The zone's `Hours` that hold in each second of a video, or None where none do."""
    local_s = video.local_s(1.0)
    if local_s is None:
        return np.array([hours_in_force(zone, None)], object)
    minutes, which = np.unique(local_s // 60, return_inverse=True)
    return np.array([hours_in_force(zone, 60 * minute) for minute in minutes], object)[which]


def _at(by_second: np.ndarray, times_s: ArrayLike) -> np.ndarray:
    return by_second[np.clip(times_s, 0, len(by_second) - 1).astype(int)]


def _offset_s(time_s: float) -> float:
    """A time as it is stored. One that lies just before the video is put at its start."""
    return round(max(0.0, float(time_s)), 4)
