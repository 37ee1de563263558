"""Local clock readings to instants, across the two days a year when that is not simple."""

import difflib
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import tzlocal


def machine_zone() -> ZoneInfo:
    """Raise ValueError if the machine's zone has no name to keep."""
    try:
        tzlocal.reload_localzone()
        return ZoneInfo(tzlocal.get_localzone_name() or "UTC")
    except (LookupError, OSError, ValueError) as error:
        raise ValueError(
            "this machine's zone has no name; give one such as Europe/London"
        ) from error


def zone_named(name: str) -> ZoneInfo:
    """Raise ValueError, with a suggestion."""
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


def instants(local: datetime, zone: ZoneInfo) -> list[datetime]:
    """When a clock in this zone read this: twice in the hour that repeats, never in the one
    that is skipped. All are in UTC, since Python does arithmetic within a zone on the readings."""
    both = {local.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(instant for instant in both if reading(instant, zone) == local)


def first_instant(local: datetime, zone: ZoneInfo) -> datetime:
    """A skipped reading is taken as that of a clock that has not yet been put forward."""
    return (local if local.tzinfo else local.replace(tzinfo=zone, fold=0)).astimezone(UTC)


def reading(instant: datetime, zone: ZoneInfo) -> datetime:
    return instant.astimezone(zone).replace(tzinfo=None, fold=0)
