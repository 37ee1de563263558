"""Stored frames to the `features` table, and prompts to vectors."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from vad.encoders.base import Encoder, PictureTower
from vad.encoders.siglip import Siglip
from vad.errors import VadError
from vad.options import digest
from vad.stages.extract import ChunkWork
from vad.stages.job import Job
from vad.store import paths, rows


@lru_cache(maxsize=1)
def _image_tower(encoder: Encoder, _key: str) -> PictureTower:
    """Loaded once in each worker process."""
    return encoder.image_tower()


def encode_chunk(job: Job, work: ChunkWork) -> ChunkWork:
    if not work.record:
        return work
    try:
        return replace(work, vector_count=_encode(job, work) if work.record.kept_frames else 0)
    except FileNotFoundError:
        return replace(work, record=None, setback="its stored frames are gone; scan it again")
    except VadError as error:
        return replace(work, setback=str(error))


def _encode(job: Job, work: ChunkWork) -> int:
    video_id, keys = work.video.video_id, job.keys
    frames = job.store.read_table(paths.chunk("frames", keys.sampler, video_id, work.index))
    if not work.encodes_stillness:
        frames = frames.filter([why != "stillness" for why in frames["kept_for"].to_pylist()])
    if len(frames):
        vectors = _image_tower(job.recipe.encoder, keys.encoder).encode(frames["jpeg"].to_pylist())
        path = paths.chunk("features", keys.encoder, video_id, work.index)
        job.store.write_table(path, rows.features_table(frames, keys.encoder, vectors))
    return len(frames)


def prepare_sentences(job: Job) -> str | None:
    """Encode the prompts unless the store has them, and return where they lie."""
    encoder, texts = job.recipe.encoder, job.recipe.detector.texts()
    if not texts or not isinstance(encoder, Siglip):
        return None
    path = paths.sentences(digest(encoder.identity(), texts))
    if not job.store.has(path):
        vectors = encoder.text_tower().encode(texts)
        job.store.create()
        job.store.write_table(path, pa.table({"text": texts, "vector": list(vectors)}))
    return path


def read_sentences(job: Job, path: str | None) -> dict[str, np.ndarray]:
    if not path:
        return {}
    table = job.store.read_table(path)
    return dict(zip(table["text"].to_pylist(), table["vector"].to_numpy(), strict=True))
