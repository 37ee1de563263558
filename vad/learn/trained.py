"""What every kind of training shares: the checks on the model's name, and the report at the end."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, get_args

from vad.errors import InputError
from vad.labels.records import Labels, Split
from vad.recipe import NAME, name_from
from vad.registry.models import Model, open_model, own_models
from vad.registry.recipes import check_name
from vad.stages.job import Job
from vad.store.store import Store


def finished_model(job: Job, run: str, overwrite: bool) -> Model | None:
    """The model, if this very run was finished before and is not to be overwritten.

    Raise InputError if a different model has its name.
    """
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
    """What `vad.train` returns."""

    name: str
    folder: str
    classes: list[str]
    threshold: float
    videos: dict[str, dict[str, int]]  # How many there are, by class and then by split.
    metrics: dict[str, Any]
    was_trained_before: bool = False
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, model: Model, labels: Labels, was_trained_before: bool = False) -> "Trained":
        card = model.card
        counts = Counter((entry.label, entry.side) for entry in card.split)
        splits = get_args(Split)
        videos = {label: {name: counts[label, name] for name in splits} for label in card.classes}
        outcome = card.classes, card.threshold, videos, card.metrics, was_trained_before
        return cls(model.name, model.folder, *outcome, labels.notes)


def check_model_name(store: Store, name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise InputError(
            f"--name {name}: should be lower-case letters, digits, - and _, with a letter first, "
            f"such as {name_from(name)}"
        )
    check_name(store, name, is_model=True)
