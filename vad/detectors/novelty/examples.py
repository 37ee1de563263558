"""A memory for descriptors of any length: a bounded set of examples in each cell."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from vad import wording
from vad.detectors.spans import ScoredSpan, to_heat
from vad.encoders.base import Grid
from vad.options import Options

# A third of the room holds the latest examples, a third one in 8, and a third one in 64, so that
# a busy cell still remembers what it showed an hour ago.
RARER_SHELVES = (8, 64)
PROBES = 24  # Examples in each cell whose own neighbours give its radius.
POOL = 1024  # Examples that stand for the whole view, at each scale.
FAINTEST = 0.02  # Of the median radius: the least that a cell borrows.
LEAST_RADIUS = 0.05  # Of the length of the descriptor that is judged.
MOST_USUAL = 0.8  # Examples that are all equally far apart must still leave a range.
NEW_SURVEY_EVERY_S = 15.0
WARM_UP_S = 120.0  # With less past than this, scores are held down in proportion.
STEEPNESS = 3.0  # The odds grow with this power of the distance.
BOXED_SHARE = 0.7  # Of the peak's distance.


class RangeQuery(Options):
    examples: Annotated[int, Field(ge=12, le=4096)] = 384  # In each cell.
    neighbours: Annotated[int, Field(ge=1, le=50)] = 10  # With fewer in range, it is anomalous.
    quantile: Annotated[float, Field(gt=0, le=1)] = 0.99
    # How much it counts that something ordinary for the view is in an unusual part of it.
    place_weight: Annotated[float, Field(ge=0, le=1)] = 0.4


@dataclass(frozen=True)
class _Survey:
    radii: np.ndarray  # By cell.
    median_radii: np.ndarray  # By cell: that of its scale.
    median_share: float  # Of a radius, against the length of the cell's examples.
    usual: float  # The share of its radius that the median example lies at.
    pools: list[np.ndarray]  # By scale: examples from all over the picture.

    def radii_for(self, lengths: np.ndarray) -> np.ndarray:
        """A cell with few examples knows little of how they vary, and borrows the median radius.
        For a faint descriptor that shrinks, or a fast road would hide a walker beside it."""
        borrowed = np.clip(
            self.median_share * lengths, self.median_radii * FAINTEST, self.median_radii
        )
        return np.maximum(np.maximum(self.radii, borrowed), LEAST_RADIUS * lengths + 1e-9)


class Examples:
    def __init__(self, options: RangeQuery, grids: Sequence[Grid]) -> None:
        self._options, self._grids = options, grids
        self._around = _neighbourhoods(grids)
        cells, self._shelf_size = len(self._around), options.examples // (1 + len(RARER_SHELVES))
        # The last cell is always empty, and stands for those beyond the edge.
        self._points = np.zeros((cells + 1, options.examples, 0), np.float32)
        self._squares = np.full((cells + 1, options.examples), np.inf, np.float32)
        self._videos = np.zeros((cells + 1, options.examples), np.int32)
        self._ages = np.zeros((cells + 1, options.examples), np.int64)
        self._written = np.zeros((cells, 1 + len(RARER_SHELVES)), int)
        self._moments = 0
        self._survey: _Survey | None = None
        self._survey_period = 0.0

    def fill(self, points: np.ndarray) -> None:
        """With examples that were chosen elsewhere, by cell. Those that are all zero are none."""
        self._points = np.concatenate([points, np.zeros_like(points[:1])], dtype=np.float32)
        squares = np.square(self._points).sum(axis=2)
        self._squares = np.where(squares > 0, squares, np.inf).astype(np.float32)
        self._ages = np.broadcast_to(np.arange(squares.shape[1]), squares.shape)

    def start_video(self) -> None:
        self._survey = None

    def add(self, descriptors: np.ndarray, video: int) -> None:
        self._make_room(descriptors.shape[-1])
        for moment in descriptors:
            cells, luck = np.flatnonzero(moment.any(axis=1)), zlib.crc32(moment.tobytes())
            shelf = sum(luck % one_in == 0 for one_in in RARER_SHELVES)
            slots = cells, shelf * self._shelf_size + self._written[cells, shelf] % self._shelf_size
            self._written[cells, shelf] += 1
            self._moments += 1
            self._points[slots], self._squares[slots] = moment[cells], (moment[cells] ** 2).sum(1)
            self._videos[slots], self._ages[slots] = video, self._moments

    def forget(self, video: int) -> None:
        self._squares[self._videos == video] = np.inf

    def query(self, descriptors: np.ndarray, watched_s: float) -> ScoredSpan | None:
        if not descriptors.any():
            return None
        self._make_room(descriptors.shape[-1])
        period = min(watched_s, 1e12) // NEW_SURVEY_EVERY_S
        if not (survey := self._survey) or period != self._survey_period:
            survey = self._survey = self._surveyed()
            self._survey_period = period
        here = self._distances(descriptors, self._options.neighbours)
        anywhere = np.minimum(here, self._distances_anywhere(descriptors, survey))
        distances = anywhere + self._options.place_weight * (here - anywhere)
        excess = distances / survey.radii_for(np.linalg.norm(descriptors, axis=1))
        # Long descriptors are all about as far apart, so only what exceeds the usual tells.
        excess = (excess - survey.usual) / (1 - survey.usual)
        radii = self._over_the_picture(np.maximum(excess, 0))
        radii *= min(1.0, watched_s / WARM_UP_S)
        if not (peak := radii.max()):
            return None
        parts = cv2.connectedComponents((radii >= BOXED_SHARE * peak).view(np.uint8))[1]
        even = _even_radii(descriptors.shape[1])
        scores = radii**STEEPNESS / (radii**STEEPNESS + even**STEEPNESS)
        past = f"the {wording.duration(watched_s)} before"
        past = past if np.isfinite(watched_s) else "the normal footage"
        reason = f"unlike what was seen here in {past}: {peak:.1f} times the normal range"
        region = parts == parts.flat[radii.argmax()]
        logit = STEEPNESS * math.log(peak / even)
        return ScoredSpan(logit, reason, region=region, heat=to_heat(scores))

    def _make_room(self, width: int) -> None:
        if not self._points.shape[2]:
            self._points = np.zeros((*self._points.shape[:2], width), np.float32)

    def _distances(self, descriptors: np.ndarray, neighbour: int) -> np.ndarray:
        """For each cell, how wide a range must be to hold that many examples of its own and of
        the cells around it. Stillness is always normal, so none is further than from that."""
        cells, distances = np.flatnonzero(descriptors.any(axis=1)), np.zeros(len(descriptors))
        padded = np.concatenate([descriptors, np.zeros_like(descriptors[:1])])
        around = self._around[cells]
        asked, which = np.unique(np.minimum(around, len(descriptors) - 1), return_inverse=True)
        # Each cell meets its nine askers in one product. A neighbour sees it from the far side.
        products = -2 * padded[self._around[asked]] @ self._points[asked].swapaxes(1, 2)
        dots = products[which.reshape(around.shape), np.arange(8, -1, -1)]
        dots += self._squares[around]
        gaps = dots.reshape(len(cells), 9 * dots.shape[2])
        gaps.partition(neighbour - 1, axis=1)
        gap = gaps[:, neighbour - 1]
        squares = np.square(descriptors[cells]).sum(axis=1)
        distances[cells] = np.sqrt(np.maximum(squares + np.minimum(gap, 0), 0))
        return distances

    def _distances_anywhere(self, descriptors: np.ndarray, survey: _Survey) -> np.ndarray:
        """To the nearest of the examples that stand for the whole view, at the same scale."""
        distances = np.zeros(len(descriptors))
        for cells, pool in zip(
            self._by_scale(np.arange(len(descriptors))), survey.pools, strict=True
        ):
            cells = cells[descriptors[cells].any(axis=-1)]
            gaps = np.square(pool).sum(axis=1) - 2 * descriptors[cells] @ pool.T
            squares = np.square(descriptors[cells]).sum(axis=1) + gaps.min(axis=1, initial=0)
            distances[cells] = np.sqrt(np.maximum(squares, 0))
        return distances

    def _surveyed(self) -> _Survey:
        """A radius is a quantile of the distances among a cell's own examples."""
        is_held = np.isfinite(self._squares[:-1])
        counts, cells = is_held.sum(axis=1), np.arange(len(is_held))
        order = np.argsort(np.where(is_held, self._ages[:-1], np.inf), axis=1)
        ranks = counts * np.arange(PROBES)[:, None] // PROBES
        probes = self._points[cells, order[cells, ranks]] * (counts > 0)[:, None]
        distances = np.array([self._distances(p, self._options.neighbours + 1) for p in probes])
        radii = np.quantile(distances, self._options.quantile, axis=0)
        medians, is_known = radii.copy(), (counts > 0) & (radii > 0)
        for its in self._by_scale(medians):
            its[:] = _median(its[its > 0])
        share = _median(radii[is_known] / np.linalg.norm(probes, axis=2).max(axis=0)[is_known])
        usual = min(
            _median(distances[:, is_known] / np.maximum(radii, medians)[is_known]), MOST_USUAL
        )
        pools = [
            probes[:, its[counts[its] > 0]].reshape(-1, probes.shape[2])
            for its in self._by_scale(cells)
        ]
        return _Survey(
            radii, medians, share, usual, [pool[:: len(pool) // POOL + 1] for pool in pools]
        )

    def _by_scale(self, values: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([rows * columns for rows, columns in self._grids])
        return list(map(np.reshape, np.split(values, ends[:-1]), self._grids))

    def _over_the_picture(self, values: np.ndarray) -> np.ndarray:
        """Each part of the picture is as odd as the least odd cuboid that covers it, which
        draws the heat in to the thing itself. The scales multiply."""
        height, width = max(self._grids)
        product = np.ones((height + 1, width + 1))
        for grid in self._by_scale(values):
            edged = np.pad(grid, 1, mode="edge")
            halves = np.min(
                [edged[:-1, :-1], edged[1:, :-1], edged[:-1, 1:], edged[1:, 1:]], axis=0
            )
            product *= cv2.resize(halves, product.shape[::-1], interpolation=cv2.INTER_LINEAR)
        return product ** (1 / len(self._grids))


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if values.size else 0.0


def _even_radii(width: int) -> float:
    """How far out a cuboid scores 0.5. Normal descriptors stray further if they are short."""
    return min(max(1 + 5 / width, 1.1), 2.0)


def _neighbourhoods(grids: Sequence[Grid]) -> np.ndarray:
    """For each cell, the nine in and around it at its own scale."""
    beyond, first, parts = sum(rows * columns for rows, columns in grids), 0, []
    for rows, columns in grids:
        numbers = first + np.arange(rows * columns).reshape(rows, columns)
        padded = np.pad(numbers, 1, constant_values=beyond)
        parts.append(np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).reshape(-1, 9))
        first += rows * columns
    return np.concatenate(parts)
