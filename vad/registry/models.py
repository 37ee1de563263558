"""A trained model is a folder of safetensors and one JSON file, which is written last."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

from vad.detectors.ensemble import Ensemble, Member
from vad.errors import InputError, first_line
from vad.fs import storage_for
from vad.labels.records import Labels, Split
from vad.options import digest
from vad.recipe import Recipe, Settings, as_pairs, name_from, parse_recipe, with_settings
from vad.stages.graph import make_job
from vad.stages.job import Job
from vad.store import paths
from vad.store.store import Store
from vad.store.tables import TIMELINES

FORMAT_VERSION = 1
CARD = "model.json"
FILES = {"encoder": "encoder.safetensors", "detector": "head.safetensors"}


class SplitEntry(BaseModel):
    """One labelled video, and the split that it was in."""

    path: str
    content: str  # A digest, by which a copy is recognised in any store.
    label: str
    group: str | None
    side: Split


class ModelCard(BaseModel):
    """The contents of model.json."""

    format_version: int
    vad_version: str
    run: str  # A digest of the data and the settings.
    classes: list[str]
    threshold: float
    preprocessing: dict[str, Any]
    metrics: dict[str, Any]
    encoder_identity: str
    recipe: dict[str, Any]
    split: list[SplitEntry]


@dataclass(frozen=True)
class Model:
    name: str
    reference: str  # Its folder or, if it is in the store, its name, which survives a move.
    folder: str
    card: ModelCard

    def recipe(self, settings: Settings = ()) -> Recipe:
        """Its recipe with these settings. Raise InputError if they change what it learnt from."""
        trained = _recipe_of(self.card, self.name, self.folder)
        recipe = with_settings(trained, settings)
        if recipe.encoder.identity() != self.card.encoder_identity:
            raise InputError(
                f"{self.folder}: was trained on the vectors of {trained.encoder.title}, and this "
                "is not that encoder; if it has moved, say where with --set encoder.model=FOLDER "
                "or encoder.weights=FILE, and if it has changed, train again"
            )
        fixed = {"sampler", "step_s", "sum_of", "detector"}
        if recipe.model_dump(include=fixed) != trained.model_dump(include=fixed):
            raise InputError("--set: a trained model's sampler, step and detector are fixed")
        detector = recipe.detector.at_threshold(recipe.rules.threshold)
        return recipe.model_copy(update={"detector": detector})


def own_models(store: Store) -> list[str]:
    """The names of the finished models in the store."""
    return [n for n in store.children(paths.MODELS) if store.has(f"{paths.MODELS}/{n}/{CARD}")]


def open_model(store: Store, reference: str) -> Model:
    """Open a model by its name in the store, or by its folder."""
    is_name = reference == name_from(reference)
    is_own = is_name and store.has(f"{paths.MODELS}/{reference}/{CARD}")
    location = store.uri(f"{paths.MODELS}/{reference}") if is_own else reference
    storage = storage_for(location)
    folder = storage.resolve(location).removesuffix(f"/{CARD}")
    if not storage.stat(f"{folder}/{CARD}"):
        if is_name and store.children(f"{paths.CHECKPOINTS}/{reference}"):
            raise InputError(f"{reference}: its training is not finished; run `vad train` again")
        known = ", ".join(own_models(store)) or "none; `vad train` makes one"
        raise InputError(f"{reference}: no such model, by name or folder; the store has {known}")
    try:
        tree = json.loads(storage.read(f"{folder}/{CARD}"))
        if tree["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder}: has model format {tree['format_version']}, and this vad reads up to "
                f"{FORMAT_VERSION}; upgrade vad"
            )
        card = ModelCard.model_validate(tree)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder}/{CARD}: not a model of vad: {first_line(error)}") from error
    name = name_from(folder.rpartition("/")[2])
    is_own = folder == store.uri(f"{paths.MODELS}/{name}")
    if not is_own and store.has(f"{paths.MODELS}/{name}/{CARD}"):
        # The store has another model of this name, whose results must not be replaced.
        name = f"{name[:55]}-{card.run[:8]}"
    return Model(name, name if is_own else folder, folder, card)


def _recipe_of(card: ModelCard, name: str, folder: str) -> Recipe:
    tree = json.loads(json.dumps(card.recipe)) | {"name": name}
    tree.setdefault("events", {})["threshold"] = card.threshold
    tree.setdefault("detector", {})["classes"] = card.classes
    for part, file in FILES.items():
        weights = tree.get(part, {}).get("weights")
        # A frozen encoder's file of weights stays where the user has it.
        if isinstance(weights, dict) and weights["uri"] == file:
            weights["uri"] = f"{folder}/{file}"
    return parse_recipe(tree, f"{folder}/{CARD}")


def save_model(
    job: Job,
    run: str,
    labels: Labels,
    weights: Mapping[str, bytes],
    threshold: float,
    metrics: dict[str, Any],
) -> Model:
    """Write a model into the store. `weights` has the safetensors of each part that was trained."""
    store, recipe, folder = job.store, job.recipe, f"{paths.MODELS}/{job.recipe.name}"
    left_out: Any = {"name": True, "events": {"threshold"}, "detector": {"classes"}}
    tree = recipe.model_dump(mode="json", exclude=left_out)
    for part, file in FILES.items():
        if part in weights:
            store.write(f"{folder}/{file}", weights[part])
            tree[part]["weights"] = {
                "uri": file,
                "sha256": hashlib.sha256(weights[part]).hexdigest(),
            }
        else:
            store.delete(f"{folder}/{file}")
    pixels = recipe.encoder.model_dump(mode="json", include={"size", "mean", "std"})
    if "mean" in pixels:
        pixels |= {"colour": "RGB", "resize": "whole picture to a square, bicubic"}
    card = ModelCard(
        format_version=FORMAT_VERSION,
        vad_version=version("vad"),
        run=run,
        classes=labels.classes,
        threshold=threshold,
        preprocessing=pixels,
        metrics=metrics,
        encoder_identity="",
        recipe=tree,
        split=[
            SplitEntry(
                path=v.video.path,
                content=v.video.content,
                label=v.label,
                group=v.group,
                side=v.split,
            )
            for v in labels.videos
            if v.split
        ],
    )
    card.encoder_identity = _recipe_of(card, recipe.name, folder).encoder.identity()
    store.write(f"{folder}/{CARD}", card.model_dump_json(indent=1).encode())
    return open_model(store, recipe.name)


def model_jobs(store: Store, references: Sequence[str], settings: Settings = ()) -> list[Job]:
    """A job for each model and, if there are several, a last job for their ensemble."""
    opened = {model.folder: model for model in (open_model(store, r) for r in references)}
    models = sorted(opened.values(), key=lambda model: model.name)
    if len({model.name for model in models}) < len(models):
        raise InputError("--model: two of the models have one name; rename a folder")
    pairs, jobs = as_pairs(settings), []
    for model in models:
        recipe = model.recipe(pairs)
        jobs.append(make_job(store, recipe, (model.reference,), pairs))
    return jobs if len(jobs) == 1 else [*jobs, _ensemble_of(jobs)]


def _ensemble_of(jobs: list[Job]) -> Job:
    first = jobs[0].recipe
    if len({job.recipe.step_s for job in jobs}) > 1:
        raise InputError("--model: the models of an ensemble need the same step_s")
    members = {
        job.recipe.name: Member(
            key=job.key(TIMELINES),
            threshold=job.recipe.events.threshold,
            classes=tuple(job.recipe.detector.labels()),
        )
        for job in jobs
    }
    ensemble, name = Ensemble(members=members), "-and-".join(members)
    recipe = first.model_copy(
        update={
            "name": name if len(name) <= 64 else f"{name[:55]}-{digest(name, length=8)}",
            "detector": ensemble,
            "events": first.events.model_copy(update={"threshold": ensemble.threshold}),
            "training": None,
        }
    )
    models = tuple(job.models[0] for job in jobs)
    return make_job(jobs[0].store, recipe, models, jobs[0].settings)
