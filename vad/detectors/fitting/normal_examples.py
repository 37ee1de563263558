"""Chooses the examples that a trained `novelty` keeps of one view."""

import numpy as np


class NormalExamples:
    """A reservoir sample of `room` descriptors for each cell."""

    def __init__(self, room: int, seed: int) -> None:
        self._room, self._rng = room, np.random.default_rng(seed)
        self._priority: np.ndarray | None = None
        self.points = np.zeros((0, 0, 0), np.float32)  # (cells, room, width). Unused rows are 0.

    def add(self, descriptors: np.ndarray) -> None:
        """Offer descriptors of shape (clips, cells, width).

        Each draws a random priority, and each cell keeps those with the lowest.
        """
        points = descriptors.swapaxes(0, 1)
        priority = np.where(points.any(axis=2), self._rng.random(points.shape[:2]), np.inf)
        if self._priority is None:
            self._priority = np.full((len(points), self._room), np.inf)
            self.points = np.zeros((len(points), self._room, points.shape[2]), np.float32)
        priority, points = np.hstack([self._priority, priority]), np.hstack([self.points, points])
        kept = np.arange(len(points))[:, None], np.argsort(priority, axis=1)[:, : self._room]
        self._priority, self.points = priority[kept], points[kept]
