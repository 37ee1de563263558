"""Reads back the `changes` table, in which each row names a picture before and one after."""

from contextlib import suppress
from typing import Any

from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import CHANGES
from vad.threads import map_in_threads


def stored_changes(store: Store, record: VideoRecord, recipe: str) -> list[dict[str, Any]]:
    """The rows of `changes` that a recipe has stored for one video."""
    scoring = record.scorings.get(recipe)
    if scoring and scoring.zones and CHANGES.name in scoring.tables:
        with suppress(FileNotFoundError):  # A run announces a file before it writes it.
            path = paths.video_file(CHANGES.name, recipe, record.video_id)
            return store.read_table(path).to_pylist()
    return []


def pictured_moments(store: Store, ledger: Ledger, recipe: str) -> list[tuple[str, float]]:
    """The video id and offset of the before and the after picture of each of a recipe's changes."""
    moments = []
    for rows in map_in_threads(lambda record: stored_changes(store, record, recipe), ledger):
        for row in rows:
            if row["before_video_id"]:
                moments.append((row["before_video_id"], row["before_s"]))
            moments.append((row["video_id"], row["after_s"]))
    return moments
