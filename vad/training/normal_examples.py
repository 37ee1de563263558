"""Chooses what a trained `novelty` remembers of one view: an even sample of each cell's motion."""

import numpy as np


class NormalExamples:
    def __init__(self, room: int, seed: int) -> None:
        self._room, self._rng = room, np.random.default_rng(seed)
        self._luck: np.ndarray | None = None
        self.points = np.zeros((0, 0, 0), np.float32)  # By cell. Unused places are all zero.

    def add(self, descriptors: np.ndarray) -> None:
        """By moment, cell and value. Each draws a number, and a cell keeps its lowest."""
        points = descriptors.swapaxes(0, 1)
        luck = np.where(points.any(axis=2), self._rng.random(points.shape[:2]), np.inf)
        if self._luck is None:
            self._luck = np.full((len(points), self._room), np.inf)
            self.points = np.zeros((len(points), self._room, points.shape[2]), np.float32)
        luck, points = np.hstack([self._luck, luck]), np.hstack([self.points, points])
        kept = np.arange(len(points))[:, None], np.argsort(luck, axis=1)[:, : self._room]
        self._luck, self.points = luck[kept], points[kept]
