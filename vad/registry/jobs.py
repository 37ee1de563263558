"""Makes the jobs that --recipe and --model ask for."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from vad.errors import InputError
from vad.recipe import Settings, load_recipe
from vad.registry.models import model_jobs, own_models
from vad.registry.recipes import check_name, stored_jobs
from vad.registry.upgrades import check_versions, pinned_recipes
from vad.stages.graph import make_job
from vad.stages.job import Job
from vad.store.store import Store


def jobs_for(
    store: Store,
    recipe: str | Path | None,
    models: Sequence[str],
    settings: Settings,
    scores: bool,
    upgrades: bool = False,
) -> list[Job]:
    if recipe and models:
        raise InputError("give --recipe or --model, not both: a model carries its own recipe")
    if models:
        jobs = model_jobs(store, models, settings)
    elif scores and recipe and recipe in own_models(store):
        raise InputError(f"--recipe {recipe}: is a trained model; use --model {recipe}")
    else:
        loaded = load_recipe(
            recipe or "default", settings, None if upgrades else pinned_recipes(store)
        )
        jobs = [make_job(store, loaded)]
    for job in jobs if scores else []:
        if job.recipe.detector.awaits_training:
            raise InputError(
                f"--recipe {recipe}: learns from labels; run `vad extract`, then "
                f"`vad train STORE --recipe {recipe}`, then `vad score STORE --model NAME`"
            )
        check_name(store, job.recipe.name, is_model=bool(job.models))
    for job in [] if upgrades else jobs:
        check_versions(job)
    return jobs


def contenders(store: Store, recipes: Sequence[str], models: Sequence[str]) -> list[list[Job]]:
    """The jobs behind each recipe and model that is to be evaluated.

    A name that has results in the store means those results, with the settings that they had.
    """
    own, stored = own_models(store), store.recipe_names()
    if not recipes and not models:
        recipes = sorted({*stored, *own}) or ["default"]
    found: dict[str, list[Job]] = {}
    keys: dict[str, Mapping[str, str]] = {}
    for name, is_model in [*((r, False) for r in recipes), *((m, True) for m in models)]:
        ensemble = "-and-".join(sorted(name.split("-and-")))
        if name in stored or ensemble in stored:
            jobs = stored_jobs(store, name if name in stored else ensemble)
        elif is_model or name in own:
            jobs = jobs_for(store, None, [name], (), scores=True)
        else:
            jobs = jobs_for(store, name, (), (), scores=True)
        found[jobs[-1].recipe.name] = jobs
        for job in jobs:
            if keys.setdefault(job.recipe.name, job.keys) != job.keys:
                raise InputError(
                    f"{name}: needs {job.recipe.name} with other settings than another that is "
                    "measured; name one at a time with --model or --recipe"
                )
    return list(found.values())
