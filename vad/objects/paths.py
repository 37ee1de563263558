"""The part of a track that lies in one video."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TrackPath:
    """Where one object was in one video. A track that spans several files has a path in each.

    It has a box about five times a second while the object moves, and once a second while it is
    still. In a time-lapse it has one for each frame.
    """

    track_id: str
    label: str
    detail: str | None  # The model's own class, such as "truck". None if the label is unknown.
    confidence: float
    times_s: np.ndarray  # Offsets in this video, in order. There is at least one.
    boxes: np.ndarray  # Shape (times, 4): left, top, right and bottom, as shares of the frame.
    ages_s: np.ndarray  # For each time, the seconds since the track began, in whichever file.
    continues: bool  # Whether the track goes on in a later file.

    @property
    def feet(self) -> np.ndarray:
        """The middle of each box's lower edge, with shape (times, 2)."""
        return np.column_stack([self.boxes[:, [0, 2]].mean(axis=1), self.boxes[:, 3]])
