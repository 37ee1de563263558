"""Loads a job's models once in each process, at the revisions that the store has pinned."""

import logging
from typing import Generic, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from vad.encoders.base import Encoder, LoadedTower
from vad.encoders.gpu_use import uses_gpu
from vad.objects.model import ObjectModel
from vad.objects.networks.base import ObjectNetwork
from vad.options import digest
from vad.stages.job import Job
from vad.store import paths

log = logging.getLogger("vad")


Network = TypeVar("Network", covariant=True)
Model = TypeVar("Model", Encoder, ObjectModel)


class _Loadable(Protocol[Network]):
    @property
    def title(self) -> str: ...

    def load(self) -> Network: ...


class _NetworkCache(Generic[Network]):
    """Holds the network that was loaded last, and any that are pinned."""

    def __init__(self) -> None:
        self._last: tuple[object, Network] | None = None
        self._pinned: dict[str, Network] = {}

    def of(self, model: _Loadable[Network], key: str) -> Network:
        if key in self._pinned:
            return self._pinned[key]
        slot, last = (key, uses_gpu.get()), self._last
        if not last or last[0] != slot:
            self._last = last = None  # Two models may not fit in memory.
            self._last = last = slot, model.load()
            log.debug("Loaded %s; GPU: %s", model.title, uses_gpu.get())
        return last[1]

    def pin(self, model: _Loadable[Network], key: str) -> None:
        """Keep a network loaded, for a process that takes turns with several."""
        self._pinned[key] = self.of(model, key)

    def release(self) -> None:
        self._last = None


towers = _NetworkCache[LoadedTower]()
object_networks = _NetworkCache[ObjectNetwork]()


def encoder_of(job: Job) -> Encoder:
    """The job's encoder, at the revision that the store has saved for it, if any."""
    return at_saved_revision(job, job.recipe.encoder)


def at_saved_revision(job: Job, model: Model) -> Model:
    """The model at the revision that the store has saved for it, if any."""
    if (path := _revision_path(model)) and job.store.has(path):
        return model.model_copy(update={"revision": job.store.read_json(path)["revision"]})
    return model


def save_revision(job: Job, model: Encoder | ObjectModel | None = None) -> None:
    """Pin a model's commit in the store, if the recipe names none. The default is the encoder.

    The model's `main` branch can change, and another machine would then store other
    results under the same key.
    """
    model = model or job.recipe.encoder
    if (path := _revision_path(model)) and not job.store.has(path):
        saved = {"model": model.title, "revision": model.fetch_revision()}
        job.store.create()
        job.store.write_json(path, saved)


def _revision_path(model: Encoder | ObjectModel) -> str | None:
    if not model.has_floating_revision():
        return None
    return f"{paths.REVISIONS}/{model.identity()}.json"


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
