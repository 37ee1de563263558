"""The settings behind each kind of frames in a store, to tell a user which they forgot."""

import json
from typing import Any

from vad.encoders.imported import DEFAULT_SET
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.store import paths
from vad.store.store import Store
from vad.store.tables import FRAMES

MOST_DIFFERENCES = 3


def save_sampler(job: Job) -> None:
    if not job.store.has(path := f"{paths.SAMPLERS}/{job.key(FRAMES)}.json"):
        saved = {"recipe": job.recipe.name, "settings": _settings(job)}
        job.store.write_json(path, saved | {"versions": Graph(job.recipe).decode.versions()})


def has_older_frames(job: Job) -> bool:
    """Whether the store has the frames of these settings only from another version of decoding."""
    if job.store.has(f"{paths.SAMPLERS}/{job.key(FRAMES)}.json"):
        return False
    settings, versions = _settings(job), Graph(job.recipe).decode.versions()
    return any(
        saved["settings"].items() <= settings.items() and saved.get("versions", []) != versions
        for saved in _other_samplers(job)
    )


def imported_sets(store: Store) -> dict[str, int]:
    """For each name that features were imported under, the length of its vectors."""
    return store.read_json(paths.IMPORTED) if store.has(paths.IMPORTED) else {}


def lacks_frames(job: Job, what: str = "no frames") -> str:
    """The message for a store without the job's frames, with the command that would make them."""
    store, name = job.store, job.recipe.name
    if sets := imported_sets(store):
        options = "--set encoder.name=imported"
        if list(sets) != [DEFAULT_SET]:
            options += " --set encoder.model=NAME"
        return (
            f"{store.root}: holds imported features ({', '.join(sets)}), and {what} for {name}; "
            f"train a recipe with {options}"
        )
    if not Graph(job.recipe).reads_footage:
        return f"{store.root}: holds no imported features; `vad import` brings them in"
    if job.models:
        return (
            f"{store.root}: holds {what} made with the sampler settings that the model "
            f"{name} needs; run `vad extract SOURCE STORE --model {job.models[0]}`"
        )
    message = (
        f"{store.root}: holds {what} made with the sampler settings of {name}; run "
        "`vad extract` with the same --recipe and --set"
    )
    if others := sorted(_options_for(sampler, job) for sampler in _other_samplers(job)):
        message += f". It has frames made with {', or '.join(others)}"
    return message


def _other_samplers(job: Job) -> list[dict[str, Any]]:
    files = set(job.store.children(paths.SAMPLERS)) - {f"{job.key(FRAMES)}.json"}
    return [job.store.read_json(f"{paths.SAMPLERS}/{file}") for file in files if file[0] != "."]


def _settings(job: Job) -> dict[str, Any]:
    sampler = job.recipe.sampler.model_dump(mode="json")
    own = job.recipe.model_dump(include={"step_s", "decoder", "skip_up_to_s"})
    return own | {f"sampler.{key}": value for key, value in sampler.items()}


def _options_for(saved: dict[str, Any], job: Job) -> str:
    """The options that would make the job use a saved sampler's frames."""
    wanted = _settings(job)
    changes = [
        f"--set {key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in saved["settings"].items()
        if wanted.get(key) != value
    ]
    return (
        " ".join(changes) if len(changes) <= MOST_DIFFERENCES else f"the recipe {saved['recipe']}"
    )
