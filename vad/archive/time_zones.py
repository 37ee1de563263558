"""Converts between local time and UTC, including on the days when clocks change."""

import difflib
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import tzlocal


def machine_zone() -> ZoneInfo:
    """Return this machine's time zone. Raises ValueError if it has no name to store."""
    try:
        tzlocal.reload_localzone()
        return ZoneInfo(tzlocal.get_localzone_name() or "UTC")
    except (LookupError, OSError, ValueError) as error:
        raise ValueError(
            "this machine's zone has no name; give one such as Europe/London"
        ) from error


def zone_named(name: str) -> ZoneInfo:
    """Return the zone with a name such as Europe/London, or raise a ValueError with a hint."""
    zones, key = _zones(), name.strip().replace(" ", "_").casefold()
    # An abbreviation such as EST names a zone too, but one that never changes its clocks.
    if key in zones and ("/" in key or key == "utc"):
        return ZoneInfo(zones[key])
    cities = {other.rpartition("/")[2]: zone for other, zone in zones.items() if "/" in other}
    close = difflib.get_close_matches(key.rpartition("/")[2], cities, n=1, cutoff=0.87)
    hint = f"did you mean {cities[close[0]]}?" if close else "give one such as Europe/London"
    raise ValueError(f"{name!r} is not a time zone's full name; {hint}")


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in sorted(available_timezones())}


def possible_instants(local: datetime, zone: ZoneInfo) -> list[datetime]:
    """Return the instants at which a clock in this zone showed `local`, in order.

    There are two in the hour that repeats, and none in the hour that is skipped. They are in UTC,
    because Python's arithmetic within one zone ignores a change of clocks.
    """
    both = {local.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(instant for instant in both if local_time(instant, zone) == local)


def first_instant(local: datetime, zone: ZoneInfo) -> datetime:
    """Return the first instant at which a clock in this zone showed `local`, in UTC.

    A time in the skipped hour is taken to come from a clock that was not yet put forward.
    """
    return (local if local.tzinfo else local.replace(tzinfo=zone, fold=0)).astimezone(UTC)


def local_time(instant: datetime, zone: ZoneInfo) -> datetime:
    """Return what a clock in this zone showed at an instant, as a naive datetime."""
    return instant.astimezone(zone).replace(tzinfo=None, fold=0)
