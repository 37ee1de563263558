"""The stages of a recipe, in the order in which they run."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from vad.encoders.imported import Imported
from vad.errors import InputError
from vad.parts import import_subclass
from vad.recipe import Recipe
from vad.stages.base import CameraStage, ChunkStage, FrameStage, Stage
from vad.stages.decode import Decode, ImportedFeatures
from vad.stages.detect import Detect
from vad.stages.embed import Embed
from vad.stages.job import Job
from vad.stages.objects.changes import FindChanges
from vad.stages.objects.detect import DetectObjects
from vad.stages.objects.link import LinkObjects
from vad.stages.objects.movers import FindMovers
from vad.stages.objects.rows import tracking_period_s
from vad.stages.objects.track import TrackObjects
from vad.stages.threshold import Threshold
from vad.store import paths
from vad.store.store import Store
from vad.store.tables import BUILT_IN, FEATURES, Table

TABLE_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")


class Graph:
    """The built-in stages, made from a recipe's parts, and then those that it lists."""

    def __init__(self, recipe: Recipe) -> None:
        options = {name: value for name, value in recipe if name in Decode.model_fields}
        self.reads_footage = not isinstance(recipe.encoder, Imported)
        built_in: list[Stage] = []
        if self.reads_footage:
            self.decode = Decode(**options)
            built_in += [_embed(recipe), *_object_stages(recipe)]
        else:
            self.decode = ImportedFeatures.model_validate(options | {"encoder": recipe.encoder})
        self.has_objects = self.reads_footage and recipe.objects is not None
        detect = Detect(
            detector=recipe.detector,
            step_s=recipe.step_s,
            has_motion=self.reads_footage,
            has_objects=self.has_objects,
        )
        built_in += [
            detect,
            Threshold(detect=detect, rules=recipe.rules, has_objects=self.has_objects),
        ]
        self.stages: list[Stage] = []
        self.tables: dict[str, Table] = {}
        self.writers: dict[str, Stage] = {}  # By table.
        for stage in (self.decode, *built_in):
            self._add(stage)
        for listed in recipe.stages:
            try:
                self._add(self._checked(_listed_stage(listed)))
            except ValueError as error:
                raise InputError(f"{recipe.name}: stages: {error}") from error
        self.frame_stages = [stage for stage in self.stages if isinstance(stage, FrameStage)]
        self.chunk_stages = [stage for stage in self.stages if isinstance(stage, ChunkStage)]
        self.camera_stages = [stage for stage in self.stages if isinstance(stage, CameraStage)]

    def keys(self) -> dict[str, str]:
        """By table, the key of the stage that writes it."""
        keys: dict[str, str] = {}
        for stage in self.stages:
            keys |= dict.fromkeys((table.name for table in stage.writes), stage.key(keys))
        return keys

    def versions(self) -> dict[str, list[int]]:
        """By table, the `versions` of the stage that writes it, unless all are 1."""
        return {name: stage.versions() for name, stage in self.writers.items() if stage.versions()}

    def video_tables(self) -> list[str]:
        """The camera stages' tables other than the timeline. Each has one file for each video."""
        tables = (table for stage in self.camera_stages for table in stage.writes)
        return [table.name for table in tables if not table.is_partitioned]

    def inputs_of(self, stages: Iterable[Stage]) -> set[str]:
        """The tables that these stages read, directly or through other stages."""
        if not (names := {name for stage in stages for name in stage.reads}):
            return names
        return names | self.inputs_of(self.writers[name] for name in names)

    def _add(self, stage: Stage) -> None:
        self.stages.append(stage)
        for table in stage.writes:
            self.tables[table.name], self.writers[table.name] = table, stage

    def _checked(self, stage: Stage) -> Stage:
        """Raise ValueError unless the stage can follow those that the graph has so far."""
        title = type(stage).__name__
        if isinstance(stage, FrameStage) and stage.reads:
            raise ValueError(f"{title} is shown the source's frames, and cannot read a table too")
        if stage.scope == "chunk" and not self.reads_footage:
            raise ValueError(f"{title} works on chunks of footage, which imported features lack")
        for name in (*stage.reads, *stage.optional_reads):
            if name not in self.writers:
                raise ValueError(
                    f"{title} reads {name!r}, which no stage before it writes; there are "
                    f"{', '.join(self.writers)}"
                )
            if stage.scope == "chunk" and self.writers[name].scope != "chunk":
                raise ValueError(f"{title} works on a chunk, and {name!r} is made of whole videos")
        for table in stage.writes:
            if table.name in {*self.tables, *BUILT_IN, *paths.RESERVED}:
                raise ValueError(f"{title} writes {table.name!r}, and that name is taken")
            if not TABLE_NAME.fullmatch(table.name):
                raise ValueError(f"{title}: use a-z, 0-9 and _ for the table {table.name!r}")
        return stage


def make_job(
    store: Store,
    recipe: Recipe,
    models: tuple[str, ...] = (),
    settings: dict[str, Any] | None = None,
) -> Job:
    return Job(store, recipe, Graph(recipe).keys(), models, settings or {})


def features_key(recipe: Recipe) -> str:
    """The key of a recipe's embeddings. It imports none of the stages that the recipe lists."""
    return Graph(recipe.model_copy(update={"stages": ()})).keys()[FEATURES.name]


def _embed(recipe: Recipe) -> Embed:
    return Embed(
        encoder=recipe.encoder,
        sampler=recipe.sampler,
        sum_of=recipe.sum_of,
        needs_every_frame=recipe.detector.needs_every_frame,
    )


def _object_stages(recipe: Recipe) -> list[Stage]:
    if not (objects := recipe.objects):
        return []
    looks = objects.model_dump(include=set(FindMovers.model_fields))
    return [
        FindMovers(period_s=tracking_period_s(recipe.sampler), **looks),
        DetectObjects(model=objects),
        LinkObjects(confidence=objects.confidence, step_s=recipe.step_s, embed=_embed(recipe)),
        TrackObjects(),
        FindChanges(stay_s=objects.stay_s),
    ]


def _listed_stage(listed: dict[str, Any]) -> Stage:
    """Raise ValueError if there is no such stage, or its options are wrong."""
    options = dict(listed)
    kind = import_subclass(path := str(options.pop("name", "")), Stage)
    if not issubclass(kind, FrameStage | ChunkStage | CameraStage) or not kind.writes:
        raise ValueError(f"{path} should be a FrameStage, ChunkStage or CameraStage with `writes`")
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        cause = "no such key" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise ValueError(": ".join(filter(None, [path, key, cause]))) from error
