"""The stage that turns stored frames into the `features` table."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vad.encoders.base import Encoder, LoadedTower
from vad.encoders.clips import encode_runs
from vad.encoders.embedding_reuse import reused_embeddings
from vad.encoders.gpu_use import using_gpu
from vad.motion.pairs import period_index
from vad.options import Options, digest
from vad.recipe import name_from
from vad.samplers.base import Sampler
from vad.samplers.dfpicker import from_jpeg
from vad.stages.base import ChunkContext, ChunkStage, Cost, Resources, Say, Tables
from vad.stages.job import Job
from vad.stages.towers import encoder_of, save_revision, towers
from vad.store import rows
from vad.store.extraction import ChunkRecord
from vad.store.tables import FEATURES, FRAMES

MODEL_WORKER_BYTES = 10**9
# Measured on CCTV footage.
VECTOR_BYTES = 3000
UNREUSED_SHARE = 0.6  # Of the whole frames that have a close-up, those that are still encoded.


class Embed(ChunkStage):
    reads = (FRAMES.name,)
    writes = (FEATURES,)

    encoder: Encoder
    sampler: Sampler  # It reads the frames back.
    sum_of: int
    needs_every_frame: bool

    def run(self, inputs: Tables, context: ChunkContext) -> Tables:
        if not len(frames := inputs[FRAMES.name]):
            return {}
        # No clip reaches across the end of a period, where the file may have been cut.
        periods = [
            period_index(time_s, self.sampler.period_s) for time_s in frames["time_s"].to_pylist()
        ]
        edges = [0, *(np.flatnonzero(np.diff(periods)) + 1).tolist(), len(frames)]
        runs = list(map(range, edges, edges[1:]))
        encoder, tower = self._loaded(context)
        if encoder.reads_close_ups and self.sum_of == 1 and not frames["jpeg"].null_count:
            covered = [range(number, number + 1) for number in range(len(frames))]
            vectors = _with_close_ups(encoder, tower, frames, runs)
        else:
            pictures = self._pictures(tower, frames)
            clips, vectors = encode_runs(encoder, tower, pictures, runs, self.sum_of)
            covered = [clip.covered for clip in clips]
        features = rows.features_table(frames, covered, vectors)
        return {FEATURES.name: features.replace_schema_metadata(encoder.provenance())}

    def vectors_of(self, jpegs: list[bytes], context: ChunkContext) -> np.ndarray:
        """The embedding of each picture, by the tower that this stage uses."""
        return _encoded(*self._loaded(context), jpegs)

    def select(self, inputs: Tables, context: ChunkContext) -> Tables:
        if self.needs_every_frame or not context.may_skip_still_frames:
            return inputs
        return {FRAMES.name: inputs[FRAMES.name].filter(pc.field("kept_for") != "stillness")}

    def count(self, inputs: Tables, outputs: Tables) -> int:
        """The number of frames that were encoded."""
        return len(inputs[FRAMES.name])

    def is_enough(self, count: int, chunk: ChunkRecord) -> bool:
        return count == chunk.kept_frames or not self.needs_every_frame

    def key(self, keys: Mapping[str, str]) -> str:
        encoder = self.encoder
        options = encoder.identity(), encoder.precision, encoder.reuses_embeddings(), self.sum_of
        fingerprint = digest(keys[FRAMES.name], *options, *self.versions(), length=8)
        return f"{name_from(encoder.name)}-{fingerprint}"

    def parts(self) -> list[Options]:
        return [self.encoder]

    def resources(self) -> Resources:
        return Resources(self.encoder.can_use_gpu(), MODEL_WORKER_BYTES)

    def cost(self) -> Cost:
        quiet, busy = self.sampler.frames_per_s()
        passes = 1.0  # Through the network, for each frame in which something moves.
        if self.encoder.reads_close_ups and self.sampler.pictures_per_frame() > 1:
            passes += UNREUSED_SHARE if self.encoder.reuses_embeddings() else 1.0
        pass_s, size = self.encoder.seconds_per_frame, VECTOR_BYTES / self.sum_of
        return Cost((quiet * pass_s, busy * passes * pass_s), (quiet * size, busy * size), size)

    def prepare(self, job: Job, say: Say) -> None:
        """Download the model once, and see that it loads before anything is decoded for it."""
        say(f"Loading {self.encoder.title}")
        with using_gpu(False):  # Only the workers need it there.
            encoder_of(job).tower()
        save_revision(job)

    def keep_loaded(self, job: Job) -> None:
        towers.pin(encoder_of(job), self.key_in(job))

    def _loaded(self, context: ChunkContext) -> tuple[Encoder, LoadedTower]:
        encoder = encoder_of(context.job)
        tower = towers.of(encoder, self.key_in(context.job))
        tower.threads = context.threads
        return encoder, tower

    def _pictures(self, tower: LoadedTower, frames: pa.Table) -> Iterable[Any]:
        if self.encoder.clip_frames() == 1 and not frames["jpeg"].null_count:
            return _as_it_reads(tower, frames["jpeg"].to_pylist())
        return self.sampler.pictures(rows.stored_pictures(frames))


def _as_it_reads(tower: LoadedTower, jpegs: list[bytes]) -> Iterable[Any]:
    return jpegs if tower.reads_jpegs else map(from_jpeg, jpegs)


def _encoded(encoder: Encoder, tower: LoadedTower, jpegs: list[bytes]) -> np.ndarray:
    return encode_runs(encoder, tower, _as_it_reads(tower, jpegs), [range(len(jpegs))], 1)[1]


def _with_close_ups(
    encoder: Encoder, tower: LoadedTower, frames: pa.Table, runs: list[range]
) -> np.ndarray:
    """For each frame, the unit-length sum of its embedding and its close-up's."""
    jpegs, close_ups, times_s = (frames[c].to_pylist() for c in ("jpeg", "close_up", "time_s"))
    encoded = partial(_encoded, encoder, tower)
    if not (numbers := [number for number, jpeg in enumerate(close_ups) if jpeg]):
        return encoded(jpegs)
    found = encoded([close_ups[number] for number in numbers])
    near, sources = np.zeros((len(jpegs), found.shape[1]), np.float32), np.arange(len(jpegs))
    near[numbers] = found
    for run in runs if encoder.reuses_embeddings() else ():
        part = slice(run.start, run.stop)
        sources[part] = np.add(run.start, reused_embeddings(jpegs[part], times_s[part], near[part]))
    wholes, source_rows = np.unique(sources, return_inverse=True)
    sums = encoded([jpegs[number] for number in wholes])[source_rows] + near
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)
