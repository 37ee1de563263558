"""Stored frames to the `features` table, and prompts to vectors."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from vad.encoders.base import Encoder, Tower
from vad.encoders.clips import encode_runs
from vad.encoders.gpu_use import UnusableGpu, uses_gpu
from vad.encoders.hub import HubEncoder
from vad.encoders.new_frames import lenders
from vad.errors import VadError
from vad.options import digest
from vad.recipe import Recipe
from vad.samplers.dfpicker import from_jpeg
from vad.samplers.pairs import tick
from vad.stages.extract import ChunkWork
from vad.stages.job import Job
from vad.store import paths, rows

log = logging.getLogger("vad")


class _Towers:
    """Holds the last that was loaded, so that a worker process loads it once."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[str, bool | None], Tower] = {}
        self._pinned: dict[str, Tower] = {}

    def of(self, encoder: Encoder, key: str) -> Tower:
        if (slot := (key, uses_gpu.get())) not in self._loaded:
            self._loaded.clear()
            self._loaded[slot] = self._pinned.get(key) or encoder.tower()
            log.debug(
                "Loaded %s on %s", encoder.title, getattr(self._loaded[slot], "device", "cpu")
            )
        return self._loaded[slot]

    def pin(self, job: Job) -> None:
        """For a process that takes turns with several."""
        self._pinned[job.keys.encoder] = self.of(encoder_of(job), job.keys.encoder)
        note_revision(job)


towers = _Towers()


def encoder_of(job: Job) -> Encoder:
    """The job's encoder, at the revision that the store has noted for it, if any."""
    if (path := _revision_path(job)) and job.store.has(path):
        revision = job.store.read_json(path)["revision"]
        return job.recipe.encoder.model_copy(update={"revision": revision})
    return job.recipe.encoder


def note_revision(job: Job) -> None:
    """Hold the store to this machine's revision of a model for which the recipe names none.

    Its `main` may move, and another machine would then put other vectors under the same key.
    """
    if (path := _revision_path(job)) and not job.store.has(path):
        encoder = job.recipe.encoder
        assert isinstance(encoder, HubEncoder)
        note = {"model": encoder.model, "revision": encoder.fetch().name}
        job.store.create()
        job.store.write_json(path, note)


def _revision_path(job: Job) -> str | None:
    encoder = job.recipe.encoder
    if not isinstance(encoder, HubEncoder) or encoder.commit or encoder.is_folder:
        return None
    return f"{paths.REVISIONS}/{encoder.identity()}.json"


def _provenance(encoder: Encoder) -> dict[str, str]:
    """What made the vectors. It is no column, so that files with and without it read as one."""
    if isinstance(encoder, HubEncoder) and encoder.commit and not encoder.is_folder:
        return {"model": encoder.model, "revision": encoder.commit}
    return {"model": str(encoder.title)}


def encode_chunk(job: Job, work: ChunkWork) -> ChunkWork:
    if not work.record:
        return work
    try:
        return replace(work, encoded_frames=_encode(job, work) if work.record.kept_frames else 0)
    except FileNotFoundError:
        return replace(work, record=None, setback="its stored frames are gone; scan it again")
    except UnusableGpu:  # No other chunk would fare better.
        raise
    except VadError as error:
        log.debug("Chunk %d of %s was not encoded", work.index, work.video.video_id, exc_info=True)
        return replace(work, setback=str(error))


def _encode(job: Job, work: ChunkWork) -> int:
    video_id, keys, recipe = work.video.video_id, job.keys, job.recipe
    frames = job.store.read_table(paths.chunk("frames", keys.sampler, video_id, work.index))
    if not work.encodes_stillness:
        frames = frames.filter([why != "stillness" for why in frames["kept_for"].to_pylist()])
    if len(frames):
        # No clip reaches across the end of a period, where the file may have been cut.
        periods = [tick(time_s, recipe.sampler.period_s) for time_s in frames["time_s"].to_pylist()]
        edges = [0, *(np.flatnonzero(np.diff(periods)) + 1).tolist(), len(frames)]
        runs = list(map(range, edges, edges[1:]))
        tower = towers.of(encoder := encoder_of(job), keys.encoder)
        if hasattr(tower, "pictures_at_once"):
            tower.pictures_at_once = work.threads
        if recipe.encoder.reads_close_ups and recipe.sum_of == 1 and not frames["jpeg"].null_count:
            owns = [range(number, number + 1) for number in range(len(frames))]
            vectors = _with_close_ups(recipe.encoder, tower, frames, runs)
        else:
            pictures = _pictures(recipe, tower, frames)
            clips, vectors = encode_runs(recipe.encoder, tower, pictures, runs, recipe.sum_of)
            owns = [clip.own for clip in clips]
        table = rows.features_table(frames, keys.encoder, owns, vectors)
        table = table.replace_schema_metadata(_provenance(encoder))
        job.store.write_table(paths.chunk("features", keys.encoder, video_id, work.index), table)
    return len(frames)


def _pictures(recipe: Recipe, tower: Tower, frames: pa.Table) -> Iterable[Any]:
    if recipe.encoder.clip_frames() == 1 and not frames["jpeg"].null_count:
        return _as_it_reads(tower, frames["jpeg"].to_pylist())
    return recipe.sampler.pictures(rows.stored_pictures(frames))


def _as_it_reads(tower: Tower, jpegs: list[bytes]) -> Iterable[Any]:
    return jpegs if getattr(tower, "reads_jpegs", False) else map(from_jpeg, jpegs)


def _with_close_ups(
    encoder: Encoder, tower: Tower, frames: pa.Table, runs: list[range]
) -> np.ndarray:
    """The whole picture tells the place, and the close-up what is done there."""
    jpegs, close_ups, times_s = (frames[c].to_pylist() for c in ("jpeg", "close_up", "time_s"))

    def encoded(chosen: list[bytes]) -> np.ndarray:
        return encode_runs(encoder, tower, _as_it_reads(tower, chosen), [range(len(chosen))], 1)[1]

    if not (numbers := [number for number, jpeg in enumerate(close_ups) if jpeg]):
        return encoded(jpegs)
    found = encoded([close_ups[number] for number in numbers])
    near, sources = np.zeros((len(jpegs), found.shape[1]), np.float32), np.arange(len(jpegs))
    near[numbers] = found
    for run in runs if encoder.borrows_frames() else ():
        part = slice(run.start, run.stop)
        sources[part] = np.add(run.start, lenders(jpegs[part], times_s[part], near[part]))
    wholes, source_rows = np.unique(sources, return_inverse=True)
    sums = encoded([jpegs[number] for number in wholes])[source_rows] + near
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def prepare_sentences(job: Job) -> str | None:
    """Encode the prompts unless the store has them, and return where they lie."""
    encoder, texts = job.recipe.encoder, job.recipe.detector.texts()
    if not texts:
        return None
    path = paths.sentences(digest(encoder.identity(), texts))
    if not job.store.has(path):
        vectors = encoder_of(job).sentence_vectors(texts)
        job.store.create()
        job.store.write_table(path, pa.table({"text": texts, "vector": list(vectors)}))
    return path


def read_sentences(job: Job, path: str | None) -> dict[str, np.ndarray]:
    if not path:
        return {}
    table = job.store.read_table(path)
    return dict(zip(table["text"].to_pylist(), table["vector"].to_numpy(), strict=True))
