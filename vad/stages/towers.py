"""Loads a job's encoder once in each process, at the revision that the store has pinned."""

import logging

import numpy as np
import pyarrow as pa

from vad.encoders.base import Encoder, LoadedTower
from vad.encoders.gpu_use import uses_gpu
from vad.options import digest
from vad.stages.job import Job
from vad.store import paths

log = logging.getLogger("vad")


class _TowerCache:
    """Holds the tower that was loaded last, and any that are pinned."""

    def __init__(self) -> None:
        self._last: tuple[object, LoadedTower] | None = None
        self._pinned: dict[str, LoadedTower] = {}

    def of(self, encoder: Encoder, key: str) -> LoadedTower:
        if key in self._pinned:
            return self._pinned[key]
        slot, last = (key, uses_gpu.get()), self._last
        if not last or last[0] != slot:
            self._last = last = None  # Two models may not fit in memory.
            self._last = last = slot, encoder.load()
            log.debug("Loaded %s; GPU: %s", encoder.title, uses_gpu.get())
        return last[1]

    def pin(self, encoder: Encoder, key: str) -> None:
        """Keep a tower loaded, for a process that takes turns with several."""
        self._pinned[key] = self.of(encoder, key)

    def release(self) -> None:
        self._last = None


towers = _TowerCache()


def encoder_of(job: Job) -> Encoder:
    """The job's encoder, at the revision that the store has saved for it, if any."""
    if (path := _revision_path(job)) and job.store.has(path):
        revision = job.store.read_json(path)["revision"]
        return job.recipe.encoder.model_copy(update={"revision": revision})
    return job.recipe.encoder


def save_revision(job: Job) -> None:
    """Pin the model's commit in the store, if the recipe names none.

    The model's `main` branch can change, and another machine would then store other
    embeddings under the same key.
    """
    if (path := _revision_path(job)) and not job.store.has(path):
        encoder = job.recipe.encoder
        saved = {"model": encoder.title, "revision": encoder.fetch_revision()}
        job.store.create()
        job.store.write_json(path, saved)


def _revision_path(job: Job) -> str | None:
    encoder = job.recipe.encoder
    if not encoder.has_floating_revision():
        return None
    return f"{paths.REVISIONS}/{encoder.identity()}.json"


def prompt_embeddings(job: Job) -> dict[str, np.ndarray]:
    """The embedding of each of the detector's sentences. The store keeps them for the workers."""
    encoder, texts = job.recipe.encoder, job.recipe.detector.texts()
    if not texts:
        return {}
    path = paths.sentences(digest(encoder.identity(), texts))
    if not job.store.has(path):
        vectors = encoder_of(job).sentence_vectors(texts)
        job.store.create()
        job.store.write_table(path, pa.table({"text": texts, "vector": list(vectors)}))
    table = job.store.read_table(path)
    return dict(zip(table["text"].to_pylist(), table["vector"].to_numpy(), strict=True))
