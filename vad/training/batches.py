"""Chooses the frames of each optimiser step, from the seed alone and for any number of workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from vad.detectors.fitting.dataset import Segment, balancing_weights
from vad.detectors.fitting.options import Training

# Stored frames lie in row groups of this many, and neighbours are read together.
RUN_FRAMES = 8
MIXED_STEPS = 32  # A lane's samples are shuffled within blocks of this many steps.
FRAMES_PER_NORMAL_BAG = 4  # Times `bag_frames`: a long ordinary video gives many bags.


@dataclass(frozen=True)
class TrainingSample:
    """One frame, or a bag of frames of which only the most anomalous enter the loss."""

    video_id: str
    frames: tuple[int, ...]
    label: int
    weight: float = 1.0


def epoch_batches(
    segments: Sequence[Segment], options: Training, epoch: int
) -> list[list[TrainingSample]]:
    """The batches of one epoch, in order.

    Each position in the batch is a lane, which goes through its own share of the samples. So a
    batch mixes videos, and a worker that takes whole lanes reads no other worker's frames.
    """
    rng = np.random.default_rng([options.seed, epoch])
    cut = _single_frames if options.pooling == "frames" else _bags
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


def frame_runs(segment: Segment) -> Iterator[TrainingSample]:
    """The segment's frames, cut into runs that can each be read at once."""
    for _, frames in groupby(segment.frames.tolist(), lambda frame: frame // RUN_FRAMES):
        yield TrainingSample(segment.video_id, tuple(frames), segment.label)


def _single_frames(
    segment: Segment, _: Training, __: np.random.Generator
) -> Iterator[list[TrainingSample]]:
    for run in frame_runs(segment):
        yield [replace(run, frames=(frame,)) for frame in run.frames]


def _bags(
    segment: Segment, options: Training, rng: np.random.Generator
) -> Iterator[list[TrainingSample]]:
    if segment.is_weak:
        size, drawn_from = options.bag_frames, len(segment.frames)
    elif segment.label:  # Any frame of a span shows the incident, so all that are drawn count.
        size, drawn_from = options.top_k, options.top_k * FRAMES_PER_NORMAL_BAG
    else:
        size, drawn_from = options.bag_frames, options.bag_frames * FRAMES_PER_NORMAL_BAG
    for frames in np.array_split(segment.frames, -(-len(segment.frames) // drawn_from)):
        parts = np.array_split(frames, min(size, len(frames)))
        picks = tuple(int(part[rng.integers(len(part))]) for part in parts)
        yield [TrainingSample(segment.video_id, picks, segment.label)]
