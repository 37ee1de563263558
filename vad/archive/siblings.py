"""Parses an archive's paths together, so that each resolves what is ambiguous in the others."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import pairwise

from vad.archive.layouts import LAST_NUMBER, NamingConvention, ParsedPath, read_path
from vad.archive.listing import natural_order

ParsedPaths = dict[str, ParsedPath]

LENS = re.compile(r"\d*([A-Za-z]{1,4})|(\d\d?)")  # As in 001F, NR or 2.


def read_paths(paths: Iterable[str]) -> ParsedPaths:
    """Parse each path. Paths that differ only in their digits share one naming convention."""
    shapes = defaultdict(list)
    for path in paths:
        shapes[re.sub(r"\d+", "#", path)].append(path)
    parsed: ParsedPaths = {}
    convention_of: dict[str, NamingConvention] = {}
    for alike in shapes.values():
        convention, read = _read_one_shape(alike)
        parsed |= read
        convention_of |= dict.fromkeys(alike, convention)
    # A folder that seems to hold several makes of camera holds cameras such as NE and SW.
    brands = Counter(
        camera for camera, _ in {(f.camera, f.brand) for f in parsed.values() if f.brand}
    )
    for path, each in parsed.items():
        if each.brand and brands[each.camera] > 1:
            parsed[path] = read_path(path, replace(convention_of[path], initials=True))
    return _with_lenses_apart(parsed)


def _read_one_shape(paths: list[str]) -> tuple[NamingConvention, ParsedPaths]:
    """Choose the convention for paths that differ only in their digits, and parse them."""
    parsed = {path: read_path(path) for path in paths}
    convention = NamingConvention(
        order=_date_order(parsed.values()),
        numbered_cameras=any(each.has_numbered_camera for each in parsed.values()),
        counter_last=_end_in_counters(paths),
    )
    if convention != NamingConvention():
        parsed = {path: read_path(path, convention) for path in paths}
    if 3 <= len(parsed) == len({each.camera for each in parsed.values()}):
        with_counter = replace(convention, counter_first=True)
        counted = {path: read_path(path, with_counter) for path in paths}
        if _count_up_in_time(counted):
            return with_counter, counted
    return convention, parsed


def _date_order(parsed: Collection[ParsedPath]) -> str | None:
    """Return the only order that fits every date, or one that puts them far closer together."""
    candidates = [each.candidates for each in parsed if each.candidates]
    orders = set.intersection(*(set(each) for each in candidates)) if candidates else set()
    days = {order: {each[order] for each in candidates} for order in orders}
    spans = sorted(((max(its) - min(its)).days, order) for order, its in days.items())
    if len(spans) < 2:
        return spans[0][1] if spans else None
    (shortest, order), (runner_up, _) = spans[:2]
    is_enough = len(days[order]) >= 3 or runner_up > 300
    return order if is_enough and 5 * shortest < runner_up else None


def _end_in_counters(paths: list[str]) -> bool:
    """Whether names that end in 0001, 0002 count files, and are not times just after midnight."""
    series = defaultdict(set)
    for path in paths:
        stem = path.rpartition(".")[0]
        if number := LAST_NUMBER.search(stem):
            series[stem[: number.start()]].add(int(number[1]))
    return any({1, 2} <= seen and (60 in seen or 100 not in seen) for seen in series.values())


def _count_up_in_time(parsed: ParsedPaths) -> bool:
    """Whether the supposed counters rise with time, as real counters would."""
    starts = defaultdict(list)
    for path in sorted(parsed, key=natural_order):
        if not (start := parsed[path].start):
            return False
        starts[parsed[path].camera].append(start.replace(tzinfo=None))
    # Channels exported together start within moments of each other.
    return len(starts) * 3 <= len(parsed) and all(
        (later - earlier).total_seconds() >= 5
        for its in starts.values()
        for earlier, later in pairwise(its)
    )


def _with_lenses_apart(parsed: ParsedPaths) -> ParsedPaths:
    """Make separate cameras of files that start together and differ in a short last word."""

    def lens(each: ParsedPath) -> str:
        match = LENS.fullmatch(each.last_word)
        return match[1] or match[2] if match else ""

    together = defaultdict(set)
    for each in parsed.values():
        if each.start:
            together[each.camera, each.is_sub_stream, each.start].add(lens(each))
    # If one of the files has no such word, the others are its copies or from a repeated hour.
    split = {key[0] for key, lenses in together.items() if len(lenses) > 1 and all(lenses)}
    return {
        path: replace(each, camera=f"{each.camera}/{lens(each)}".strip("/"))
        if each.camera in split
        else each
        for path, each in parsed.items()
    }
