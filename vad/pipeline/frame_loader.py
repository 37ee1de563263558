"""Streams stored frames to a training worker through Ray Data, in the order asked for."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
import ray.data

from vad.learn.frame_index import FrameIndex
from vad.pipeline.ray_data import quiet_context
from vad.threads import map_in_threads
from vad.training.batches import TrainingSample

READER_CPUS = 0.25
FRAMES_PER_READ = 256


def stream_frames(
    frame_index: FrameIndex, samples: Sequence[TrainingSample], readers: int
) -> Iterator[list[bytes]]:
    """Yield each sample's JPEGs, in order.

    Only a few reads run ahead of the worker, so the frames need not all fit in memory.
    """
    rows = [{"read": pickle.dumps(read)} for read in _in_reads(frame_index, samples)]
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
    frame_index: FrameIndex, samples: Sequence[TrainingSample]
) -> Iterator[tuple[FrameIndex, list[TrainingSample]]]:
    """The samples in batches of about `FRAMES_PER_READ` frames, each with the index it needs."""
    reads: dict[int, list[TrainingSample]] = defaultdict(list)
    frames = 0
    for sample in samples:
        reads[frames // FRAMES_PER_READ].append(sample)
        frames += len(sample.frames)
    for batch in reads.values():
        yield frame_index.only({sample.video_id for sample in batch}), batch


def _read(block: pa.Table) -> Iterator[pa.Table]:
    for read in block["read"].to_pylist():
        yield pa.table({"jpegs": _jpegs(*pickle.loads(read))})


def _jpegs(frame_index: FrameIndex, samples: list[TrainingSample]) -> pa.Array:
    wanted: dict[str, set[int]] = defaultdict(set)
    for sample in samples:
        wanted[sample.video_id].update(sample.frames)

    def frames_of(video_id: str) -> dict[int, bytes]:
        frames = sorted(wanted[video_id])
        return dict(zip(frames, frame_index.read(video_id, frames), strict=True))

    found = dict(zip(wanted, map_in_threads(frames_of, wanted), strict=True))
    bags = [[found[sample.video_id][frame] for frame in sample.frames] for sample in samples]
    return pa.array(bags, pa.list_(pa.large_binary()))
