"""Reads an archive's paths together, so that what one leaves open the others can settle."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import pairwise

from vad.archive.layouts import LAST_NUMBER, Hints, PathFacts, read_path
from vad.archive.listing import natural_order

Facts = dict[str, PathFacts]

LENS = re.compile(r"\d*([A-Za-z]{1,4})|(\d\d?)")  # As in 001F, NR or 2.


def read_paths(paths: Iterable[str]) -> Facts:
    shapes = defaultdict(list)
    for path in paths:
        shapes[re.sub(r"\d+", "#", path)].append(path)
    facts: Facts = {}
    hints_of: dict[str, Hints] = {}
    for alike in shapes.values():
        hints, read = _read_one_shape(alike)
        facts |= read
        hints_of |= dict.fromkeys(alike, hints)
    # A folder that seems to hold several makes of camera holds cameras such as NE and SW.
    brands = Counter(
        camera for camera, _ in {(f.camera, f.brand) for f in facts.values() if f.brand}
    )
    for path, fact in facts.items():
        if fact.brand and brands[fact.camera] > 1:
            facts[path] = read_path(path, replace(hints_of[path], initials=True))
    return _with_lenses_apart(facts)


def _read_one_shape(paths: list[str]) -> tuple[Hints, Facts]:
    facts = {path: read_path(path) for path in paths}
    hints = Hints(
        order=_date_order(facts.values()),
        numbered_cameras=any(fact.has_numbered_camera for fact in facts.values()),
        counter_last=_end_in_counters(paths),
    )
    if hints != Hints():
        facts = {path: read_path(path, hints) for path in paths}
    if 3 <= len(facts) == len({fact.camera for fact in facts.values()}):
        counted_hints = replace(hints, counter_first=True)
        counted = {path: read_path(path, counted_hints) for path in paths}
        if _count_up_in_time(counted):
            return counted_hints, counted
    return hints, facts


def _date_order(facts: Collection[PathFacts]) -> str | None:
    """The only order that fits every date, or else one that puts them far closer together."""
    readings = [fact.readings for fact in facts if fact.readings]
    orders = set.intersection(*(set(each) for each in readings)) if readings else set()
    days = {order: {each[order] for each in readings} for order in orders}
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


def _count_up_in_time(facts: Facts) -> bool:
    """Whether, with a number in each name taken for a counter, it rises as the hours pass."""
    starts = defaultdict(list)
    for path in sorted(facts, key=natural_order):
        if not (start := facts[path].start):
            return False
        starts[facts[path].camera].append(start.replace(tzinfo=None))
    # Channels exported together start within moments of each other.
    return len(starts) * 3 <= len(facts) and all(
        (later - earlier).total_seconds() >= 5
        for its in starts.values()
        for earlier, later in pairwise(its)
    )


def _with_lenses_apart(facts: Facts) -> Facts:
    """Files that start together and differ in a short last word are different cameras."""

    def lens(fact: PathFacts) -> str:
        match = LENS.fullmatch(fact.last_word)
        return match[1] or match[2] if match else ""

    together = defaultdict(set)
    for fact in facts.values():
        if fact.start:
            together[fact.camera, fact.is_sub_stream, fact.start].add(lens(fact))
    # A copy, or the second pass through a repeated hour, has a twin with no such word.
    split = {key[0] for key, lenses in together.items() if len(lenses) > 1 and all(lenses)}
    return {
        path: replace(fact, camera=f"{fact.camera}/{lens(fact)}".strip("/"))
        if fact.camera in split
        else fact
        for path, fact in facts.items()
    }
