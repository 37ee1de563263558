"""The tables that stages write. docs/store.md explains the columns of the built-in ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from vad.store import paths
from vad.store.schemas import BOX, HEAT, INSTANT, SECONDS, SHARE, SPAN, TEXT
from vad.store.store import Store, to_parquet

CELL = pa.struct(
    {"row": pa.int8(), "col": pa.int8()}
    | dict.fromkeys(["cover", "lasting", "speed", "reversal", "right", "down"], SHARE)
)
# Arrow reads a folder named recipe=… as this type, and refuses a column that disagrees with it.
PARTITION = pa.dictionary(pa.int32(), TEXT)


@dataclass(frozen=True)
class Table:
    """A stage's output. Each row also gets a `video_id` and a `key_column`.

    That column holds a chunk stage's key, or for a camera stage the recipe's name.
    """

    name: str
    columns: Mapping[str, pa.DataType]
    holds_pictures: bool  # `vad prune` removes such a table even without --everything.
    key_column: str = "stage"
    rows_per_group: int | None = None  # For a table that is read a few rows at a time.
    is_partitioned: bool = False  # Its folders name the recipe, the camera and the date.

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({"video_id": TEXT, self.key_column: TEXT, **self.columns})

    def of_rows(self, rows: list[dict[str, Any]]) -> pa.Table:
        """These rows with the table's own columns, as a stage returns them."""
        return pa.Table.from_pylist(rows, pa.schema(self.columns))

    def as_stored(self, rows: pa.Table, video_id: str, key: str) -> pa.Table:
        """A stage's rows with the table's full schema."""
        constants = {self.key_column: key}
        if "video_id" not in self.columns:
            constants["video_id"] = video_id
        arrays = [
            pa.repeat(constants[field.name], len(rows)).cast(field.type)
            if field.name in constants
            else rows[field.name].cast(field.type)
            for field in self.schema
        ]
        return pa.table(arrays, schema=self.schema).replace_schema_metadata(rows.schema.metadata)


SPAN_COLUMNS = {"start_s": SECONDS, "end_s": SECONDS}
FRAMES = Table(
    "frames",
    {
        "time_s": SECONDS,
        **SPAN_COLUMNS,
        "motion": pa.float32(),
        "kept_for": TEXT,
        "jpeg": pa.binary(),
        "close_up": pa.binary(),
        "packet": pa.large_binary(),
    },
    holds_pictures=True,
    key_column="sampler",
    rows_per_group=8,  # Training reads runs of this many frames.
)
MOTION = Table(
    "motion",
    {**SPAN_COLUMNS, "cells": pa.list_(CELL), "box": BOX},
    holds_pictures=False,
    key_column="sampler",
)
VIEWS = Table(
    "views",
    {"start_s": SECONDS, "grain": SHARE, "colour": SHARE, "thumbnail": pa.binary()},
    holds_pictures=False,  # Its thumbnails are too small to show anyone, and scoring needs them.
    key_column="sampler",
)
FEATURES = Table(
    "features",
    {"time_s": SECONDS, **SPAN_COLUMNS, "kept_for": TEXT, "vector": pa.list_(pa.float32())},
    holds_pictures=False,
    key_column="encoder",
)
DETECTION_COLUMNS = {
    "label": TEXT,
    "picture_score": SHARE,
    "motion_score": SHARE,
    "reason": TEXT,
    "box": BOX,
    "heat": HEAT,
}
STEP_SCORES = Table(
    "step_scores",
    {
        **SPAN_COLUMNS,
        "state": TEXT,
        "score": pa.float64(),
        **DETECTION_COLUMNS,
        "alert": TEXT,
        "alert_box": BOX,
    },
    holds_pictures=False,
    key_column="recipe",
)
TIMELINES = Table(
    "timelines",
    {
        "recipe": PARTITION,
        **SPAN_COLUMNS,
        "starts_at": INSTANT,
        "state": TEXT,
        "score": SHARE,
        **DETECTION_COLUMNS,
    },
    holds_pictures=False,
    key_column="recipe",
    is_partitioned=True,
)

VECTOR = pa.list_(pa.float32())
NAMING_COLUMNS = {"label": TEXT, "detail": TEXT, "confidence": SHARE}
MOVERS = Table(
    "movers",
    {"time_s": SECONDS, "box": BOX, "is_solid": pa.bool_(), "is_bright": pa.bool_()},
    holds_pictures=False,
)
OBJECT_FRAMES = Table(
    "object_frames",
    {"time_s": SECONDS, "region": BOX, "jpeg": pa.binary()},
    holds_pictures=True,
)
DETECTIONS = Table(
    "detections", {"time_s": SECONDS, **NAMING_COLUMNS, "box": BOX}, holds_pictures=False
)
TRACKLETS = Table(
    "tracklets",
    {
        "tracklet_id": TEXT,
        **NAMING_COLUMNS,
        "weight": SHARE,
        "has_moved": pa.bool_(),
        "stays": pa.bool_(),
        "times_s": pa.list_(SECONDS),
        "boxes": pa.list_(BOX),
        "colours": VECTOR,
        # The rest describe its best picture.
        "best_s": SECONDS,
        "box": BOX,
        "quality": SHARE,
        "vector": VECTOR,
    },
    holds_pictures=False,
)
CROPS = Table(
    "crops",
    {"tracklet_id": TEXT, "time_s": SECONDS, "box": BOX, "jpeg": pa.binary()},
    holds_pictures=True,
)
OBJECTS = Table(
    "objects",
    {"time_s": SECONDS, "track_id": TEXT, **NAMING_COLUMNS, "box": BOX},
    holds_pictures=False,
    key_column="recipe",
)
# A track's row is in the file of the last video that it appears in.
TRACKS = Table(
    "tracks",
    {
        "track_id": TEXT,
        "camera": TEXT,
        **NAMING_COLUMNS,
        "starts_at": INSTANT,
        "ends_at": INSTANT,
        "duration_s": SECONDS,
        "spans": pa.list_(SPAN),
        # The rest describe its best picture, and the part of the track in that picture's video.
        "video_id": TEXT,
        **SPAN_COLUMNS,
        "best_s": SECONDS,
        "box": BOX,
        "tracklet_id": TEXT,
        "vector": VECTOR,
    },
    holds_pictures=False,
    key_column="recipe",
)
CROSSINGS = Table(
    "crossings",
    {
        **dict.fromkeys(["track_id", "camera", "zone", "label", "direction"], TEXT),
        "time_s": SECONDS,
        "crossed_at": INSTANT,
    },
    holds_pictures=False,
    key_column="recipe",
)
# What a rule found in one video. Rows of a camera that share `zone` and `subject` are one event.
RULE_COLUMNS = {
    "zone": TEXT,
    "subject": TEXT,
    "objects": pa.list_(TEXT),
    **SPAN_COLUMNS,
    "peak_s": SECONDS,
    "score": SHARE,
    "label": TEXT,
    "reason": TEXT,
    "box": BOX,
}
VISITS = Table("visits", RULE_COLUMNS, holds_pictures=False, key_column="recipe")
CHANGES = Table(
    "changes",
    {**RULE_COLUMNS, "before_video_id": TEXT, "before_s": SECONDS, "after_s": SECONDS},
    holds_pictures=False,
    key_column="recipe",
)
BUILT_IN = {
    table.name: table
    for table in (
        *(FRAMES, MOTION, VIEWS, FEATURES, STEP_SCORES, TIMELINES),
        *(MOVERS, OBJECT_FRAMES, DETECTIONS, TRACKLETS, CROPS),
        *(OBJECTS, TRACKS, CROSSINGS, VISITS, CHANGES),
    )
}


def register_table(store: Store, table: Table) -> None:
    """Describe a table in the store, so that `query` and `prune` know it without its stage."""
    if table.name not in BUILT_IN:
        description = table.schema.with_metadata({"holds_pictures": str(table.holds_pictures)})
        store.update(paths.table_description(table.name), to_parquet(description.empty_table()))


def stored_tables(store: Store) -> dict[str, Table]:
    """By name, the built-in tables and every other that a stage has written in this store."""
    tables = dict(BUILT_IN)
    for file in store.children(paths.TABLES):
        name, _, suffix = file.partition(".")
        if name and suffix == "parquet":
            schema = store.read_table(paths.table_description(name)).schema
            _, key, *columns = schema
            holds_pictures = schema.metadata[b"holds_pictures"] == b"True"
            tables[name] = Table(name, {c.name: c.type for c in columns}, holds_pictures, key.name)
    return tables
