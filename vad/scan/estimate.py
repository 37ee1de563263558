"""How long footage is before it is read, and what it will cost in disk."""

import shutil
from collections.abc import Sequence

from vad import wording
from vad.errors import VadError
from vad.fs.local import to_path
from vad.stages.base import Stage
from vad.store.records import VideoRecord
from vad.store.store import Store

USUAL_BYTES_PER_S = 250_000
LAST_FREE_BYTES = 50 * 10**6  # Left so that the ledger and the tables can still be written.


def footage_seconds(records: Sequence[VideoRecord]) -> list[float]:
    """Each video's length. One whose header gives none is taken to have the others' bit rate."""
    known = [record for record in records if record.duration_s]
    seconds = sum(record.duration_s or 0 for record in known)
    rate = sum(record.file.size for record in known) / seconds if known else USUAL_BYTES_PER_S
    return [
        record.duration_s or (0.0 if record.status == "unreadable" else record.file.size / rate)
        for record in records
    ]


def store_bytes(stages: Sequence[Stage], seconds: float, files: int) -> tuple[int, int]:
    """The bytes that this footage will take: if nothing moves, and if something always does."""
    costs = [stage.cost() for stage in stages]
    quiet, busy = (
        round(sum(max(seconds * c.stored_bytes[case], files * c.least_bytes) for c in costs))
        for case in (0, 1)
    )
    return quiet, busy


def core_seconds(stages: Sequence[Stage], seconds: float) -> tuple[float, float]:
    """What these stages will take of one core: if nothing moves, and if something always does."""
    quiet, busy = (seconds * sum(stage.cost().core_s[case] for stage in stages) for case in (0, 1))
    return quiet, busy


def free_bytes(store: Store) -> int | None:
    """The room on the store's disk, or None for a bucket."""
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
