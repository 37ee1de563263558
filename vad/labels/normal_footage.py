"""The labels of a recipe that learns only what is normal."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from vad import wording
from vad.detectors.base import NORMAL
from vad.errors import InputError
from vad.labels.folders import MOST_NAMED
from vad.labels.records import Labelled, Labels, Video
from vad.labels.spelling import SIDES, is_normal, plain
from vad.training.splits import VALIDATION_FOLDS, units_of


def in_normal_folders(videos: Sequence[Video], named: Collection[str]) -> Labels:
    """Those under a folder that the user named, even above the source. By default, under one
    called normal or, as in UCSD's layout where no class has a folder, train."""

    def folders(video: Video) -> list[str]:
        return (video.uri if named else video.path).split("/")[:-1]

    def side(video: Video) -> str | None:
        return next(filter(None, (SIDES.get(plain(name)) for name in video.path.split("/"))), None)

    chosen = [v for v in videos if any(is_normal(folder, named) for folder in folders(v))]
    if not named:
        chosen = [video for video in chosen if side(video) != "test"] or [
            video for video in videos if SIDES.get(plain("".join(folders(video)[-1:]))) == "train"
        ]
    for name in named:
        if not any(is_normal(folder, [name]) for video in chosen for folder in folders(video)):
            chosen = []
    if not chosen:
        names = sorted({name for video in videos for name in video.uri.split("/")[-3:-1]})
        raise InputError(
            f"no folder is called {' and '.join(named) or 'normal or train'}; there are "
            f"{', '.join(names[:MOST_NAMED])}. Name those that hold only normal footage with "
            "--normal, or give --labels"
        )
    notes = [f"Left out: {video.path}: {video.problem}" for video in chosen if video.problem]
    if others := len(videos) - len(chosen):
        notes.append(f"Left out: {wording.count(others, 'video')} outside the normal folders.")
    usable = [Labelled(video, NORMAL) for video in chosen if not video.problem]
    return Labels("the normal folders", sorted(usable, key=lambda v: v.video.path), notes)


def split_normal(labels: Labels, seed: int) -> Labels:
    """Normal videos are all learnt from, unless they are on the test side or share a group with
    one that is. A few are first held back, to set the threshold."""
    units = units_of(labels.videos)
    learnt = [[v for v in unit if not v.is_incident] for unit in units if _is_open(unit)]
    if not (learnt := list(filter(None, learnt))):
        raise InputError(f"{labels.origin}: no video outside the test split is labelled normal")
    order = np.random.default_rng(seed).permutation(len(learnt))
    held_back = order[: -(-len(learnt) // VALIDATION_FOLDS) if len(learnt) > 1 else 0]
    sides = {
        video: "validation" if number in held_back else "train"
        for number, unit in enumerate(learnt)
        for video in unit
    }
    videos = [replace(video, split=sides.get(video, "test")) for video in labels.videos]  # type: ignore[arg-type]
    return replace(labels, videos=videos)


def _is_open(unit: list[Labelled]) -> bool:
    return all(video.split != "test" for video in unit)
