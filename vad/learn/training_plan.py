"""All that is settled and checked before a model is trained."""

import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from vad import wording
from vad.detectors.fused import Fused
from vad.detectors.learnt import Learnt, Weighted
from vad.detectors.neural import ClassHead
from vad.encoders.timm_model import Timm
from vad.encoders.weights import RANDOM
from vad.errors import InputError
from vad.labels.normal_footage import split_normal
from vad.labels.records import Labelled, Labels, Side
from vad.learn.labelled import FrameShelf, LabelRequest
from vad.options import digest
from vad.recipe import NAME, Recipe, name_from
from vad.registry.models import Model, open_model, own_models
from vad.registry.recipes import check_name
from vad.samplers.dfpicker import DFPicker
from vad.stages.graph import features_key, make_job
from vad.stages.job import Job
from vad.store.ledger import Ledger
from vad.store.store import Store
from vad.store.tables import TIMELINES
from vad.training.options import Training
from vad.training.segments import Segment
from vad.training.splits import split

THREADS = 8


def fine_tunes(recipe: Recipe) -> bool:
    """Otherwise the encoder stays frozen, and only the detector learns."""
    parts = type(recipe.sampler), type(recipe.encoder), type(recipe.detector), recipe.sum_of
    return parts == (DFPicker, Timm, ClassHead, 1)


@dataclass(frozen=True)
class TrainingPlan:
    job: Job  # Its recipe bears the model's name and classes.
    options: Training
    labels: Labels  # Each video with its side.
    shelf: FrameShelf
    run: str  # A digest of the data and the settings.
    train: list[Segment] = field(default_factory=list)
    validation: list[Segment] = field(default_factory=list)

    @property
    def fine_tunes(self) -> bool:
        return fine_tunes(self.job.recipe)

    def with_segments(self, find: Callable[[Labelled], list[Segment]]) -> "TrainingPlan":
        """Those of the frames, or of the vectors once there are any."""
        used = [video for video in self.labels.videos if video.split != "test"]
        with ThreadPoolExecutor(THREADS) as threads:
            found = list(threads.map(find, used))
        sides: dict[str | None, list[Segment]] = {"train": [], "validation": []}
        unseen = 0
        for video, segments in zip(used, found, strict=True):
            sides[video.split] += segments
            unseen += len(video.incident_spans) - sum(segment.label > 0 for segment in segments)
        if unseen:
            spans = wording.count(unseen, "span")
            self.labels.notes.append(f"Left out: {spans} with no stored frame.")
        _check_frames(self.labels, sides["train"], sides["validation"])
        return replace(self, train=sides["train"], validation=sides["validation"])


def finished_model(job: Job, run: str, overwrite: bool) -> Model | None:
    """The model, if this very run has been done. Another of its name is not lost unasked."""
    store, name = job.store, job.recipe.name
    if overwrite or name not in own_models(store):
        return None
    if (model := open_model(store, name)).card.run != run:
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
    def of(cls, model: Model, labels: Labels, was_trained_before: bool = False) -> "Trained":
        card = model.card
        counts = Counter((entry.label, entry.side) for entry in card.split)
        sides = get_args(Side)
        videos = {label: {side: counts[label, side] for side in sides} for label in card.classes}
        outcome = card.classes, card.threshold, videos, card.metrics, was_trained_before
        return cls(model.name, model.folder, *outcome, labels.notes)


def check_model_name(store: Store, name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise InputError(
            f"--name {name}: should be lower-case letters, digits, - and _, with a letter first, "
            f"such as {name_from(name)}"
        )
    check_name(store, name, is_model=True)


def plan_training(store: Store, recipe: Recipe, name: str, request: LabelRequest) -> TrainingPlan:
    if not isinstance(recipe.detector, Weighted) or isinstance(recipe.detector, Fused):
        raise InputError(
            f"--recipe {recipe.name}: needs no training; try probe, resnet50 or vit-b16"
        )
    check_model_name(store, name)
    options, ledger = recipe.training or Training(), Ledger(store)
    if isinstance(recipe.detector, Learnt):
        encoders = [] if fine_tunes(recipe) else [features_key(recipe)]
        labels = split(request.read(store, ledger, encoders), options)
    else:
        labels = split_normal(request.read_normal(store, ledger), options.seed)
    if getattr(recipe.encoder, "weights", None) == RANDOM:
        labels.notes.append("The network started from random weights.")
    classes = labels.classes
    detector = recipe.detector.model_copy(update={"classes": tuple(classes), "weights": None})
    recipe = recipe.model_copy(update={"name": name, "detector": detector, "training": options})
    job = make_job(store, recipe)
    used = [video for video in labels.videos if video.split != "test"]
    shelf = FrameShelf.of(job, ledger, used)
    data = [
        (v.video.path, v.video.content, v.label, v.group, v.split, [vars(s) for s in v.spans])
        for v in labels.videos
    ]
    settings = options.model_dump(exclude={"checkpoint_steps"})
    run = digest(job.key(TIMELINES), settings, data, shelf.chunk_ends)
    plan = TrainingPlan(job, options, labels, shelf, run)
    return plan.with_segments(lambda v: shelf.segments(v, classes)) if plan.fine_tunes else plan


def _check_frames(labels: Labels, train: list[Segment], validation: list[Segment]) -> None:
    advice = "label more of it, or extract with a shorter sampler.window_s and .still_every_s"
    trained = {segment.label for segment in train}
    for number, name in enumerate(labels.classes):
        if number not in trained:
            raise InputError(f"{labels.origin}: no training frame shows {name!r}; {advice}")
    if len(kinds := {segment.label > 0 for segment in validation}) < 2:
        lacking = "normal footage" if True in kinds else "an incident"
        raise InputError(f"{labels.origin}: no validation frame shows {lacking}; {advice}")
