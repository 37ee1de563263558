"""Checks that a worker has the same source and store as the driver, before it starts work."""

import socket
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from vad.errors import Inaccessible, InputError, StorageError
from vad.fs import storage_for
from vad.store import paths
from vad.store.store import Store

JOB_FOLDER = "/runtime_resources/working_dir_files/"
SHARE = "use S3, or a share that every node mounts at that path"


@dataclass(frozen=True)
class AccessCheck:
    store: Store
    source: str | None  # A folder.
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def check(self) -> None:
        """Raise InputError if this node cannot see them, since its results would be lost."""
        with suppress(StorageError):  # The work itself will meet it, and report it.
            _check(self)


@lru_cache(maxsize=1)
def _check(access: AccessCheck) -> None:
    node, store, source = f"the Ray node {socket.gethostname()}", access.store, access.source
    is_in_s3 = store.root.startswith("s3://")
    advice = "give every node the S3 settings that the driver has" if is_in_s3 else SHARE
    try:
        is_seen = store.has(paths.MARKER)
    except Inaccessible:
        is_seen = False
    if not is_seen:
        raise InputError(f"{store.root}: {node} cannot see this store; {advice}")
    if source and not source.startswith("s3://") and not storage_for(source).children(source):
        raise InputError(f"{source}: {node} cannot see this folder; {SHARE}")


def refuse_job_folder(store: Store) -> None:
    if JOB_FOLDER in store.root:
        raise InputError(
            f"{store.root.rpartition('/')[2]}: would lie in the job's copy of --working-dir, which "
            f"Ray deletes; {SHARE}"
        )
