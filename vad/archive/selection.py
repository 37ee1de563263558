"""The cameras and the range of time that a user asks about."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from vad.archive.camera_names import matching_cameras
from vad.archive.cameras_file import CamerasFile
from vad.archive.layouts import read_folders
from vad.archive.placement import Place
from vad.archive.time_zones import first_instant
from vad.archive.typed_times import parse_bound
from vad.errors import InputError

Bound = str | datetime | date | None

# How far past midnight the last file in a day's folder may run.
OVERRUN = timedelta(hours=6)


@dataclass(frozen=True)
class Selection:
    """The parsed `--camera`, `--since` and `--until`. What is not given is not limited."""

    zone: ZoneInfo
    cameras: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def parse(
        cls, zone: ZoneInfo, cameras: str | Sequence[str], since: Bound, until: Bound
    ) -> "Selection":
        now = datetime.now(UTC)

        def read(option: str, bound: Bound, after: datetime | None) -> datetime | None:
            text = bound.isoformat() if isinstance(bound, date) else bound
            try:
                return (
                    None if text is None else parse_bound(text, zone, now, option == "until", after)
                )
            except ValueError as error:
                raise InputError(f"--{option}: {error}") from error

        start = read("since", since, None)
        end = read("until", until, start)
        if start and end and start >= end:
            raise InputError(f"--since {since} is not before --until {until}")
        return cls(zone, [cameras] if isinstance(cameras, str) else list(cameras), start, end)

    @property
    def has_times(self) -> bool:
        return bool(self.since or self.until)

    @property
    def unix_range(self) -> tuple[float, float]:
        since, until = self.since, self.until
        return since.timestamp() if since else -math.inf, until.timestamp() if until else math.inf

    def describe_times(self) -> str | None:
        bounds = (("from", self.since), ("until", self.until))
        shown = [(word, bound.astimezone(self.zone)) for word, bound in bounds if bound]
        return " ".join(f"{word} {at.isoformat(' ', 'seconds')}" for word, at in shown) or None

    def camera_names(self, places: Collection[Place]) -> set[str]:
        """Return the names of the selected cameras, among those of `places`.

        An unknown name raises InputError, because an empty answer would look like a quiet night.
        """
        names = {place.found_as: place.camera for place in places}
        names |= {place.camera: place.camera for place in places}
        try:
            asked = [found for name in self.cameras for found in matching_cameras(name, names)]
        except ValueError as error:
            raise InputError(f"--camera: {error}") from error
        return {names[name] for name in (asked if self.cameras else names)}

    def overlaps(self, start: float, end: float) -> bool:
        """Whether the range overlaps the span between two Unix times."""
        return (not self.since or end > self.since.timestamp()) and (
            not self.until or start < self.until.timestamp()
        )

    def may_hold(self, place: Place, duration_s: float) -> bool | None:
        """Return whether a video may overlap the range, or None if its time is unknown."""
        if not self.has_times:
            return True
        if place.anchors:
            times = [unix for _, unix in place.anchors] + [place.time_at(duration_s)]
            return self.overlaps(min(times), max(times) + place.may_be_later_s)
        if place.day:
            start, end = (_midnight(place.day + timedelta(n), self.zone) for n in (0, 1))
            return self.overlaps(start, end + duration_s)
        return None

    def may_be_in_folder(self, folder: str, cameras: CamerasFile) -> bool:
        """Whether a folder may hold footage in the range.

        It is false only for a date folder that is out of range in every possible time zone.
        """
        if not self.has_times or cameras.patterns:  # A pattern may read the folders otherwise.
            return True
        if not (days := read_folders(folder.split("/")).days):
            return True
        entries = cameras.cameras.values()
        zones = {self.zone, ZoneInfo("UTC"), *filter(None, (e.timezone for e in entries))}
        shifts = [0.0, *(e.clock_correction.total_seconds() for e in entries if e.clock_correction)]
        start = min(_midnight(days[0], zone) for zone in zones) + min(shifts)
        end = max(_midnight(days[1], zone) for zone in zones) + max(shifts)
        return self.overlaps(start, end + OVERRUN.total_seconds())


def _midnight(day: date, zone: ZoneInfo) -> float:
    return first_instant(datetime.combine(day, time()), zone).timestamp()
