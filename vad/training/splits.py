"""Puts each video on one side: training, validation or test."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vad import wording
from vad.errors import InputError
from vad.labels.records import Labelled, Labels, Side
from vad.training.options import Training

VALIDATION_FOLDS = 5
TRIES = 50

Unit = list[Labelled]


def units_of(videos: Sequence[Labelled]) -> list[Unit]:
    """The videos that must stay together: a group's, and copies of one file."""
    parents: dict[tuple[str, str], tuple[str, str]] = {}

    def root(node: tuple[str, str]) -> tuple[str, str]:
        while (parent := parents.setdefault(node, node)) != node:
            parents[node] = node = parents[parent]
        return node

    for video in videos:
        if video.group:
            parents[root(("content", video.video.content))] = root(("group", video.group))
    units = defaultdict(list)
    for video in videos:
        units[root(("content", video.video.content))].append(video)
    return list(units.values())


def split(labels: Labels, options: Training) -> Labels:
    """Sides that the labels give are kept, and then no further videos are taken for the test."""
    notes = list(labels.notes)
    units = [_on_one_side(unit, notes) for unit in _checked(labels)]
    sides: dict[Side | None, list[Unit]] = defaultdict(list)
    for unit in units:
        sides[unit[0].split].append(unit)
    pool, classes = sides.pop(None, []), labels.classes
    if not sides:
        _require(pool, labels, 3, "train, validate and test")
        folds = _deal(_shares(pool, classes), options.folds, np.random.default_rng(options.seed))
        sides["test"], pool = _take(pool, folds == options.test_fold)
    pool += sides["train"]
    if sides["validation"]:
        _require(pool, labels, 1, "train")
        sides["train"] = pool
    else:
        _require(pool, labels, 2, "train and validate, apart from the test videos,")
        sides["validation"], sides["train"] = _take_validation(pool, labels, options.seed)
    if not _has_both_kinds(_shares(sides["validation"], classes)):
        raise InputError(f"{labels.origin}: validation needs both normal footage and incidents")
    videos = [replace(v, split=side) for side, its in sides.items() for unit in its for v in unit]
    return Labels(labels.origin, sorted(videos, key=lambda video: video.video.path), notes)


def _checked(labels: Labels) -> list[Unit]:
    first: dict[str, Labelled] = {}
    for video in labels.videos:
        if video.group and video.split:
            other = first.setdefault(video.group, video)
            if other.split != video.split:
                raise InputError(
                    f"{labels.origin}: the group {video.group!r} is on two sides: "
                    f"{other.video.path} in {other.split}, {video.video.path} in {video.split}"
                )
    return units_of(labels.videos)


def _on_one_side(unit: Unit, notes: list[str]) -> Unit:
    """Where copies were put on two sides, the test keeps its own and stays as it was defined."""
    given = {video.split for video in unit}
    order: tuple[Side, ...] = ("test", "validation", "train")
    side = next((side for side in order if side in given), None)
    notes += [
        f"Left out: {video.video.path}: it or its group has a copy among the {side} videos."
        for video in unit
        if video.split not in (side, None)
    ]
    return [replace(video, split=side) for video in unit if video.split in (side, None)]


def _shares(units: Sequence[Unit], classes: list[str]) -> np.ndarray:
    """For each unit and class, its part of that class's videos."""
    counts = np.zeros((len(units), len(classes)))
    columns = {name: column for column, name in enumerate(classes)}
    for row, unit in enumerate(units):
        for video in unit:
            for name in {span.label for span in video.incident_spans}:
                counts[row, columns[name]] += 1
            counts[row, 0] += bool(video.normal_stretches) * (0.1 if video.is_incident else 1)
    return counts / np.maximum(counts.sum(axis=0), 1e-9)


def _has_both_kinds(shares: np.ndarray) -> bool:
    return bool(shares[:, 0].any() and shares[:, 1:].any())


def _require(units: list[Unit], labels: Labels, least: int, purpose: str) -> None:
    counts = (_shares(units, labels.classes) > 0).sum(axis=0)
    if counts.min() < least:
        noun = "group" if any(video.group for video in labels.videos) else "distinct video"
        raise InputError(
            f"{labels.origin}: the class {labels.classes[counts.argmin()]!r} is too small to "
            f"split: it has {wording.count(counts.min(), noun)}, and to {purpose} it needs "
            f"{least}; add more, or merge it with another class"
        )


def _deal(shares: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Roughly the largest first, each to the fold that has least of its classes."""
    held, dealt = np.zeros((folds, shares.shape[1])), np.zeros(len(shares), int)
    for row in np.argsort(-shares.max(axis=1) * rng.uniform(0.5, 1.5, len(shares))):
        dealt[row] = (held @ shares[row]).round(12).argmin()
        held[dealt[row]] += shares[row]
    return dealt


def _take(units: list[Unit], is_taken: np.ndarray) -> tuple[list[Unit], list[Unit]]:
    return [units[n] for n in np.flatnonzero(is_taken)], [
        units[n] for n in np.flatnonzero(~is_taken)
    ]


def _take_validation(pool: list[Unit], labels: Labels, seed: int) -> tuple[list[Unit], list[Unit]]:
    shares, rng = _shares(pool, labels.classes), np.random.default_rng([seed, 1])
    folds = [
        _deal(shares, VALIDATION_FOLDS, rng) for _ in range(min(TRIES, 10**5 // len(pool) + 1))
    ]
    # The first fold is dealt the largest group, so take whichever is nearest to a fair share.
    options = [dealt == fold for dealt in folds for fold in range(VALIDATION_FOLDS)]
    sound = [o for o in options if _has_both_kinds(shares[o]) and shares[~o].any(axis=0).all()]
    if not sound:
        raise InputError(
            f"{labels.origin}: its groups are too few to leave every class in training; "
            "use smaller groups, or give a split column"
        )
    fairest = min(
        sound, key=lambda o: np.square(shares[o].sum(axis=0) - 1 / VALIDATION_FOLDS).sum()
    )
    return _take(pool, fairest)
