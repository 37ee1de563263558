"""Formats quantities for messages."""


def count(number: int, noun: str) -> str:
    """Return a number with its noun, as in `1 file` or `1,200 files`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def duration(seconds: float) -> str:
    """Return a length of time in the unit that suits it, as in `40 s` or `2.5 h`."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h"


def offset(seconds: float) -> str:
    """Return a position in a file as a player shows it, as in `0:03:20`."""
    whole = int(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def size(bytes_: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if bytes_ >= scale:
            return f"{bytes_ / scale:,.1f} {unit}"
    return f"{bytes_ / 1e3:.0f} kB"
