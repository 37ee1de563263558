"""Finds the date and time in one file or folder name."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, timezone

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH_NAME = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
YEAR = r"(?P<year>199\d|20[0-6]\d)"
START = r"(?:(?<!\d)|(?<=ch\d\d))"
DATES = [
    rf"{START}{YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    rf"{START}{YEAR}[-_./ y年](?P<month>\d\d?)[-_./ m月](?P<day>\d\d?)[d日]?",
    rf"{START}(?P<day>\d\d?)[-_. ]?(?P<month>{MONTH_NAME})[-_., ]{{0,2}}{YEAR}",
    rf"(?<![a-z])(?P<month>{MONTH_NAME})[-_. ]?(?P<day>\d\d?)[-_., ]{{1,2}}{YEAR}",
    rf"{START}{YEAR}[-_. ]?(?P<month>{MONTH_NAME})[-_. ]?(?P<day>\d\d?)",
    rf"{START}(?P<first>\d\d?)(?P<mark>[-_./])(?P<second>\d\d?)(?P=mark){YEAR}",
    rf"{START}(?P<first>\d\d)(?P<second>\d\d){YEAR}",
]
SHORT_DATE = r"(?<!\d)(?P<year>[0-4]\d)(?P<month>\d\d)(?P<day>\d\d)(?=[-_T ]\d{6}(?!\d))"
TIMES = [
    r"(?P<hour>\d\d?)(?P<mark>[-_.:])(?P<minute>\d\d)(?P=mark)(?P<second>\d\d)(?:[.,]\d{1,6})?",
    r"(?P<hour>\d\d?)[h时](?P<minute>\d\d)(?:[m分](?:(?P<second>\d\d)[s秒]?)?)?",
    r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?:[.,]?\d{3})?",
]
SHORT_TIMES = [r"(?P<hour>\d\d)[-_.:]?(?P<minute>\d\d)", r"(?P<hour>\d)[.:](?P<minute>\d\d)"]
AFTER_TIME = r"(?!\d)(?:[\s_-]?(?P<half>[ap])\.?m\.?(?![a-z]))?"
BETWEEN = re.compile(r"[-_.,@ ]{0,3}(?:(?:T|at|time)[-_ ]?)?", re.I)
ZULU = re.compile(r"(?:Z|[ _-]?(?:UTC|GMT))(?![a-z]|[-+]\d\d?(?![\d_]))", re.I)
OFFSET = re.compile(r" ?(?:UTC|GMT)?([-+])(0\d|1[0-4])[.:_]?(00|30|45)(?![-_.:]?\d)", re.I)
UNIX = re.compile(r"(?<![\da-f])(1[1-9]\d{8})(\d{3})?(?![\da-f])", re.I)

DAY_FIRST, MONTH_FIRST = "day first", "month first"


@dataclass(frozen=True)
class Stamp:
    """What a name says, and the text on either side of that."""

    before: str
    after: str
    day: date | None = None
    clock: time | None = None  # With a zone if the name gives one.
    order: str | None = None  # What a date like 03-04-2025 was taken to be; None for others.
    is_ambiguous: bool = False  # Such a date, when nothing tells which.
    instant: datetime | None = None  # From Unix time.


def find_stamp(name: str, order: str | None = None, short_years: bool = True) -> Stamp | None:
    """The first date, with the time that follows it; else a Unix time; else a date alone."""
    dated = [
        stamp
        for pattern in [*DATES, *([SHORT_DATE] if short_years else [])]
        for match in re.finditer(pattern, name, re.I)
        if (stamp := _stamp_at(name, match, order))
    ]
    stamp = min(dated, key=lambda s: (s.clock is None, len(s.before)), default=None)
    unix = UNIX.search(name)
    if not unix or int(unix[1]) > datetime.now(UTC).timestamp() + 86_400:
        return stamp
    instant = datetime.fromtimestamp(int(unix[1]) + int(unix[2] or 0) / 1000, UTC)
    if not stamp:
        return Stamp(name[: unix.start()], name[unix.end() :], instant=instant)
    return replace(stamp, instant=instant) if _agree(stamp, instant) else stamp


def find_clock(name: str) -> Stamp | None:
    """A time of day, in a name whose date comes from its folders."""
    for start in re.finditer(r"(?<!\d)\d", name):
        is_whole_name = start.start() == 0 and len(name) <= len("12.00 PM")
        if found := _clock_at(name, start.start(), TIMES + SHORT_TIMES * is_whole_name):
            return Stamp(name[: start.start()], name[found[1] :], clock=found[0])
    return None


def month_number(text: str) -> int:
    return int(text) if text.isdigit() else MONTHS.index(text[:3].lower()) + 1


def _stamp_at(name: str, match: re.Match[str], order: str | None) -> Stamp | None:
    parts = match.groupdict()
    year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    if year > datetime.now(UTC).year + 1:
        return None
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        readings = {DAY_FIRST: _day(year, second, first), MONTH_FIRST: _day(year, first, second)}
        possible = {key: day for key, day in readings.items() if day}
        order = next(iter(possible)) if len(possible) == 1 else order
        day = possible.get(order or "") or (readings[DAY_FIRST] if first == second else None)
        is_date = bool(possible)
    else:
        day, order = _day(year, month_number(parts["month"]), int(parts["day"])), None
        is_date = bool(day)
    gap = BETWEEN.match(name, match.end())
    found = _clock_at(name, gap.end() if gap else match.end(), TIMES + SHORT_TIMES)
    clock, end = found or (None, match.end())
    if not is_date or re.match(r"\d(?!\d(?!\d))", name[end:]):
        return None  # Part of a longer number. Two more digits are an hour.
    return Stamp(name[: match.start()], name[end:], day, clock, order, is_ambiguous=day is None)


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _clock_at(name: str, at: int, patterns: list[str]) -> tuple[time, int] | None:
    for pattern in patterns:
        if not (match := re.compile(pattern + AFTER_TIME, re.I).match(name, at)):
            continue
        parts = match.groupdict()
        hour, minute, second = (int(parts.get(unit) or 0) for unit in ("hour", "minute", "second"))
        if hour > 23 or minute > 59 or second > 59:
            return None
        if parts["half"] and hour <= 12:
            hour = hour % 12 + 12 * (parts["half"].lower() == "p")
        zone, end = _zone_at(name, match.end(), is_iso=name[at - 1 : at] == "T")
        return time(hour, minute, second, tzinfo=zone), end
    return None


def _zone_at(name: str, at: int, is_iso: bool) -> tuple[timezone | None, int]:
    # Outside ISO 8601, "-0700" is likelier to be a counter or the time at which the file ends.
    if (offset := OFFSET.match(name, at)) and (is_iso or offset[0][0] != "-"):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(-shift if offset[1] == "-" else shift), offset.end()
    if zulu := ZULU.match(name, at):
        return UTC, zulu.end()
    return None, at


def _agree(stamp: Stamp, instant: datetime) -> bool:
    """Whether a ten-digit number can be the same moment as the date beside it, in some zone."""
    if not stamp.day:
        return False
    apart_s = (datetime.combine(stamp.day, stamp.clock or time(12), UTC) - instant).total_seconds()
    if not stamp.clock:
        return abs(apart_s) <= 26 * 3600
    return abs(apart_s) <= 14 * 3600 + 2 and abs((apart_s + 450) % 900 - 450) <= 2
