"""Streams stored frames to a training worker through Ray Data, in the order asked for."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import ray.data

from vad.learn.labelled import FrameShelf
from vad.pipeline.ray_data import quiet_context
from vad.training.batches import Sample

READER_CPUS = 0.25
FRAMES_PER_READ = 256
READ_THREADS = 8  # A bucket answers slowly, but to many at once.


def stream_frames(
    shelf: FrameShelf, samples: Sequence[Sample], readers: int
) -> Iterator[list[bytes]]:
    """A sample, be it a bag or one frame, is one row. Only a few reads run ahead of the worker,
    so the store need not fit in memory."""
    rows = [{"read": pickle.dumps(read)} for read in _in_reads(shelf, samples)]
    if not rows:
        return
    context = quiet_context()
    context.execution_options = ray.data.ExecutionOptions(preserve_order=True)
    with ray.data.DataContext.current(context):
        dataset = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
            _read,
            batch_size=None,
            batch_format="pyarrow",
            num_cpus=READER_CPUS,
            compute=ray.data.TaskPoolStrategy(size=readers),
        )
    for block in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
        yield from block["jpegs"].to_pylist()


def _in_reads(
    shelf: FrameShelf, samples: Sequence[Sample]
) -> Iterator[tuple[FrameShelf, list[Sample]]]:
    reads: dict[int, list[Sample]] = defaultdict(list)
    frames = 0
    for sample in samples:
        reads[frames // FRAMES_PER_READ].append(sample)
        frames += len(sample.frames)
    for its_samples in reads.values():
        ends = {sample.video_id: shelf.chunk_ends[sample.video_id] for sample in its_samples}
        yield replace(shelf, chunk_ends=ends), its_samples


def _read(block: pa.Table) -> Iterator[pa.Table]:
    for read in block["read"].to_pylist():
        yield pa.table({"jpegs": _jpegs(*pickle.loads(read))})


def _jpegs(shelf: FrameShelf, samples: list[Sample]) -> pa.Array:
    wanted: dict[str, set[int]] = defaultdict(set)
    for sample in samples:
        wanted[sample.video_id].update(sample.frames)

    def frames_of(video_id: str) -> dict[int, bytes]:
        frames = sorted(wanted[video_id])
        return dict(zip(frames, shelf.read(video_id, frames), strict=True))

    with ThreadPoolExecutor(READ_THREADS) as threads:
        found = dict(zip(wanted, threads.map(frames_of, wanted), strict=True))
    bags = [[found[sample.video_id][frame] for frame in sample.frames] for sample in samples]
    return pa.array(bags, pa.list_(pa.large_binary()))
