"""Assigns each video to the training, validation or test split."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vad import wording
from vad.detectors.fitting.options import Training
from vad.errors import InputError
from vad.labels.groups import Group, linked_groups
from vad.labels.records import LabelledVideo, Labels, Split

VALIDATION_FOLDS = 5
TRIES = 50


def split(labels: Labels, options: Training) -> Labels:
    """The labels with a split for every video, stratified by class and with groups kept whole.

    Splits that the labels give are kept. If they give any, no other video joins the test split.
    """
    notes = list(labels.notes)
    groups = [_in_one_split(group, notes) for group in _checked_groups(labels)]
    splits: dict[Split | None, list[Group]] = defaultdict(list)
    for group in groups:
        splits[group[0].split].append(group)
    pool, classes = splits.pop(None, []), labels.classes
    if not splits:
        _require(pool, labels, 3, "train, validate and test")
        folds = _assign_folds(
            _shares(pool, classes), options.folds, np.random.default_rng(options.seed)
        )
        splits["test"], pool = _take(pool, folds == options.test_fold)
    pool += splits["train"]
    if splits["validation"]:
        _require(pool, labels, 1, "train")
        splits["train"] = pool
    else:
        _require(pool, labels, 2, "train and validate, apart from the test videos,")
        splits["validation"], splits["train"] = _take_validation(pool, labels, options.seed)
    if not _has_both_kinds(_shares(splits["validation"], classes)):
        raise InputError(f"{labels.origin}: validation needs both normal footage and incidents")
    videos = [
        replace(v, split=chosen)
        for chosen, members in splits.items()
        for group in members
        for v in group
    ]
    return Labels(labels.origin, sorted(videos, key=lambda video: video.video.path), notes)


def split_normal(labels: Labels, seed: int) -> Labels:
    """The labels with a split for every video, for a detector that learns only normal footage.

    Incidents, and every group that has a test video, go to the test split. A fifth of the other
    groups go to validation, to set the threshold.
    """
    usable = []
    for group in linked_groups(labels.videos):
        normal = [video for video in group if not video.is_incident]
        if normal and all(video.split != "test" for video in group):
            usable.append(normal)
    if not usable:
        raise InputError(f"{labels.origin}: no video outside the test split is labelled normal")
    count = -(-len(usable) // VALIDATION_FOLDS) if len(usable) > 1 else 0
    held_back = np.random.default_rng(seed).permutation(len(usable))[:count]
    splits: dict[LabelledVideo, Split] = {
        video: "validation" if number in held_back else "train"
        for number, group in enumerate(usable)
        for video in group
    }
    return replace(labels, videos=[replace(v, split=splits.get(v, "test")) for v in labels.videos])


def _checked_groups(labels: Labels) -> list[Group]:
    first: dict[str, LabelledVideo] = {}
    for video in labels.videos:
        if video.group and video.split:
            other = first.setdefault(video.group, video)
            if other.split != video.split:
                raise InputError(
                    f"{labels.origin}: the group {video.group!r} is on two sides: "
                    f"{other.video.path} in {other.split}, {video.video.path} in {video.split}"
                )
    return linked_groups(labels.videos)


def _in_one_split(group: Group, notes: list[str]) -> Group:
    """The group with one split for all its videos.

    If the labels put copies in two splits, the test's copy is kept, so that a benchmark's test set
    stays as it was published.
    """
    given = {video.split for video in group}
    order: tuple[Split, ...] = ("test", "validation", "train")
    chosen = next((chosen for chosen in order if chosen in given), None)
    notes += [
        f"Left out: {video.video.path}: it or its group has a copy among the {chosen} videos."
        for video in group
        if video.split not in (chosen, None)
    ]
    return [replace(video, split=chosen) for video in group if video.split in (chosen, None)]


def _shares(groups: Sequence[Group], classes: list[str]) -> np.ndarray:
    """Each group's share of each class's videos, of shape (groups, classes)."""
    counts = np.zeros((len(groups), len(classes)))
    columns = {name: column for column, name in enumerate(classes)}
    for row, group in enumerate(groups):
        for video in group:
            for name in {span.label for span in video.incident_spans}:
                counts[row, columns[name]] += 1
            if video.normal_intervals:
                counts[row, 0] += 0.1 if video.is_incident else 1
    return counts / np.maximum(counts.sum(axis=0), 1e-9)


def _has_both_kinds(shares: np.ndarray) -> bool:
    return bool(shares[:, 0].any() and shares[:, 1:].any())


def _require(groups: list[Group], labels: Labels, least: int, purpose: str) -> None:
    counts = (_shares(groups, labels.classes) > 0).sum(axis=0)
    if counts.min() < least:
        noun = "group" if any(video.group for video in labels.videos) else "distinct video"
        raise InputError(
            f"{labels.origin}: the class {labels.classes[counts.argmin()]!r} is too small to "
            f"split: it has {wording.count(counts.min(), noun)}, and to {purpose} it needs "
            f"{least}; add more, or merge it with another class"
        )


def _assign_folds(shares: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each group's fold. Roughly the largest first, each goes where its classes are scarcest."""
    held, assigned = np.zeros((folds, shares.shape[1])), np.zeros(len(shares), int)
    for row in np.argsort(-shares.max(axis=1) * rng.uniform(0.5, 1.5, len(shares))):
        assigned[row] = (held @ shares[row]).round(12).argmin()
        held[assigned[row]] += shares[row]
    return assigned


def _take(groups: list[Group], is_taken: np.ndarray) -> tuple[list[Group], list[Group]]:
    """The groups that are taken, and the rest."""
    taken = [groups[n] for n in np.flatnonzero(is_taken)]
    return taken, [groups[n] for n in np.flatnonzero(~is_taken)]


def _take_validation(
    pool: list[Group], labels: Labels, seed: int
) -> tuple[list[Group], list[Group]]:
    shares, rng = _shares(pool, labels.classes), np.random.default_rng([seed, 1])
    folds = [
        _assign_folds(shares, VALIDATION_FOLDS, rng)
        for _ in range(min(TRIES, 10**5 // len(pool) + 1))
    ]
    # The first fold gets the largest group, so take whichever is nearest to a fair share.
    options = [assigned == fold for assigned in folds for fold in range(VALIDATION_FOLDS)]
    usable = [o for o in options if _has_both_kinds(shares[o]) and shares[~o].any(axis=0).all()]
    if not usable:
        raise InputError(
            f"{labels.origin}: its groups are too few to leave every class in training; "
            "use smaller groups, or give a split column"
        )
    fairest = min(
        usable, key=lambda o: np.square(shares[o].sum(axis=0) - 1 / VALIDATION_FOLDS).sum()
    )
    return _take(pool, fairest)
