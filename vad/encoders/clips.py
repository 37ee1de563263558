"""Deals a run of frames into clips, and encodes them without holding the run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from vad.encoders.base import Encoder, Tower
from vad.errors import VadError

HELD_FRAMES = 64


@dataclass(frozen=True)
class ClipFrames:
    own: range  # The frames that it stands for.
    seen: list[int]  # Those that the encoder is shown.


def deal(runs: Iterable[range], length: int, hop: int) -> Iterator[ClipFrames]:
    """A clip ends on its own last frame. So a tail is padded with the frames before it, and a run
    that is shorter than a clip with its last frame."""
    for run in runs:
        for first in range(0, len(run), hop):
            own = run[first : first + hop]
            start = max(run.start, own.stop - length)
            yield ClipFrames(own, [min(frame, run[-1]) for frame in range(start, start + length)])


def encode_runs(
    encoder: Encoder, tower: Tower, pictures: Iterable[np.ndarray], runs: list[range], sum_of: int
) -> tuple[list[ClipFrames], np.ndarray]:
    """An encoder of single pictures has `sum_of` of its vectors added up for each clip."""
    if (length := encoder.clip_frames()) == 1:
        clips = list(deal(runs, sum_of, sum_of))
        held = len(pictures) if isinstance(pictures, list) else encoder.gpu_batch_size
        singles = _encode(encoder, tower, pictures, max(HELD_FRAMES, held))
        return clips, np.array([singles[clip.seen].sum(axis=0) for clip in clips])
    clips = list(deal(runs, length, encoder.hop_frames()))
    held = max(1, max(HELD_FRAMES, encoder.gpu_batch_size) // length)
    return clips, _encode(encoder, tower, _stacked(clips, iter(pictures)), held)


def _stacked(clips: Sequence[ClipFrames], pictures: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    held: dict[int, np.ndarray] = {}
    read = 0
    for clip in clips:
        held = {frame: picture for frame, picture in held.items() if frame >= clip.seen[0]}
        while read <= clip.seen[-1]:
            held[read], read = next(pictures), read + 1
        first, *rest = (held[frame] for frame in clip.seen)
        size = first.shape[1::-1]  # A camera can change its resolution between two key frames.
        yield np.stack(
            [first, *(p if p.shape == first.shape else cv2.resize(p, size) for p in rest)]
        )


def _encode(encoder: Encoder, tower: Tower, samples: Iterable[np.ndarray], held: int) -> np.ndarray:
    parts, samples = [], iter(samples)
    while batch := list(islice(samples, held)):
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
