"""Which frames each optimiser step sees: a function of the seed alone, whatever the workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from vad.training.options import Training
from vad.training.segments import Segment, balancing_weights

# Stored frames lie in row groups of this many, and neighbours are read together.
RUN_FRAMES = 8
MIXED_STEPS = 32
FRAMES_PER_NORMAL_BAG = 4  # Times `bag_frames`: a long ordinary video gives many bags.


@dataclass(frozen=True)
class Sample:
    """One frame, or a bag of which the most anomalous count."""

    video_id: str
    frames: tuple[int, ...]
    label: int
    weight: float = 1.0


def epoch_batches(segments: Sequence[Segment], options: Training, epoch: int) -> list[list[Sample]]:
    """Each place in the batch is a lane that runs through the store by itself, so that a batch
    mixes videos, and a worker that takes whole lanes reads no other worker's frames."""
    rng = np.random.default_rng([options.seed, epoch])
    cut = _frame_runs if options.pooling == "frames" else _bags
    runs = [run for segment in segments for run in cut(segment, options, rng)]
    samples = [sample for index in rng.permutation(len(runs)) for sample in runs[index]]
    if options.balance:
        weights = balancing_weights([sample.label for sample in samples]).tolist()
        samples = [replace(s, weight=weight) for s, weight in zip(samples, weights, strict=True)]
    steps = -(-len(samples) // options.batch_size)
    lanes = []
    for lane in np.array_split(np.arange(len(samples)), options.batch_size):
        for first in range(0, len(lane), MIXED_STEPS):
            rng.shuffle(lane[first : first + MIXED_STEPS])
        # Every worker must take every step, so a short lane ends on a sample of no weight.
        filler = replace(samples[0], frames=samples[0].frames[:1], weight=0.0)
        lanes.append([samples[index] for index in lane] + [filler] * (steps - len(lane)))
    return [list(batch) for batch in zip(*lanes, strict=True)]


def in_runs(segment: Segment) -> Iterator[Sample]:
    for _, frames in groupby(segment.frames.tolist(), lambda frame: frame // RUN_FRAMES):
        yield Sample(segment.video_id, tuple(frames), segment.label)


def _frame_runs(segment: Segment, _: Training, __: np.random.Generator) -> Iterator[list[Sample]]:
    for run in in_runs(segment):
        yield [replace(run, frames=(frame,)) for frame in run.frames]


def _bags(segment: Segment, options: Training, rng: np.random.Generator) -> Iterator[list[Sample]]:
    if segment.is_weak:
        size, reach = options.bag_frames, len(segment.frames)
    elif segment.label:  # Any frame of a span shows the incident, so all that are drawn count.
        size, reach = options.top_k, options.top_k * FRAMES_PER_NORMAL_BAG
    else:
        size, reach = options.bag_frames, options.bag_frames * FRAMES_PER_NORMAL_BAG
    for frames in np.array_split(segment.frames, -(-len(segment.frames) // reach)):
        parts = np.array_split(frames, min(size, len(frames)))
        picks = tuple(int(part[rng.integers(len(part))]) for part in parts)
        yield [Sample(segment.video_id, picks, segment.label)]
