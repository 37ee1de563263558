"""Settles each file's camera and wall-clock time from all that is known about it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from vad.archive.camera_names import normalise_name
from vad.archive.camera_settings import FIRST_FILE, CameraSettings
from vad.archive.cameras_file import CamerasFile
from vad.archive.layouts import PathFacts
from vad.archive.listing import natural_order
from vad.archive.repeated_hour import Ambiguous, resolve
from vad.archive.siblings import read_paths
from vad.archive.time_zones import first_instant, instants, reading
from vad.archive.zones import Zone
from vad.options import digest

REPEATED = "it starts in the hour that repeats when clocks go back, and may be an hour later"
SKIPPED = "its time does not exist in {}; the recorder may keep winter time or another zone"
UNCHAINED = "it does not show the view that the file before it ends on; give its own start"
OVERLAPS = "it overlaps another file of its camera; if they are two cameras, give a pattern"
LONGEST_PAUSE_S = 31 * 86_400
RECORDERS_TIMES = ("path", "stream", "live")
STREAM_SLACK_S = 3.0  # Two streams start on different keyframes.


@dataclass(frozen=True)
class Live:
    """What was known as a stream was recorded, and need not be read from a path."""

    camera: str
    start: datetime


@dataclass(frozen=True)
class Clues:
    path: str
    source: str  # The camera's name if the path gives none.
    former_camera: str | None = None  # What it was called before its path grew longer.
    modified: float | None = None
    stream_clock: datetime | None = None  # Naive: the recorder's local time.
    created: datetime | None = None
    duration_s: float | None = None
    jumps: Sequence[tuple[float, float]] = ()  # (at, by), in seconds.
    opens_on: str | None = None  # Signatures of its view.
    closes_on: str | None = None
    live: Live | None = None
    generation: int = 0  # Rises each time that other footage takes its camera's file names.
    is_replaced: bool = False
    kept_start: float | None = None  # What the cameras file gave it before it was replaced.


@dataclass(frozen=True)
class Place:
    camera: str
    found_as: str  # Its name before the cameras file gave it another.
    # (offset in the file, Unix time): one for the start, and one after each pause.
    anchors: list[tuple[float, float]] = field(default_factory=list)
    time_source: str | None = None
    day: date | None = None  # In the store's zone. It may be known when the time is not.
    is_sub_stream: bool = False
    doubt: str | None = None
    timezone: str = "UTC"  # Of the camera's own clock.
    zones: tuple[Zone, ...] = ()

    @property
    def zones_key(self) -> str | None:
        """Changes whenever the zones would give other scores."""
        return digest(repr(self.zones), self.timezone, length=8) if self.zones else None

    @property
    def start(self) -> float | None:
        return self.anchors[0][1] if self.anchors else None

    @property
    def may_be_later_s(self) -> float:
        return 3600.0 if self.doubt == REPEATED else 0.0

    def time_at(self, offset_s: float) -> float:
        at, unix = max(anchor for anchor in self.anchors if anchor[0] <= max(0, offset_s))
        return unix + offset_s - at

    def times_at(self, offsets_s: np.ndarray) -> np.ndarray:
        at, unix = np.array(self.anchors).T
        latest = np.searchsorted(at, offsets_s, side="right") - 1
        return unix[latest] + offsets_s - at[latest]


@dataclass
class _File:
    clues: Clues
    facts: PathFacts
    stated: datetime | None = None  # Naive if local.
    source: str | None = None
    start: datetime | None = None  # In UTC, by the recorder's own clock.
    doubt: str | None = None

    @property
    def found_as(self) -> str:
        return self.facts.camera or self.clues.source


class Placer:
    def __init__(
        self, cameras: CamerasFile, zone: ZoneInfo, same_view: Callable[[str, str], bool]
    ) -> None:
        self._cameras, self._zone, self._same_view = cameras, zone, same_view
        self._facts: dict[str, PathFacts] = {}
        self._unused_patterns: list[str] = []
        self.complaints: list[str] = []  # About entries of the cameras file that fit nothing.

    def place(self, all_clues: Sequence[Clues]) -> list[Place]:
        paths = [clues.path for clues in all_clues if not clues.live]
        if any(path not in self._facts for path in paths):
            self._read_paths(paths)
        files = [
            _File(c, PathFacts(c.live.camera, c.live.start) if c.live else self._facts[c.path])
            for c in all_clues
        ]
        self._part_false_sub_streams(files)
        by_camera = defaultdict(list)
        for file in files:
            by_camera[file.found_as].append(file)
        former = {f.clues.former_camera: name for name, its in by_camera.items() for f in its}
        settings, self.complaints = self._cameras.settings_for(by_camera, former)
        self.complaints += self._unused_patterns
        places: dict[int, Place] = {}
        for found_as, its_files in by_camera.items():
            self._settle(its_files, settings[found_as])
            places |= {id(f): self._place(f, found_as, settings[found_as]) for f in its_files}
        return [places[id(file)] for file in files]

    def _read_paths(self, paths: list[str]) -> None:
        self._facts = read_paths(paths)
        unused = {pattern.text for pattern in self._cameras.patterns}
        for path, by_rules in self._facts.items():
            for pattern in self._cameras.patterns:
                if facts := pattern.read(path, by_rules):
                    self._facts[path] = facts
                    unused.discard(pattern.text)
                    break
        self._unused_patterns = [
            f"the pattern {text!r} fits no file; one path is {paths[0]}" for text in sorted(unused)
        ]

    def _part_false_sub_streams(self, files: list[_File]) -> None:
        """Make a camera of each supposed sub-stream that mostly shows another view."""
        streams = defaultdict(list)
        for file in files:
            streams[file.found_as, file.facts.sub_stream_word].append(file)
        for (camera, word), subs in streams.items():
            if not word:
                continue
            pairs = _recorded_together(subs, streams.get((camera, ""), []))
            if 2 * sum(self._same_view(*views) for views in pairs) < len(pairs):
                for file in subs:
                    file.facts = replace(file.facts, camera=camera + word, sub_stream_word="")

    def _settle(self, files: list[_File], settings: CameraSettings) -> None:
        zone = settings.timezone or self._zone
        files.sort(key=lambda file: natural_order(file.clues.path))
        for file in files:
            file.stated, file.source = _stated_start(file)
            file.doubt = file.facts.doubt if file.source in (None, "path") else None
        _read_local_times(files, zone)
        _drop_export_times(files)
        if settings.start or any(file.clues.kept_start for file in files):
            self._apply_manual_starts(files, settings.start or {}, zone)
        for file in _overlapping(files):
            file.doubt = file.doubt or OVERLAPS

    def _apply_manual_starts(
        self, files: list[_File], starts: dict[str, datetime], zone: ZoneInfo
    ) -> None:
        """A start given for a file always holds. From it, files with no recorder's time follow."""
        given, last = self._given_starts(files, starts, zone), None
        for file in sorted(files, key=lambda file: file.clues.generation):
            start = given.get(id(file))
            if not start and file.source in RECORDERS_TIMES:
                continue
            if last and last.clues.generation != file.clues.generation:
                last = None
            if start:
                file.start, file.source, file.doubt = start, "manual", None
            elif last and last.source == "manual" and last.start and last.clues.duration_s:
                views = (last.clues.closes_on, file.clues.opens_on)
                if views[0] and views[1] and not self._same_view(views[0], views[1]):
                    file.doubt = None if file.start else UNCHAINED
                else:
                    file.start = last.start + timedelta(seconds=last.clues.duration_s)
                    file.source, file.doubt = "manual", None
            last = file

    def _given_starts(
        self, files: list[_File], starts: dict[str, datetime], zone: ZoneInfo
    ) -> dict[int, datetime]:
        """The starts by the files' ids. One that dated a replaced file stays with that footage."""
        given = {
            id(file): datetime.fromtimestamp(file.clues.kept_start, UTC)
            for file in files
            if file.clues.kept_start
        }
        spent = {given.get(id(file)) for file in files if file.clues.is_replaced}
        stated = {key: first_instant(start, zone) for key, start in starts.items()}
        unused, is_first = {key: at for key, at in stated.items() if at not in spent}, True
        for file in (file for file in files if not file.clues.is_replaced):
            path = f"/{normalise_name(file.clues.path)}"
            key = next((key for key in unused if key and path.endswith(f"/{key}")), None)
            if key is None and file.source in RECORDERS_TIMES:
                continue
            if key or (is_first and FIRST_FILE in unused):
                given[id(file)] = unused.pop(key or FIRST_FILE)
            is_first = False
        for key in unused:
            cause = f"has no file {key}" if key else "has times of its own, so start is not used"
            self.complaints.append(f"{files[0].found_as} {cause}")
        return given

    def _place(self, file: _File, found_as: str, settings: CameraSettings) -> Place:
        place = Place(
            settings.name or found_as,
            found_as,
            day=file.facts.day,
            is_sub_stream=file.facts.is_sub_stream,
            doubt=file.doubt,
            timezone=(settings.timezone or self._zone).key,
            zones=settings.zones or (),
        )
        if not file.start:
            return place
        correction = None if file.source == "manual" else settings.clock_correction
        shift_s = correction.total_seconds() if correction else 0.0
        anchors = _anchors(file.start, file.clues, settings.timezone or self._zone)
        anchors = [(at, round(unix + shift_s, 6)) for at, unix in anchors]
        day = datetime.fromtimestamp(anchors[0][1], self._zone).date()
        return replace(place, anchors=anchors, time_source=file.source, day=day)


def _stated_start(file: _File) -> tuple[datetime | None, str | None]:
    clues, facts = file.clues, file.facts
    if facts.start:
        return facts.start, "live" if clues.live else "path"
    if clues.stream_clock:
        return clues.stream_clock, "stream"
    # A container that disagrees with the path's date tells when the file was exported.
    if clues.created and (not facts.day or abs((clues.created.date() - facts.day).days) <= 1):
        return clues.created, "container"
    return None, None


def _recorded_together(subs: list[_File], mains: list[_File]) -> list[tuple[str, str]]:
    """The opening views of each sub-stream's file and of the main's that was running then."""

    def openings(files: list[_File]) -> list[tuple[datetime, float, str]]:
        return sorted(
            (start.replace(tzinfo=None), file.clues.duration_s or 0.0, file.clues.opens_on)
            for file in files
            if file.clues.opens_on and (start := _stated_start(file)[0])
        )

    main_openings, pairs = openings(mains), []
    for start, _, view in openings(subs):
        latest = start + timedelta(seconds=STREAM_SLACK_S)
        if count := bisect_right(main_openings, latest, key=lambda opening: opening[0]):
            main_start, duration_s, main_view = main_openings[count - 1]
            if (start - main_start).total_seconds() < duration_s:
                pairs.append((view, main_view))
    return pairs


def _read_local_times(files: list[_File], zone: ZoneInfo) -> None:
    repeated = defaultdict(list)
    for file in files:
        if not file.stated:
            continue
        file.start = first_instant(file.stated, zone)
        choices = [file.start] if file.stated.tzinfo else instants(file.stated, zone)
        if not choices:
            file.doubt = SKIPPED.format(zone.key)
        elif len(choices) == 2:
            repeated[file.stated.year, file.facts.is_sub_stream].append((file, choices))
    for group in repeated.values():
        passes = resolve([_ambiguous(file, choices) for file, choices in group])
        for (file, choices), which in zip(group, passes, strict=True):
            file.start, file.doubt = choices[which or 0], REPEATED if which is None else None


def _drop_export_times(files: list[_File]) -> None:
    """One stream cannot record two files at once: such creation tags date a batch conversion."""
    for file in _overlapping([file for file in files if file.source == "container"]):
        file.start = file.source = None


def _overlapping(files: list[_File]) -> list[_File]:
    dated = sorted(
        ((f.facts.is_sub_stream, f.clues.generation), f.start, n)
        for n, f in enumerate(files)
        if f.start
    )
    found = []
    for (stream, start, one), (next_stream, next_start, other) in pairwise(dated):
        half_s = (files[one].clues.duration_s or 0) / 2
        if stream == next_stream and (next_start - start).total_seconds() < half_s:
            found += [files[one], files[other]]
    return found


def _ambiguous(file: _File, choices: list[datetime]) -> Ambiguous:
    clues = file.clues
    witness = clues.created if clues.created and clues.created.tzinfo else None
    return Ambiguous(
        clues.path, choices, clues.duration_s, witness, clues.modified, file.facts.is_summer_time
    )


def _anchors(start: datetime, clues: Clues, zone: ZoneInfo) -> list[tuple[float, float]]:
    anchors = [(0.0, start.timestamp())]
    leapt_s = 0.0
    for at_s, by_s in clues.jumps:
        unbroken = anchors[-1][1] + at_s - anchors[-1][0]
        leapt_s += by_s
        if clues.stream_clock:
            # This clock is local time, so it also leaps when clocks change, with no pause at all.
            local = reading(start, zone) + timedelta(seconds=at_s + leapt_s)
            choices = [c.timestamp() for c in instants(local, zone) or [first_instant(local, zone)]]
            resumed = next((choice for choice in choices if choice >= unbroken - 2), choices[-1])
        else:
            # Any other is a counter, and one that falls back has only been restarted.
            resumed = unbroken + max(0.0, by_s)
        if 2 < abs(resumed - unbroken) < LONGEST_PAUSE_S:
            anchors.append((round(at_s, 6), resumed))
    return anchors
