"""Parses a camera and a start time out of a path, by rules that hold across recorders.

Dates, hours, counters and the recorder's own words are removed. What is left is the camera.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise

from vad.archive import path_words
from vad.archive.timestamps import (
    MONTH_NAME,
    SHORT_FOLDER,
    YEAR,
    YEAR_FIRST,
    Timestamp,
    find_time_of_day,
    find_timestamp,
    month_number,
)

MONTH = rf"(?P<month>0?[1-9]|1[0-2]|{MONTH_NAME})"
MINUTES = re.compile(r"([0-5]\d)(?:[-_.m]([0-5]\d)(?:s\d{0,2})?)?", re.I)
LAST_NUMBER = re.compile(r"(?<!\d)(\d{4}|\d{6})$")
YEAR_FIRST_CAMERA = re.compile(r"[A-Z]\d{6}_\d{6}_\d{6}")  # As many IP cameras name their files.
UNCLEAR_DATE = "its date can be read in more than one order; give a pattern in the cameras file"
ASSUMED_ORDER = f"the year is taken to come first, but {UNCLEAR_DATE}"
UNSET_CLOCK = "its date suggests that the recorder's clock was never set"


@dataclass(frozen=True)
class NamingConvention:
    """How to read the parts that one path leaves ambiguous. Similar paths decide them."""

    order: str | None = None  # The order of a date's year, month and day.
    numbered_cameras: bool = False  # A number under the date is a camera, not the hour.
    counter_last: bool = False  # 0001 at the end is not a time.
    counter_first: bool = False  # A number before the date is not a camera.
    initials: bool = False  # A few capitals before the date are a camera, not a brand.


@dataclass(frozen=True)
class ParsedPath:
    """What a path says about its video."""

    camera: str  # Empty if the path names none.
    start: datetime | None = None  # Naive if it is local time.
    day: date | None = None
    sub_stream_word: str = ""
    is_summer_time: bool = False
    date_warning: str | None = None
    # The rest serves to choose a convention for similar paths.
    candidates: Mapping[str, date] = field(default_factory=dict)  # As in Timestamp.
    has_numbered_camera: bool = False
    brand: str = ""  # What was dropped from the file's name as its maker's mark.
    last_word: str = ""  # The last word after the time.

    @property
    def is_sub_stream(self) -> bool:
        return bool(self.sub_stream_word)


@dataclass
class ParsedFolders:
    """What a path's folders say, gathered from the top down."""

    names: list[str] = field(default_factory=list)  # The folders that name the camera.
    year: int | None = None
    month: int | None = None
    day: date | None = None
    hour: int | None = None
    is_afternoon: bool = False
    candidates: Mapping[str, date] = field(default_factory=dict)
    is_calendar: bool = True  # The date is a folder's whole name, with the year first.
    names_before_date: int | None = None  # How many of `names` lie above the date.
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


def read_path(path: str, convention: NamingConvention = NamingConvention()) -> ParsedPath:
    """Parse a path that is relative to the source."""
    *parts, file = path.split("/")
    stem = re.sub(r"\.(?:[a-z][a-z\d]*|\d[a-z]+|26[45])$", "", file, flags=re.I)
    if convention.counter_last:
        stem = LAST_NUMBER.sub("", stem)
    folders = read_folders(parts, convention, stem)
    stamp, date_warning = _stamp_of(stem, folders, convention.order), None
    if stamp.is_ambiguous and YEAR_FIRST in stamp.candidates and re.search(r"\d{6}\D?\d{6}", stem):
        stamp = replace(stamp, day=stamp.candidates[YEAR_FIRST])
        date_warning = None if YEAR_FIRST_CAMERA.fullmatch(stem) else ASSUMED_ORDER
    is_hour = not stamp.clock or stamp.clock.hour == folders.hour or stamp.instant
    if folders.names_before_hour is not None and not is_hour and not convention.numbered_cameras:
        return read_path(path, replace(convention, numbered_cameras=True))

    day = stamp.day or (None if stamp.is_ambiguous else folders.day)
    start = stamp.instant or (datetime.combine(day, stamp.clock) if day and stamp.clock else None)
    if start and folders.is_afternoon and start.hour < 12 and not start.tzinfo:
        start += timedelta(hours=12)
    if not start and not day and (stamp.candidates or folders.candidates):
        date_warning = UNCLEAR_DATE
    in_folders = [name for name in folders.names if not day or name != str(day.year)]
    in_file, brand = _name_in_file(stem, stamp, convention.counter_first), ""
    if path_words.repeats(in_file, in_folders):
        in_file = ""
    elif folders.names_before_date and path_words.is_brand(in_file) and not convention.initials:
        in_file, brand = "", in_file
    return ParsedPath(
        camera="/".join(filter(None, [*in_folders, in_file])),
        start=start,
        day=day if stamp.day or folders.is_calendar else None,
        sub_stream_word=path_words.sub_stream_word(parts, stem),
        is_summer_time=bool(re.search(r"(?<![a-z])DST\d", stem, re.I)),
        date_warning=UNSET_CLOCK if day and day.year <= 2000 else date_warning,
        candidates=stamp.candidates or folders.candidates,
        has_numbered_camera=convention.numbered_cameras,
        brand=brand,
        last_word=re.split(r"[-_. ]", stamp.after)[-1],
    )


def read_folders(
    parts: list[str], convention: NamingConvention = NamingConvention(), stem: str = ""
) -> ParsedFolders:
    """Parse a path's folders. `stem` is the file's name without its extension."""
    found = ParsedFolders()
    needs_a_date = bool(find_time_of_day(stem)) and not find_timestamp(stem, short_dates=())
    for part, below in pairwise([*parts, ""]):
        is_month_of_next = re.fullmatch(r"\d\d[-_.]\d\d", part) and below.startswith(part)
        if path_words.is_filler(part) or is_month_of_next or _take_calendar_folder(found, part):
            continue
        is_dated = found.day or found.candidates
        may_be_date = needs_a_date or stem.startswith(part)
        short_dates = [SHORT_FOLDER] if may_be_date and not is_dated else []
        if stamp := find_timestamp(part, convention.order, short_dates):
            _take_dated_folder(found, stamp)
        elif is_dated and part.isdecimal():
            _take_number_under_a_date(found, part, stem, convention.numbered_cameras)
        else:
            found.names.append(part)
    return found


def _take_calendar_folder(found: ParsedFolders, part: str) -> bool:
    """Take in a folder that is part of a date, and return whether it was.

    Such folders are nested as in 2025/03/14, 2025-03/14 or 2025/0314.
    """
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


def _take_dated_folder(found: ParsedFolders, stamp: Timestamp) -> None:
    """Take in a folder whose name holds a whole date."""
    name = path_words.without_filler(stamp.before) or path_words.name_after_time(stamp.after)
    if name and not path_words.repeats(name, found.names):
        found.names.append(name)
    if stamp.instant and not stamp.day:
        return
    hour = re.fullmatch(r"[-_ T]?([01]\d|2[0-3])h?", stamp.after, re.I)
    is_bare = hour or stamp.after.upper() in ("", "AM", "PM")
    found.day, found.candidates = stamp.day, stamp.candidates
    found.is_afternoon = stamp.after.upper() == "PM"
    if hour:
        found.hour = int(hour[1])
    # A date beside other words, or with a time, is as likely to be when the export was made.
    found.is_calendar = bool(is_bare and not (stamp.before or stamp.clock or stamp.candidates))
    found.names_before_date = len(found.names)


def _take_number_under_a_date(found: ParsedFolders, part: str, stem: str, is_camera: bool) -> None:
    """Take in a numbered folder below a date: an hour, a minute, a counter or a camera."""
    is_segment = re.fullmatch(r"\d\d\.\d\d", stem)
    if len(part) <= 2 and int(part) < 24 and found.hour is None and not is_camera:
        found.hour, found.names_before_hour = int(part), len(found.names)
    elif is_camera and found.names_before_date != len(found.names) and len(part) <= 2:
        found.hour = int(part) if int(part) < 24 else None
    elif len(part) == 2 and found.names_before_hour == len(found.names) and not is_segment:
        pass  # The minute, under the hour.
    elif not re.match(rf"{part}-video", stem) and (len(part) <= 3 or part not in stem):
        found.names.append(part)  # Otherwise a counter, with a folder for each recording.


def _stamp_of(stem: str, folders: ParsedFolders, order: str | None) -> Timestamp:
    """Return the timestamp in a file's name, read in the light of its folders."""
    is_dated = folders.day or folders.candidates
    stamp = find_timestamp(stem, order)
    # Under a date folder, 120101_120501 is two times of day unless it opens with that date.
    if stamp and is_dated and stamp.candidates and stamp.candidates != folders.candidates:
        same = [order for order, day in stamp.candidates.items() if day == folders.day]
        stamp = (
            find_timestamp(stem, same[0]) if same else find_timestamp(stem, order, short_dates=())
        )
    if stamp or not is_dated:
        return stamp or Timestamp("", "")
    if folders.hour is not None and (minutes := MINUTES.fullmatch(stem)):
        # Frigate, which puts the camera under the hour, keeps its calendar in UTC.
        is_frigate = folders.names_before_hour == len(folders.names) - 1 and minutes[2]
        clock = time(folders.hour, int(minutes[1]), int(minutes[2] or 0))
        return Timestamp("", "", clock=clock.replace(tzinfo=UTC if is_frigate else None))
    return find_time_of_day(stem) or Timestamp("", "")


def _name_in_file(stem: str, stamp: Timestamp, has_counter: bool) -> str:
    """Return the part of a file's name that names the camera, which may be empty."""
    if not (stamp.day or stamp.clock or stamp.instant or stamp.is_ambiguous):
        return path_words.channel_in(stem)  # The rest of an undated name only tells files apart.
    if len(stamp.before) == 1 and stamp.before.isalpha():
        name = ""  # The kind of recording, as in A231130.
    else:
        name = path_words.without_filler(path_words.without_counter(stamp.before, has_counter))
    if not path_words.channel_in(name) and (channel := path_words.channel_in(stamp.after)):
        name = f"{name}_{channel}".lstrip("_")
    return name or path_words.name_after_time(stamp.after)


def top_of_layout(folder: str) -> str:
    """Return the folder above any date folders that `folder` lies in.

    A source may be one day's folder, but its files' paths need that date and their camera.
    """
    parts = folder.split("/")
    floor = 3 if "://" in folder else 2
    for first in range(max(floor, len(parts) - 5), len(parts)):
        found = read_folders(parts[first:])
        below = [name for name in found.names if not name.isdecimal()]
        starts_with_date = found.names_before_date == 0 and not path_words.is_filler(parts[first])
        is_frigate = len(below) == 1 and found.names_before_hour == 0
        if starts_with_date and (found.days or found.candidates) and (not below or is_frigate):
            while first > floor and re.fullmatch(r"mp4record|record", parts[first - 1], re.I):
                first -= 1
            return "/".join(parts[:first])
    return folder
