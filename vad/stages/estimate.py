"""How long footage is before it is read, and what it will cost in disk."""

import shutil
from collections.abc import Sequence

from vad import wording
from vad.errors import VadError
from vad.recipe import Recipe
from vad.storage.local import to_path
from vad.store.records import VideoRecord
from vad.store.store import Store

USUAL_BYTES_PER_S = 250_000
# Measured on CCTV footage.
VECTOR_BYTES, MOTION_STEP_BYTES, TIMELINE_STEP_BYTES, FILE_BYTES = 3000, 500, 25, 12_000
LAST_FREE_BYTES = 50 * 10**6  # Left so that the ledger and the tables can still be written.


def footage_seconds(records: Sequence[VideoRecord]) -> list[float]:
    """A file whose header says nothing is taken to have the bit rate of the others."""
    known = [record for record in records if record.duration_s]
    seconds = sum(record.duration_s or 0 for record in known)
    rate = sum(record.file.size for record in known) / seconds if known else USUAL_BYTES_PER_S
    return [
        record.duration_s or (0.0 if record.status == "unreadable" else record.file.size / rate)
        for record in records
    ]


def kept_frames(recipe: Recipe, seconds: float) -> tuple[float, float]:
    """If nothing moves, and if something always does."""
    quiet, busy = recipe.sampler.frames_per_s()
    return seconds * quiet, seconds * busy


def store_bytes(recipe: Recipe, seconds: float, files: int) -> tuple[int, int]:
    """If nothing moves, and if something always does."""
    frame = recipe.sampler.bytes_per_frame() + VECTOR_BYTES / recipe.sum_of
    steps = seconds / recipe.step_s
    fixed = files * FILE_BYTES + steps * TIMELINE_STEP_BYTES
    quiet, busy = kept_frames(recipe, seconds)
    return (
        round(fixed + max(quiet, files) * frame),
        round(fixed + max(busy, files) * frame + steps * MOTION_STEP_BYTES),
    )


def free_bytes(store: Store) -> int | None:
    """None for a bucket."""
    if store.root.startswith("s3://"):
        return None
    path = to_path(store.root)
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


def disk_warning(needed: tuple[int, int], free: int | None) -> str | None:
    if free is None or needed[1] < free:
        return None
    return (
        f"the store's disk {'will' if needed[0] >= free else 'may'} fill up: this needs "
        f"{wording.size(needed[0])} to {wording.size(needed[1])}, and {wording.size(free)} is free"
    )


def check_room(store: Store) -> None:
    if (free := free_bytes(store)) is not None and free < LAST_FREE_BYTES:
        raise VadError(f"{store.root}: its disk is nearly full; make room and run again")
