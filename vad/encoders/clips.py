"""Cuts runs of consecutive frames into clips, and encodes them a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from vad.encoders.base import Encoder, Tower
from vad.errors import VadError

HELD_FRAMES = 64  # How many are kept in memory at once, unless a GPU's batch is larger.


@dataclass(frozen=True)
class ClipFrames:
    """The numbers of one clip's frames."""

    covered: range  # The frames that its embedding stands for.
    inputs: list[int]  # The frames that the encoder is given.


def split_into_clips(runs: Iterable[range], length: int, hop: int) -> Iterator[ClipFrames]:
    """Yield clips of `length` frames, one every `hop` frames, none of which spans two runs.

    A clip ends at the last frame that it stands for, and reaches back for the rest. A run that is
    shorter than a clip is padded by repeating its last frame.
    """
    for run in runs:
        for first in range(0, len(run), hop):
            covered = run[first : first + hop]
            start = max(run.start, covered.stop - length)
            yield ClipFrames(
                covered, [min(frame, run[-1]) for frame in range(start, start + length)]
            )


def encode_runs(
    encoder: Encoder, tower: Tower, pictures: Iterable[np.ndarray], runs: list[range], sum_of: int
) -> tuple[list[ClipFrames], np.ndarray]:
    """The clips of all the runs, and their embeddings with shape (clips, width).

    If the encoder takes single pictures, a clip's embedding is the sum of `sum_of` pictures'.
    """
    if (length := encoder.clip_frames()) == 1:
        clips = list(split_into_clips(runs, sum_of, sum_of))
        held = len(pictures) if isinstance(pictures, list) else encoder.gpu_batch_size
        singles = _encode(encoder, tower, pictures, max(HELD_FRAMES, held))
        return clips, np.array([singles[clip.inputs].sum(axis=0) for clip in clips])
    clips = list(split_into_clips(runs, length, encoder.hop_frames()))
    held = max(1, max(HELD_FRAMES, encoder.gpu_batch_size) // length)
    return clips, _encode(encoder, tower, _stacked(clips, iter(pictures)), held)


def _stacked(clips: Sequence[ClipFrames], pictures: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield each clip as (frames, height, width, RGB), holding one clip's pictures at a time."""
    held: dict[int, np.ndarray] = {}
    read = 0
    for clip in clips:
        held = {frame: picture for frame, picture in held.items() if frame >= clip.inputs[0]}
        while read <= clip.inputs[-1]:
            held[read], read = next(pictures), read + 1
        first, *rest = (held[frame] for frame in clip.inputs)
        size = first.shape[1::-1]  # A camera can change its resolution between two key frames.
        yield np.stack(
            [first, *(p if p.shape == first.shape else cv2.resize(p, size) for p in rest)]
        )


def _encode(
    encoder: Encoder, tower: Tower, samples: Iterable[np.ndarray], batch_size: int
) -> np.ndarray:
    """Encode the samples in batches, and check what the tower returns."""
    parts, samples = [], iter(samples)
    while batch := list(islice(samples, batch_size)):
        vectors = np.asarray(tower.encode(batch), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(batch) or not vectors.size:
            raise VadError(
                f"{encoder.title} gave an array of shape {vectors.shape} for {len(batch)} samples; "
                "it should give one row for each"
            )
        if not np.isfinite(vectors).all():
            raise VadError(f"{encoder.title} gave a value that is not a number")
        parts.append(vectors)
    return np.concatenate(parts)
