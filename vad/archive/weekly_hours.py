"""Parses hours of the week as people type them, as in `mon-fri 22:00 to 06:00`."""

import re
from dataclasses import dataclass

from vad.archive.timestamps import hour_of_day
from vad.archive.typed_times import WEEKDAYS

DAY_MINUTES = 24 * 60
WEEK_MINUTES = 7 * DAY_MINUTES
DAY_GROUPS = {
    **dict.fromkeys(["always", "daily"], range(7)),
    **dict.fromkeys(["weekday", "weekdays"], range(5)),
    **dict.fromkeys(["weekend", "weekends"], range(5, 7)),
}
CLOCK = re.compile(r"(\d\d?)(?:[:.h]?([0-5]\d)(?::00)?)?h? ?(?:([ap])\.?m\.?)?")
EXAMPLES = "write hours such as 22:00-06:00, mon-fri 18:00-08:00, weekends or always"


@dataclass(frozen=True)
class Hours:
    """The times of the week at which an alert applies."""

    text: str
    spans: tuple[tuple[int, int], ...]  # (start from Monday 00:00, length), in minutes.

    @classmethod
    def parse(cls, text: str) -> "Hours":
        """Parse the hours, or raise ValueError. A night belongs to the day on which it starts."""
        plain = " ".join(text.lower().split()).replace("midnight", "0:00").replace("noon", "12:00")
        plain = re.sub(r" ?[-\u2013\u2014] ?| (to|until) ", "-", re.sub(r"\bfrom ", "", plain))
        days, times = re.split(r"(?=\d)|$", plain, maxsplit=1)
        try:
            start, end = map(_minute, times.split("-")) if times else (0, DAY_MINUTES)
            length = (end - start) % DAY_MINUTES or DAY_MINUTES
            spans = tuple((day * DAY_MINUTES + start, length) for day in _days(days))
        except ValueError as error:
            raise ValueError(f"{text!r} is not understood; {EXAMPLES}") from error
        return cls(" ".join(text.split()), spans)

    @property
    def is_always(self) -> bool:
        return sum(length for _, length in self.spans) == WEEK_MINUTES


def _minute(text: str) -> int:
    """Return a time of day as minutes from midnight."""
    if not (clock := CLOCK.fullmatch(text)):
        raise ValueError(text)
    hour, minute, half = int(clock[1]), int(clock[2] or 0), clock[3]
    if hour * 60 + minute > DAY_MINUTES or (half and not 1 <= hour <= 12):
        raise ValueError(text)
    return (hour_of_day(hour, half) if half else hour) * 60 + minute


def _days(text: str) -> list[int]:
    """Return the days that the text names, with Monday as 0. No text means every day."""
    days: set[int] = set()
    for words in re.findall(r"[^\s,;:&]+", text.replace(" and ", " ")) or ["daily"]:
        if words in DAY_GROUPS:
            days.update(DAY_GROUPS[words])
            continue
        first, _, last = words.partition("-")
        start, end = _weekday(first), _weekday(last or first)
        days.update((start + offset) % 7 for offset in range((end - start) % 7 + 1))
    return sorted(days)


def _weekday(word: str) -> int:
    (number,) = (n for n, day in enumerate(WEEKDAYS) if f"{day}s".startswith(word.rstrip(".")))
    return number
