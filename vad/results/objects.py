"""Finds out which footage has objects, so that a question about them never gets a false "none"."""

from collections.abc import Collection, Iterable

from vad import wording
from vad.archive.placement import Place
from vad.errors import InputError
from vad.recipe import built_in, load_recipe
from vad.registry.upgrades import pinned_recipes
from vad.results.problems import Problem
from vad.stages.job import Job
from vad.store.records import VideoRecord
from vad.store.store import Store


def videos_without_objects(
    store: Store, records: Iterable[VideoRecord], recipes: Collection[str], asker: str
) -> int:
    """How many of the videos that these recipes have scored have no objects under any of them.

    Raises InputError if that is all of them. `asker` is the option that needs the objects.
    """
    scored = [record for record in records if any(map(record.has_results, recipes))]
    lacking = [record for record in scored if not any(map(record.has_objects, recipes))]
    if lacking and len(lacking) == len(scored):
        name = "default" if "default" in recipes else min(recipes)
        raise InputError(
            f"{asker}: the selected footage was scored without objects; {_remedy(store, name)}"
        )
    return len(lacking)


def check_object_rules(
    job: Job, places: Iterable[Place], records: Iterable[VideoRecord]
) -> list[Problem]:
    """Raise InputError if a recipe with no objects would leave a rule of these places unapplied.

    It returns a warning instead for a camera to which another recipe applies the same rules.
    `records` are the store's videos.
    """
    if job.recipe.objects is not None:
        return []
    ruled = {p.camera: p for p in places if any(zone.needs_objects for zone in p.zones)}
    applied_by = {
        record.place.camera: name
        for record in records
        if (place := ruled.get(record.place.camera))
        for name, scoring in record.scorings.items()
        if name != job.recipe.name and record.has_objects(name) and scoring.zones == place.zones_key
    }
    problems = []
    for camera, place in sorted(ruled.items()):
        zone = next(zone for zone in place.zones if zone.needs_objects)
        cause = f'the zone "{zone.name}" needs objects, which {job.recipe.name} does not look for'
        if camera not in applied_by:
            raise InputError(f"{camera}: {cause}; {_remedy(job.store, job.recipe.name)}")
        advice = f"its rule holds only in footage that {applied_by[camera]} has scored"
        problems.append(Problem(camera, "warning", f"{cause}; {advice}"))
    return problems


def describe_lacking(count: int) -> str:
    """A sentence on the videos that a question about objects could not cover."""
    return f"Not searched for objects: {wording.count(count, 'video')}, scored without them."


def _remedy(store: Store, recipe: str) -> str:
    """How to make a recipe of this store look for objects."""
    is_outdated = (
        recipe in built_in()
        and load_recipe(recipe).objects is not None
        and load_recipe(recipe, pinned=pinned_recipes(store)).objects is None
    )
    if is_outdated:
        return f"the store keeps an older {recipe}, so run `vad scan` or `vad score` with --upgrade"
    return "to find them, scan or watch with --set objects=true"
