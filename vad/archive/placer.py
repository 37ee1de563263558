"""Works out each video's camera and wall-clock time from its path and metadata."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from vad.archive.camera_names import normalise_name
from vad.archive.camera_settings import FIRST_FILE, CameraSettings
from vad.archive.cameras_file import CamerasFile
from vad.archive.layouts import ParsedPath
from vad.archive.listing import natural_order
from vad.archive.placement import IN_REPEATED_HOUR, STREAM_SLACK_S, Place, VideoMetadata
from vad.archive.repeated_hour import AmbiguousStart, resolve
from vad.archive.siblings import read_paths
from vad.archive.time_zones import first_instant, local_time, possible_instants

IN_SKIPPED_HOUR = "its time does not exist in {}; the recorder may keep winter time or another zone"
VIEW_CHANGED = "it does not show the view that the file before it ends on; give its own start"
OVERLAPS = "it overlaps another file of its camera; if they are two cameras, give a pattern"
LONGEST_PAUSE_S = 31 * 86_400
RECORDER_TIME_SOURCES = ("path", "stream", "live")


@dataclass
class _File:
    """One video while its place is being worked out."""

    metadata: VideoMetadata
    parsed: ParsedPath
    stated: datetime | None = None  # The start that its path or metadata states; naive if local.
    source: str | None = None  # Where that came from, as in `videos.time_source`.
    start: datetime | None = None  # In UTC, by the recorder's own clock.
    time_warning: str | None = None

    @property
    def found_as(self) -> str:
        return self.parsed.camera or self.metadata.source


class Placer:
    """Places videos. It keeps the parsed paths, so that placing them again is quick."""

    def __init__(
        self, cameras: CamerasFile, zone: ZoneInfo, same_view: Callable[[str, str], bool]
    ) -> None:
        self._cameras, self._zone, self._same_view = cameras, zone, same_view
        self._parsed: dict[str, ParsedPath] = {}
        self._unused_patterns: list[str] = []
        self.warnings: list[str] = []  # Warnings about the cameras file's unused entries.

    def place(self, videos: Sequence[VideoMetadata]) -> list[Place]:
        """Return each video's place. Give all of a camera's videos: each bears on the others."""
        paths = [metadata.path for metadata in videos if not metadata.live]
        if any(path not in self._parsed for path in paths):
            self._read_paths(paths)
        files = [
            _File(c, ParsedPath(c.live.camera, c.live.start) if c.live else self._parsed[c.path])
            for c in videos
        ]
        self._split_off_false_sub_streams(files)
        by_camera = defaultdict(list)
        for file in files:
            by_camera[file.found_as].append(file)
        former = {f.metadata.former_camera: name for name, its in by_camera.items() for f in its}
        settings, self.warnings = self._cameras.settings_for(by_camera, former)
        self.warnings += self._unused_patterns
        places: dict[int, Place] = {}
        for found_as, its_files in by_camera.items():
            self._set_starts(its_files, settings[found_as])
            places |= {id(f): self._place(f, found_as, settings[found_as]) for f in its_files}
        return [places[id(file)] for file in files]

    def _read_paths(self, paths: list[str]) -> None:
        """Parse the paths with the user's patterns, and otherwise with the general rules."""
        self._parsed = read_paths(paths)
        unused = {pattern.text for pattern in self._cameras.patterns}
        for path, by_rules in self._parsed.items():
            for pattern in self._cameras.patterns:
                if parsed := pattern.read(path, by_rules):
                    self._parsed[path] = parsed
                    unused.discard(pattern.text)
                    break
        self._unused_patterns = [
            f"the pattern {text!r} fits no file; one path is {paths[0]}" for text in sorted(unused)
        ]

    def _split_off_false_sub_streams(self, files: list[_File]) -> None:
        """Make a camera of each supposed sub-stream that mostly shows another view."""
        streams = defaultdict(list)
        for file in files:
            streams[file.found_as, file.parsed.sub_stream_word].append(file)
        for (camera, word), subs in streams.items():
            if not word:
                continue
            pairs = _recorded_together(subs, streams.get((camera, ""), []))
            if 2 * sum(self._same_view(*views) for views in pairs) < len(pairs):
                for file in subs:
                    file.parsed = replace(file.parsed, camera=camera + word, sub_stream_word="")

    def _set_starts(self, files: list[_File], settings: CameraSettings) -> None:
        """Set the start, its source and any warning on each of one camera's files."""
        zone = settings.timezone or self._zone
        files.sort(key=lambda file: natural_order(file.metadata.path))
        for file in files:
            file.stated, file.source = _stated_start(file)
            file.time_warning = file.parsed.date_warning if file.source in (None, "path") else None
        _read_local_times(files, zone)
        _drop_export_times(files)
        if settings.start or any(file.metadata.kept_start for file in files):
            self._apply_manual_starts(files, settings.start or {}, zone)
        for file in _overlapping(files):
            file.time_warning = file.time_warning or OVERLAPS

    def _apply_manual_starts(
        self, files: list[_File], starts: dict[str, datetime], zone: ZoneInfo
    ) -> None:
        """Apply the starts from the cameras file.

        A start that is given for a file always holds. Later files that have no time from their
        recorder follow on from it, for as long as the view stays the same.
        """
        given, last = self._given_starts(files, starts, zone), None
        for file in sorted(files, key=lambda file: file.metadata.generation):
            start = given.get(id(file))
            if not start and file.source in RECORDER_TIME_SOURCES:
                continue
            if last and last.metadata.generation != file.metadata.generation:
                last = None
            if start:
                file.start, file.source, file.time_warning = start, "manual", None
            elif last and last.source == "manual" and last.start and last.metadata.duration_s:
                views = (last.metadata.last_view, file.metadata.first_view)
                if views[0] and views[1] and not self._same_view(views[0], views[1]):
                    file.time_warning = None if file.start else VIEW_CHANGED
                else:
                    file.start = last.start + timedelta(seconds=last.metadata.duration_s)
                    file.source, file.time_warning = "manual", None
            last = file

    def _given_starts(
        self, files: list[_File], starts: dict[str, datetime], zone: ZoneInfo
    ) -> dict[int, datetime]:
        """Return the start that the cameras file gives to each file, by the file's `id`.

        A start that dated a file which was later overwritten stays with the old footage.
        """
        given = {
            id(file): datetime.fromtimestamp(file.metadata.kept_start, UTC)
            for file in files
            if file.metadata.kept_start
        }
        used = {given.get(id(file)) for file in files if file.metadata.is_replaced}
        stated = {key: first_instant(start, zone) for key, start in starts.items()}
        unused, is_first = {key: at for key, at in stated.items() if at not in used}, True
        for file in (file for file in files if not file.metadata.is_replaced):
            path = f"/{normalise_name(file.metadata.path)}"
            key = next((key for key in unused if key and path.endswith(f"/{key}")), None)
            if key is None and file.source in RECORDER_TIME_SOURCES:
                continue
            if key or (is_first and FIRST_FILE in unused):
                given[id(file)] = unused.pop(key or FIRST_FILE)
            is_first = False
        for key in unused:
            cause = f"has no file {key}" if key else "has times of its own, so start is not used"
            self.warnings.append(f"{files[0].found_as} {cause}")
        return given

    def _place(self, file: _File, found_as: str, settings: CameraSettings) -> Place:
        place = Place(
            settings.name or found_as,
            found_as,
            day=file.parsed.day,
            is_sub_stream=file.parsed.is_sub_stream,
            time_warning=file.time_warning,
            timezone=(settings.timezone or self._zone).key,
            zones=settings.zones or (),
        )
        if not file.start:
            return place
        correction = None if file.source == "manual" else settings.clock_correction
        shift_s = correction.total_seconds() if correction else 0.0
        anchors = _anchors(file.start, file.metadata, settings.timezone or self._zone)
        anchors = [(at, round(unix + shift_s, 6)) for at, unix in anchors]
        day = datetime.fromtimestamp(anchors[0][1], self._zone).date()
        return replace(place, anchors=anchors, time_source=file.source, day=day)


def _stated_start(file: _File) -> tuple[datetime | None, str | None]:
    """Return the start that the path or metadata states, and which of them states it."""
    metadata, parsed = file.metadata, file.parsed
    if parsed.start:
        return parsed.start, "live" if metadata.live else "path"
    if metadata.stream_clock:
        return metadata.stream_clock, "stream"
    # A creation tag that disagrees with the path's date is the time of an export.
    if metadata.created and (
        not parsed.day or abs((metadata.created.date() - parsed.day).days) <= 1
    ):
        return metadata.created, "container"
    return None, None


def _recorded_together(subs: list[_File], mains: list[_File]) -> list[tuple[str, str]]:
    """Return the first views of each sub-stream file and of the main file that ran then."""

    def openings(files: list[_File]) -> list[tuple[datetime, float, str]]:
        return sorted(
            (start.replace(tzinfo=None), file.metadata.duration_s or 0.0, file.metadata.first_view)
            for file in files
            if file.metadata.first_view and (start := _stated_start(file)[0])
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
    """Convert the stated starts to UTC, with a warning where a change of clocks hinders it."""
    repeated = defaultdict(list)
    for file in files:
        if not file.stated:
            continue
        file.start = first_instant(file.stated, zone)
        choices = [file.start] if file.stated.tzinfo else possible_instants(file.stated, zone)
        if not choices:
            file.time_warning = IN_SKIPPED_HOUR.format(zone.key)
        elif len(choices) == 2:
            repeated[file.stated.year, file.parsed.is_sub_stream].append((file, choices))
    for group in repeated.values():
        passes = resolve([_ambiguous_start(file, choices) for file, choices in group])
        for (file, choices), which in zip(group, passes, strict=True):
            file.start = choices[which or 0]
            file.time_warning = IN_REPEATED_HOUR if which is None else None


def _drop_export_times(files: list[_File]) -> None:
    """Discard creation tags that make files overlap.

    One stream cannot record two files at once, so such tags date a batch conversion.
    """
    for file in _overlapping([file for file in files if file.source == "container"]):
        file.start = file.source = None


def _overlapping(files: list[_File]) -> list[_File]:
    """Return the pairs of files of one stream where one starts in the other's first half."""
    dated = sorted(
        ((f.parsed.is_sub_stream, f.metadata.generation), f.start, n)
        for n, f in enumerate(files)
        if f.start
    )
    found = []
    for (stream, start, one), (next_stream, next_start, other) in pairwise(dated):
        half_s = (files[one].metadata.duration_s or 0) / 2
        if stream == next_stream and (next_start - start).total_seconds() < half_s:
            found += [files[one], files[other]]
    return found


def _ambiguous_start(file: _File, choices: list[datetime]) -> AmbiguousStart:
    metadata = file.metadata
    created = metadata.created if metadata.created and metadata.created.tzinfo else None
    return AmbiguousStart(
        metadata.path,
        choices,
        metadata.duration_s,
        created,
        metadata.modified,
        file.parsed.is_summer_time,
    )


def _anchors(start: datetime, metadata: VideoMetadata, zone: ZoneInfo) -> list[tuple[float, float]]:
    """Return (offset in the file, Unix time) for the start and for the end of each pause."""
    anchors = [(0.0, start.timestamp())]
    jumped_s = 0.0
    for at_s, by_s in metadata.jumps:
        unbroken = anchors[-1][1] + at_s - anchors[-1][0]
        jumped_s += by_s
        if metadata.stream_clock:
            # This clock is local time, so it also jumps when clocks change, with no pause at all.
            local = local_time(start, zone) + timedelta(seconds=at_s + jumped_s)
            choices = [
                c.timestamp()
                for c in possible_instants(local, zone) or [first_instant(local, zone)]
            ]
            resumed = next((choice for choice in choices if choice >= unbroken - 2), choices[-1])
        else:
            # Any other clock is a counter. If it jumps backwards, it was only restarted.
            resumed = unbroken + max(0.0, by_s)
        if 2 < abs(resumed - unbroken) < LONGEST_PAUSE_S:
            anchors.append((round(at_s, 6), resumed))
    return anchors
