"""Parses times and lengths of time as people type them. Each parser raises ValueError."""

import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from vad.archive.time_zones import first_instant, local_time, possible_instants
from vad.archive.timestamps import find_time_of_day, find_timestamp

UNITS_S = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
    **dict.fromkeys(["w", "week", "weeks"], 7 * 86_400),
}
AMOUNT = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*")
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
LONGEST = timedelta(days=100 * 366)


def parse_length(text: str) -> timedelta:
    """Parse a length of time such as 90s, -3m20s, +1 h or -00:03:20."""
    plain = re.sub("^[\u2212\u2013]", "-", text.strip().lower())
    sign, body = -1 if plain.startswith("-") else 1, plain.lstrip("+-").strip()
    amounts = AMOUNT.findall(body)
    if clock := re.fullmatch(r"(\d{1,5}):([0-5]\d):([0-5]\d)", body):
        seconds = float(int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3]))
    elif body == "0" or (amounts and not AMOUNT.sub("", body)):
        if any(unit not in UNITS_S for _, unit in amounts):
            raise ValueError(f"{text!r} has a unit that is not s, m, h, d or w")
        seconds = sum(float(number) * UNITS_S[unit] for number, unit in amounts)
    else:
        raise ValueError(f"{text!r} needs units, as in 90s, -3m20s or +1h")
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"{text!r} is over 100 years")
    return timedelta(seconds=sign * seconds)


def parse_date_and_time(text: str) -> datetime | date:
    """Parse a date, or a date and time. It is naive unless the text gives an offset."""
    plain = " ".join(text.split())
    for exact in (date.fromisoformat, datetime.fromisoformat):
        try:
            if re.match(r"(19|20)\d\d-\d\d-", plain):
                return exact(plain)
        except ValueError:
            continue
    stamp = find_timestamp(_with_minutes(plain), short_dates=())
    if stamp and stamp.is_ambiguous:
        raise ValueError(f"{text!r} could be day first or month first; write it as 2026-03-14")
    if not stamp or not stamp.day or stamp.before or stamp.after:
        raise ValueError(f"{text!r} is not a date and time such as 2026-03-14 22:00")
    return datetime.combine(stamp.day, stamp.clock) if stamp.clock else stamp.day


def parse_bound(
    text: str, zone: ZoneInfo, now: datetime, is_end: bool, since: datetime | None = None
) -> datetime:
    """Parse one end of a range of time.

    Where there is a choice, the range is made as wide as it can be: a date alone includes that
    whole day, and a time that came twice is the outer of the two.
    """
    plain = " ".join(text.lower().split()).removesuffix(" ago")
    if AMOUNT.match(plain) and AMOUNT.findall(plain)[0][1] in UNITS_S:
        return now - parse_length(plain)
    if since and not plain.startswith(("today", "yesterday")):
        # "06:00" or "friday 06:00" ends a range at the first such after its start.
        days = 1 if plain[:1].isdigit() else 7 if " " in plain else 6
        now = first_instant(local_time(since, zone) + timedelta(days), zone)
    moment = _recent(_with_minutes(plain), local_time(now, zone)) or parse_date_and_time(text)
    if not isinstance(moment, datetime):
        day = moment + timedelta(1) if is_end else moment
        return first_instant(datetime.combine(day, time()), zone)
    choices = [] if moment.tzinfo else possible_instants(moment, zone)
    if not choices:
        return first_instant(moment, zone)
    return choices[-1] if is_end else choices[0]


def _with_minutes(text: str) -> str:
    """Rewrite a final `10pm` as `10:00pm`."""
    return re.sub(r"(^| )(\d\d?) ?([ap]m)$", r"\1\2:00\3", text, flags=re.I)


def _recent(text: str, now: datetime) -> datetime | date | None:
    """Return the most recent `yesterday`, `tuesday 22:00` or `22:00`, or None for other text."""
    word, _, rest = text.partition(" ")
    days_ago = {"today": 0, "yesterday": 1}
    for number, name in enumerate(WEEKDAYS):
        days_ago[name] = days_ago[name[:3]] = (now.weekday() - number) % 7
    if word in days_ago and not rest:
        return now.date() - timedelta(days_ago[word])
    rest = rest if word in days_ago else text
    stamp = find_time_of_day(rest) if ":" in rest else None
    if not stamp or not stamp.clock or stamp.clock.tzinfo or stamp.before or stamp.after:
        return None
    moment = datetime.combine(now.date() - timedelta(days_ago.get(word, 0)), stamp.clock)
    if moment > now and word != "today":
        moment -= timedelta(7 if word in days_ago else 1)
    return moment
