"""The boxes of the tracks in one video, as arrays with a row for each object in each frame."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vad.objects.boxes import interpolated


@dataclass(frozen=True)
class TrackBoxes:
    """True or found boxes, in any order. A track has at most one in a frame."""

    frames: np.ndarray  # Whole numbers, from 0.
    track_ids: np.ndarray  # Numbers or strings.
    boxes: np.ndarray  # Shape (rows, 4): left, top, right and bottom.
    confidences: np.ndarray

    @classmethod
    def certain(cls, frames: np.ndarray, track_ids: np.ndarray, boxes: np.ndarray) -> Self:
        """Boxes with a confidence of 1, as true ones have."""
        return cls(frames, track_ids, boxes.reshape(-1, 4), np.ones(len(frames)))

    def __len__(self) -> int:
        return len(self.frames)

    def where(self, rows: np.ndarray) -> Self:
        """The rows that a mask or an array of indices selects."""
        return type(self)(
            self.frames[rows], self.track_ids[rows], self.boxes[rows], self.confidences[rows]
        )

    def at_frames(self, frames: range) -> Self:
        """Each track's boxes, interpolated to those of `frames` that lie within its life."""
        parts = [(np.empty(0, int), np.empty(0, int), np.empty((0, 5)))]
        for rows in rows_by(self.track_ids).values():
            rows = rows[np.argsort(self.frames[rows], kind="stable")]
            known = self.frames[rows]
            life = np.arange(known[0], known[-1] + 1)
            wanted = life[is_among(life, frames)]
            boxes = interpolated(wanted, known, self.boxes[rows])
            values = np.column_stack([boxes, np.interp(wanted, known, self.confidences[rows])])
            parts.append((wanted, np.full(len(wanted), rows[0]), values))
        at, first_rows, values = map(np.concatenate, zip(*parts, strict=True))
        return type(self)(at, self.track_ids[first_rows], values[:, :4], values[:, 4])


def rows_by(keys: np.ndarray) -> dict[int | str, np.ndarray]:
    """The indices at which each key occurs, with the keys in order."""
    order = np.argsort(keys, kind="stable")
    unique, starts = np.unique(keys[order], return_index=True)
    return dict(zip(unique.tolist(), np.split(order, starts)[1:], strict=True))


def is_among(numbers: np.ndarray, frames: range) -> np.ndarray:
    """A mask of the numbers that the range holds."""
    is_within = (numbers >= frames.start) & (numbers < frames.stop)
    return is_within & ((numbers - frames.start) % frames.step == 0)
