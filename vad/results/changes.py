"""Reads back the `changes` table, in which each row names a picture before and one after."""

from contextlib import suppress
from typing import Any

from vad.store import paths
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import CHANGES


def stored_changes(store: Store, record: VideoRecord, recipe: str) -> list[dict[str, Any]]:
    """The rows of `changes` that a recipe has stored for one video."""
    scoring = record.scorings.get(recipe)
    if scoring and scoring.zones and CHANGES.name in scoring.tables:
        with suppress(FileNotFoundError):  # A run announces a file before it writes it.
            path = paths.video_file(CHANGES.name, recipe, record.video_id)
            return store.read_table(path).to_pylist()
    return []
