"""Finds the date and time in one file or folder name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta, timezone

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH_NAME = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
YEAR = r"(?P<year>199\d|20[0-6]\d)"
START = r"(?:(?<!\d)|(?<=ch\d\d))"
DATES = [
    rf"{START}{YEAR}[-_]?(?P<month>\d\d)(?P<day>\d\d)",
    rf"{START}{YEAR}[-_./ y年](?P<month>\d\d?)[-_./ m月](?P<day>\d\d?)[d日]?",
    rf"{START}(?P<day>\d\d?)[-_. ]?(?P<month>{MONTH_NAME})[-_., ]{{0,2}}{YEAR}",
    rf"(?<![a-z])(?P<month>{MONTH_NAME})[-_. ]?(?P<day>\d\d?)[-_., ]{{1,2}}{YEAR}",
    rf"{START}{YEAR}[-_. ]?(?P<month>{MONTH_NAME})[-_. ]?(?P<day>\d\d?)",
    rf"{START}(?P<first>\d\d?)(?P<mark>[-_./])(?P<second>\d\d?)(?P=mark){YEAR}",
    rf"{START}(?P<first>\d\d)(?P<second>\d\d){YEAR}",
]
# Two digits for the year could be anything, so these need a time after them, or a folder alone.
SHORT_DATES = [
    r"(?<!\d)(?P<first>\d\d)(?P<second>\d\d)(?P<third>\d\d)(?=[-_T ]?\d{6}(?!\d))",
    r"(?<!\d)(?P<first>\d\d)([-_.])(?P<second>\d\d)\2(?P<third>\d\d)(?=[-_T ]\d\d[-_.:]?\d\d)",
]
SHORT_FOLDER = r"^(?P<first>\d\d)([-_.]?)(?P<second>\d\d)\2(?P<third>\d\d)$"
EARLIEST_SHORT_YEAR = 2005
TIMES = [
    r"(?P<hour>\d\d?)(?P<mark>[-_.:])(?P<minute>\d\d)(?P=mark)(?P<second>\d\d)(?:[.,]\d{1,6})?",
    r"(?P<hour>\d\d?)[h时](?P<minute>\d\d)(?:[m分](?:(?P<second>\d\d)[s秒]?)?)?",
    r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?:[.,]?\d{3})?",
]
SHORT_TIMES = [r"(?P<hour>\d\d)[-_.:]?(?P<minute>\d\d)", r"(?P<hour>\d)[.:](?P<minute>\d\d)"]
AFTER_TIME = r"(?!\d)(?:[\s_-]?(?P<half>[ap])\.?m\.?(?![a-z]))?"
BETWEEN = re.compile(r"[-_.,@ ]{0,3}(?:(?:T|at|time)[-_ ]?)?", re.I)
ZULU = re.compile(r"Z(?![a-z])", re.I)
OFFSET = re.compile(r" ?([-+])(0\d|1[0-4])[.:_]?(00|30|45)(?![-_.:]?\d)")
NAMED_OFFSET = re.compile(
    r"[ _(-]{0,2}(?:UTC|GMT)(?:([-+])(1[0-4]|0?\d)(?:[.:_]?(00|30|45))?(?!\d))?\)?(?![a-z])", re.I
)
# CST, IST and BST each name several zones, so times marked with them are taken as local.
ZONE_HOURS = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4}
ZONE_HOURS |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
ABBREVIATION = re.compile(rf"[ _(-]{{1,2}}({'|'.join(ZONE_HOURS)}|CST|IST|BST)\)?(?![A-Za-z])")
UNIX = re.compile(r"(?<![\da-f])(1[3-9]\d{8})(\d{3})?(?![\da-f])", re.I)

YEAR_FIRST, DAY_FIRST, MONTH_FIRST = "year first", "day first", "month first"


@dataclass(frozen=True)
class Timestamp:
    """The date and time that a name holds, and the text before and after them."""

    before: str
    after: str
    day: date | None = None
    clock: time | None = None  # With a zone if the name gives one.
    # For a date such as 03-04-2025 or 250403: what it is in each order that gives a real day.
    candidates: Mapping[str, date] = field(default_factory=dict)
    instant: datetime | None = None  # Set if the name holds a Unix time.

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.candidates) and not self.day


def find_timestamp(
    name: str, order: str | None = None, short_dates: Sequence[str] = SHORT_DATES
) -> Timestamp | None:
    """Return the first date that has a time after it, else a Unix time, else a date alone."""
    dated = _stamps(name, DATES, order)
    if not any(stamp.clock for stamp in dated):
        dated += _stamps(name, short_dates, order)
    stamp = min(dated, key=lambda s: (s.clock is None, len(s.before)), default=None)
    # A later second date is the recording's end. An earlier one is the recording's start, and
    # then the first date is that of the export.
    for other in dated:
        if stamp and stamp.day and other.day and other.clock and other.day < stamp.day:
            stamp = replace(other, before=stamp.before)
    unix = UNIX.search(name)
    if not unix or int(unix[1]) > datetime.now(UTC).timestamp() + 86_400:
        return stamp
    instant = datetime.fromtimestamp(int(unix[1]) + int(unix[2] or 0) / 1000, UTC)
    if not stamp:
        return Timestamp(name[: unix.start()], name[unix.end() :], instant=instant)
    return replace(stamp, instant=instant) if _agree(stamp, instant) else stamp


def find_time_of_day(name: str) -> Timestamp | None:
    """Return the time of day in a name whose date comes from its folders."""
    for start in re.finditer(r"(?<!\d)\d", name):
        is_whole_name = start.start() == 0 and len(name) <= len("12.00 PM")
        patterns = TIMES + SHORT_TIMES if is_whole_name else TIMES
        if found := _clock_at(name, start.start(), patterns):
            return Timestamp(name[: start.start()], name[found[1] :], clock=found[0])
    return None


def month_number(text: str) -> int:
    return int(text) if text.isdigit() else MONTHS.index(text[:3].lower()) + 1


def hour_of_day(hour: int, half: str) -> int:
    """Convert an hour from the 12-hour clock. `half` starts with a or p, in either case."""
    return hour % 12 + (12 if half[0].lower() == "p" else 0)


def _stamps(name: str, patterns: Sequence[str], order: str | None) -> list[Timestamp]:
    matches = [match for pattern in patterns for match in re.finditer(pattern, name, re.I)]
    return [stamp for match in matches if (stamp := _stamp_at(name, match, order))]


def _candidates(parts: dict[str, str]) -> dict[str, date]:
    """Return the date that ambiguous digits give in each order that makes a real day."""
    first, second = int(parts["first"]), int(parts["second"])
    year = int(parts["year"]) if "year" in parts else 2000 + int(parts["third"])
    days = {DAY_FIRST: _day(year, second, first), MONTH_FIRST: _day(year, first, second)}
    if "year" in parts:
        return {order: day for order, day in days.items() if day}
    days[YEAR_FIRST] = _day(2000 + first, second, int(parts["third"]))
    tomorrow = datetime.now(UTC).date() + timedelta(1)
    return {
        order: day
        for order, day in days.items()
        if day and day.year >= EARLIEST_SHORT_YEAR and day <= tomorrow
    }


def _stamp_at(name: str, match: re.Match[str], order: str | None) -> Timestamp | None:
    parts = match.groupdict()
    candidates = _candidates(parts) if "first" in parts else {}
    if "first" not in parts:
        day = _day(int(parts["year"]), month_number(parts["month"]), int(parts["day"]))
    elif len(days := set(candidates.values())) == 1:
        day = days.pop()
    else:
        day = candidates.get(order or "")
    gap = BETWEEN.match(name, match.end())
    found = _clock_at(name, gap.end() if gap else match.end(), TIMES + SHORT_TIMES)
    clock, end = found or (None, match.end())
    if not (day or candidates) or re.match(r"\d(?!\d(?!\d))", name[end:]):
        return None  # Part of a longer number. Two more digits are an hour.
    return Timestamp(name[: match.start()], name[end:], day, clock, candidates)


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day) if year <= datetime.now(UTC).year + 1 else None
    except ValueError:
        return None


def _clock_at(name: str, at: int, patterns: list[str]) -> tuple[time, int] | None:
    """Return the time of day that starts at an index, and the index at which it ends."""
    for pattern in patterns:
        if not (match := re.compile(pattern + AFTER_TIME, re.I).match(name, at)):
            continue
        parts = match.groupdict()
        hour, minute, second = (int(parts.get(unit) or 0) for unit in ("hour", "minute", "second"))
        if hour > 23 or minute > 59 or second > 59:
            return None
        if parts["half"] and hour <= 12:
            hour = hour_of_day(hour, parts["half"])
        zone, end = _zone_at(name, match.end(), is_iso=name[at - 1 : at] == "T")
        return time(hour, minute, second, tzinfo=zone), end
    return None


def _zone_at(name: str, at: int, is_iso: bool) -> tuple[timezone | None, int]:
    """Return any time zone that is written at an index, and the index at which it ends."""
    offset = OFFSET.match(name, at)
    # Outside ISO 8601, "-0700" is likelier to be a counter or the time at which the file ends.
    if offset and not is_iso and offset[0][0] == "-":
        offset = None
    if offset := offset or NAMED_OFFSET.match(name, at):
        shift = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
        return timezone(-shift if offset[1] == "-" else shift), offset.end()
    if short := ABBREVIATION.match(name, at):
        hours = ZONE_HOURS.get(short[1])
        return None if hours is None else timezone(timedelta(hours=hours)), short.end()
    return (UTC, at + 1) if ZULU.match(name, at) else (None, at)


def _agree(stamp: Timestamp, instant: datetime) -> bool:
    """Whether a ten-digit number can be the same moment as the date beside it, in some zone."""
    if not stamp.day:
        return False
    apart_s = (datetime.combine(stamp.day, stamp.clock or time(12), UTC) - instant).total_seconds()
    if not stamp.clock:
        return abs(apart_s) <= 26 * 3600
    return abs(apart_s) <= 14 * 3600 + 2 and abs((apart_s + 450) % 900 - 450) <= 2
