"""All that is settled and checked before a model is trained."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, get_args

from vad import wording
from vad.detectors.learnt import Learnt
from vad.errors import InputError
from vad.options import digest
from vad.recipe import NAME, Recipe, name_from
from vad.stages.job import Job
from vad.stages.labelled import FrameShelf, LabelRequest
from vad.stages.models import Model, open_model, own_models
from vad.stages.stored_recipes import check_name
from vad.store.ledger import Ledger
from vad.store.store import Store
from vad.training.labels.records import Labels, Side
from vad.training.options import Training
from vad.training.segments import Segment
from vad.training.splits import split

THREADS = 8


@dataclass(frozen=True)
class TrainingPlan:
    job: Job  # Its recipe bears the model's name and classes.
    options: Training
    labels: Labels  # Each video with its side.
    shelf: FrameShelf
    train: list[Segment]
    validation: list[Segment]
    run: str  # A digest of the data and the settings.

    def finished(self, overwrite: bool) -> Model | None:
        """The model, if this very run has been done. Another of its name is not lost unasked."""
        store, name = self.job.store, self.job.recipe.name
        if overwrite or name not in own_models(store):
            return None
        if (model := open_model(store, name)).card.run != self.run:
            raise InputError(
                f"{model.folder}: was trained on other data or with other settings; "
                "give another --name, or --overwrite to replace it"
            )
        return model


@dataclass(frozen=True)
class Trained:
    name: str
    folder: str
    classes: list[str]
    threshold: float
    videos: dict[str, dict[str, int]]  # By class, then by side.
    metrics: dict[str, Any]
    was_trained_before: bool = False
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, model: Model, plan: TrainingPlan, was_trained_before: bool = False) -> "Trained":
        card = model.card
        counts = Counter((entry.label, entry.side) for entry in card.split)
        sides = get_args(Side)
        videos = {label: {side: counts[label, side] for side in sides} for label in card.classes}
        outcome = card.classes, card.threshold, videos, card.metrics, was_trained_before
        return cls(model.name, model.folder, *outcome, plan.labels.notes)


def plan_training(store: Store, recipe: Recipe, name: str, request: LabelRequest) -> TrainingPlan:
    if not isinstance(recipe.detector, Learnt):
        raise InputError(
            f"--recipe {recipe.name}: needs no training; try probe, resnet50 or vit-b16"
        )
    if not re.fullmatch(NAME, name):
        raise InputError(
            f"--name {name}: should be lower-case letters, digits, - and _, with a letter first, "
            f"such as {name_from(name)}"
        )
    check_name(store, name, is_model=True)
    options, ledger = recipe.training or Training(), Ledger(store)
    labels = split(request.read(store, ledger), options)
    classes = labels.classes
    detector = recipe.detector.model_copy(update={"classes": tuple(classes), "weights": None})
    recipe = recipe.model_copy(update={"name": name, "detector": detector, "training": options})
    job = Job(store, recipe, recipe.keys())
    used = [video for video in labels.videos if video.split != "test"]
    shelf = FrameShelf.of(job, ledger, used)
    with ThreadPoolExecutor(THREADS) as threads:
        found = list(
            threads.map(lambda v: shelf.segments(v, classes, recipe.sampler.window_s), used)
        )
    sides: dict[str | None, list[Segment]] = {"train": [], "validation": []}
    unseen = 0
    for video, segments in zip(used, found, strict=True):
        sides[video.split] += segments
        unseen += len(video.incident_spans) - sum(segment.label > 0 for segment in segments)
    if unseen:
        labels.notes.append(f"Left out: {wording.count(unseen, 'span')} with no stored frame.")
    _check_frames(labels, sides["train"], sides["validation"])
    data = [
        (v.video.path, v.video.content, v.label, v.group, v.split, [vars(s) for s in v.spans])
        for v in labels.videos
    ]
    settings = options.model_dump(exclude={"checkpoint_steps"})
    run = digest(job.keys.scores, settings, data, shelf.chunk_ends)
    return TrainingPlan(job, options, labels, shelf, sides["train"], sides["validation"], run)


def _check_frames(labels: Labels, train: list[Segment], validation: list[Segment]) -> None:
    advice = "label more of it, or extract with a shorter sampler.window_s and .still_every_s"
    trained = {segment.label for segment in train}
    for number, name in enumerate(labels.classes):
        if number not in trained:
            raise InputError(f"{labels.origin}: no training frame shows {name!r}; {advice}")
    if len(kinds := {segment.label > 0 for segment in validation}) < 2:
        lacking = "normal footage" if True in kinds else "an incident"
        raise InputError(f"{labels.origin}: no validation frame shows {lacking}; {advice}")
