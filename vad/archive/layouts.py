"""Reads a camera and a start time out of a path, by rules that hold across recorders.

Dates, hours, counters and the recorder's own words are taken out; what is left is the camera.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta

from vad.archive import names
from vad.archive.stamps import (
    DAY_FIRST,
    MONTH_FIRST,
    MONTH_NAME,
    YEAR,
    Stamp,
    find_clock,
    find_stamp,
    month_number,
)

# What one path leaves open, and others of the same shape can settle.
NUMBERED_CAMERAS, INITIALS = "cameras are numbered folders", "cameras are initials"
COUNTERS, COUNTERS_FIRST = "a counter ends the name", "a counter comes before the date"
MONTH = rf"(?P<month>0?[1-9]|1[0-2]|{MONTH_NAME})"
MINUTES = re.compile(r"([0-5]\d)(?:[-_.m]([0-5]\d)s?)?", re.I)
LAST_NUMBER = re.compile(r"(?<!\d)(\d{4}|\d{6})$")
UNCLEAR_DATE = "its date could be day first or month first; give a pattern in the cameras file"


@dataclass(frozen=True)
class PathFacts:
    camera: str  # Empty if the path names none.
    start: datetime | None = None  # Naive if it is local time.
    day: date | None = None
    is_sub_stream: bool = False
    is_summer_time: bool = False
    doubt: str | None = None
    evidence: frozenset[str] = frozenset()
    brand: str = ""  # What was dropped from the file's name as its maker's mark.


@dataclass
class Folders:
    names: list[str] = field(default_factory=list)
    year: int | None = None
    month: int | None = None
    day: date | None = None
    hour: int | None = None
    is_ambiguous: bool = False
    order: str | None = None
    is_calendar: bool = True  # The date is a folder's whole name, with the year first.
    names_before_date: int | None = None
    names_before_hour: int | None = None

    @property
    def days(self) -> tuple[date, date] | None:
        """The first day that these folders can hold, and the day after the last."""
        if self.day and self.is_calendar:
            return self.day, self.day + timedelta(1)
        if self.year and self.month and not self.day:
            first = date(self.year, self.month, 1)
            return first, (first + timedelta(31)).replace(day=1)
        return None


def read_paths(paths: Iterable[str]) -> dict[str, PathFacts]:
    """Read paths together, so that those of one shape are all read the same way."""
    shapes = defaultdict(list)
    for path in paths:
        shapes[re.sub(r"\d+", "#", path)].append(path)
    facts: dict[str, PathFacts] = {}
    hints_of: dict[str, frozenset[str]] = {}
    for alike in shapes.values():
        alone = {path: read_path(path) for path in alike}
        hints = frozenset().union(*(fact.evidence for fact in alone.values()))
        hints |= {COUNTERS} if _are_counted(alike) else set()
        hints |= {COUNTERS_FIRST} if _are_one_file_each(list(alone.values())) else set()
        facts |= {path: read_path(path, hints) for path in alike} if hints else alone
        hints_of |= dict.fromkeys(alike, hints)
    # A folder that seems to hold several makes of camera holds cameras such as NE and SW.
    brands = Counter(
        camera for camera, _ in {(f.camera, f.brand) for f in facts.values() if f.brand}
    )
    for path, fact in facts.items():
        if fact.brand and brands[fact.camera] > 1:
            facts[path] = read_path(path, hints_of[path] | {INITIALS})
    return facts


def read_path(path: str, hints: frozenset[str] = frozenset()) -> PathFacts:
    *parts, file = path.split("/")
    stem = re.sub(r"\.(?:[a-z][a-z\d]*|\d[a-z]+|26[45])$", "", file, flags=re.I)
    if COUNTERS in hints:
        stem = LAST_NUMBER.sub("", stem)
    folders = read_folders(parts, hints, stem)
    stamp = _stamp_of(stem, folders, _order(hints))
    day = stamp.day or (None if stamp.is_ambiguous else folders.day)
    start = stamp.instant or (datetime.combine(day, stamp.clock) if day and stamp.clock else None)

    evidence = {order for order in (stamp.order, folders.order) if order}
    is_hour = not stamp.clock or stamp.clock.hour == folders.hour or stamp.instant
    if folders.names_before_hour is not None and not is_hour and NUMBERED_CAMERAS not in hints:
        return read_path(path, hints | {NUMBERED_CAMERAS})
    year = str(day.year) if day else None
    in_folders = [name for name in folders.names if name != year]
    in_file, brand = _name_in_file(stem, stamp, COUNTERS_FIRST in hints), ""
    if names.repeats(in_file, in_folders):
        in_file = ""
    elif folders.names_before_date and names.is_brand(in_file) and INITIALS not in hints:
        in_file, brand = "", in_file
    return PathFacts(
        camera="/".join(filter(None, [*in_folders, in_file])),
        start=start,
        day=day if stamp.day or folders.is_calendar else None,
        is_sub_stream=any(names.SUB_STREAM.fullmatch(part) for part in parts)
        or bool(names.SUB_STREAM.search(stem)),
        is_summer_time=bool(re.search(r"(?<![a-z])DST\d", stem, re.I)),
        doubt=UNCLEAR_DATE if not start and (stamp.is_ambiguous or folders.is_ambiguous) else None,
        evidence=frozenset(evidence) | (hints & {NUMBERED_CAMERAS}),
        brand=brand,
    )


def read_folders(parts: list[str], hints: frozenset[str] = frozenset(), stem: str = "") -> Folders:
    found = Folders()
    for part in parts:
        if names.is_filler(part) or _takes_calendar_step(found, part):
            continue
        if stamp := find_stamp(part, _order(hints)):
            _take_dated_folder(found, stamp)
        elif (found.day or found.is_ambiguous) and part.isdecimal():
            _take_number_under_a_date(found, part, stem, NUMBERED_CAMERAS in hints)
        else:
            found.names.append(part)
    return found


def _takes_calendar_step(found: Folders, part: str) -> bool:
    """Follow folders such as 2025/03/14, 2025-03/14 and 2025/0314."""
    if found.day:
        return False
    if re.fullmatch(YEAR, part):
        found.year, found.month = int(part), None
        return False  # It stays a name, as for a camera 2001, unless a month follows.
    patterns = [rf"{YEAR}[-_. ]?(?P<month>0[1-9]|1[0-2]|{MONTH_NAME})"]
    if found.year and not found.month:
        patterns += [MONTH, r"(?P<month>0[1-9]|1[0-2])[-_.]?(?P<day>[0-3]\d)"]
    elif found.month:
        patterns += [r"(?P<day>[0-3]?\d)"]
    match = next(filter(None, (re.fullmatch(p, part, re.I) for p in patterns)), None)
    if not match:
        return False
    steps = match.groupdict()
    year = int(steps.get("year") or found.year or 0)
    month = month_number(steps["month"]) if "month" in steps else found.month or 0
    try:
        found.day = date(year, month, int(steps["day"])) if "day" in steps else None
    except ValueError:
        return False
    found.names = [name for name in found.names if name != str(year)]
    found.year, found.month, found.names_before_date = year, month, len(found.names)
    return True


def _take_dated_folder(found: Folders, stamp: Stamp) -> None:
    if name := names.without_filler(stamp.before) or names.name_after_time(stamp.after):
        found.names += [] if names.repeats(name, found.names) else [name]
    if stamp.instant and not stamp.day:
        return
    hour = re.fullmatch(r"[-_ T]?([01]\d|2[0-3])h?", stamp.after, re.I)
    is_bare = hour or stamp.after.upper() in ("", "AM", "PM")
    found.day, found.is_ambiguous, found.order = stamp.day, stamp.is_ambiguous, stamp.order
    found.hour = int(hour[1]) if hour else found.hour
    # A date beside other words, or with a time, is as likely to be when the export was made.
    found.is_calendar = bool(is_bare and not (stamp.before or stamp.clock or stamp.order))
    found.names_before_date = len(found.names)


def _take_number_under_a_date(found: Folders, part: str, stem: str, is_camera: bool) -> None:
    is_segment = re.fullmatch(r"\d\d\.\d\d", stem)
    if len(part) <= 2 and int(part) < 24 and found.hour is None and not is_camera:
        found.hour, found.names_before_hour = int(part), len(found.names)
    elif is_camera and found.names_before_date != len(found.names) and len(part) <= 2:
        found.hour = int(part) if int(part) < 24 else None
    elif len(part) == 2 and found.names_before_hour == len(found.names) and not is_segment:
        pass  # The minute, under the hour.
    elif not re.match(rf"{part}-video", stem) and (len(part) <= 3 or part not in stem):
        found.names.append(part)  # Otherwise a counter, with a folder for each recording.


def _stamp_of(stem: str, folders: Folders, order: str | None) -> Stamp:
    is_dated = folders.day or folders.is_ambiguous
    stamp = find_stamp(stem, order)
    # Under a date folder, 120101_120501 is two times of day unless it opens with that date.
    if stamp and is_dated and stamp.day != folders.day:
        stamp = find_stamp(stem, order, short_years=False)
    if stamp or not is_dated:
        return stamp or Stamp("", "")
    if folders.hour is not None and (minutes := MINUTES.fullmatch(stem)):
        # Frigate, which puts the camera under the hour, keeps its calendar in UTC.
        is_frigate = folders.names_before_hour == len(folders.names) - 1 and minutes[2]
        clock = time(folders.hour, int(minutes[1]), int(minutes[2] or 0))
        return Stamp("", "", clock=clock.replace(tzinfo=UTC if is_frigate else None))
    return find_clock(stem) or Stamp("", "")


def _name_in_file(stem: str, stamp: Stamp, has_counter: bool) -> str:
    if not (stamp.day or stamp.clock or stamp.instant or stamp.is_ambiguous):
        return names.channel_in(stem)  # Anything else in an undated name tells files apart.
    if len(stamp.before) == 1 and stamp.before.isalpha():
        name = ""  # The kind of recording, as in A231130.
    else:
        name = names.without_filler(names.without_counter(stamp.before, has_counter))
    if not names.channel_in(name) and (channel := names.channel_in(stamp.after)):
        name = f"{name}_{channel}".lstrip("_")
    return name or names.name_after_time(stamp.after)


def _order(hints: frozenset[str]) -> str | None:
    orders = hints & {DAY_FIRST, MONTH_FIRST}
    return next(iter(orders)) if len(orders) == 1 else None


def _are_counted(paths: list[str]) -> bool:
    """Whether names that end in 0001, 0002 count files, and are not times just after midnight."""
    series = defaultdict(set)
    for path in paths:
        stem = path.rpartition(".")[0]
        if number := LAST_NUMBER.search(stem):
            series[stem[: number.start()]].add(int(number[1]))
    return any({1, 2} <= seen and (60 in seen or 100 not in seen) for seen in series.values())


def _are_one_file_each(facts: list[PathFacts]) -> bool:
    """Whether each file seems a camera of its own, and none was recording at another's start."""
    return 3 <= len(facts) == len({f.camera for f in facts}) == len({f.start for f in facts})


def top_of_layout(folder: str) -> str:
    """Climb out of date folders, whose names and whose camera are part of each file's path."""
    parts = folder.split("/")
    floor = 3 if "://" in folder else 2
    for first in range(max(floor, len(parts) - 5), len(parts)):
        found = read_folders(parts[first:])
        below = [name for name in found.names if not name.isdecimal()]
        opens_on_a_date = found.names_before_date == 0 and not names.is_filler(parts[first])
        is_frigate = len(below) == 1 and found.names_before_hour == 0
        if opens_on_a_date and (found.days or found.order) and (not below or is_frigate):
            while first > floor and re.fullmatch(r"mp4record|record", parts[first - 1], re.I):
                first -= 1
            return "/".join(parts[:first])
    return folder
