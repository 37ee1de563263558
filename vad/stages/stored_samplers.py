"""The settings behind each kind of frames in a store, to tell a user which they forgot."""

import json
from typing import Any

from vad.encoders.imported import DEFAULT_SET, Imported
from vad.stages.importing import imported_sets
from vad.stages.job import Job
from vad.store import paths

MOST_DIFFERENCES = 3


def note_sampler(job: Job) -> None:
    if not job.store.has(path := f"{paths.SAMPLERS}/{job.keys.sampler}.json"):
        job.store.write_json(path, {"recipe": job.recipe.name, "settings": _settings(job)})


def lacks_frames(job: Job, what: str = "no frames") -> str:
    store, name = job.store, job.recipe.name
    if sets := imported_sets(store):
        return (
            f"{store.root}: holds imported features ({', '.join(sets)}), and {what} for {name}; "
            "train a recipe with --set encoder.name=imported"
            + " --set encoder.model=NAME"
            * (list(sets) != [DEFAULT_SET])
        )
    if isinstance(job.recipe.encoder, Imported):
        return f"{store.root}: holds no imported features; `vad import` brings them in"
    if job.models:
        return (
            f"{store.root}: holds {what} made with the sampler settings that the model "
            f"{name} needs; run `vad extract SOURCE STORE --model {job.models[0]}`"
        )
    files = set(store.children(paths.SAMPLERS)) - {f"{job.keys.sampler}.json"}
    notes = [store.read_json(f"{paths.SAMPLERS}/{file}") for file in files if file[0] != "."]
    others = ", or ".join(sorted(_options_for(note, job) for note in notes))
    return (
        f"{store.root}: holds {what} made with the sampler settings of {name}; run "
        "`vad extract` with the same --recipe and --set"
        + f". It has frames made with {others}"
        * bool(others)
    )


def _settings(job: Job) -> dict[str, Any]:
    sampler = job.recipe.sampler.model_dump(mode="json")
    own = job.recipe.model_dump(include={"step_s", "decoder", "skip_up_to_s"})
    return own | {f"sampler.{key}": value for key, value in sampler.items()}


def _options_for(note: dict[str, Any], job: Job) -> str:
    wanted = _settings(job)
    changes = [
        f"--set {key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in note["settings"].items()
        if wanted.get(key) != value
    ]
    return " ".join(changes) if len(changes) <= MOST_DIFFERENCES else f"the recipe {note['recipe']}"
