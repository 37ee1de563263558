"""Decides from a before and an after picture whether a region really changed, and how.

Contrasts are differences of logarithms, so 0.7 is half or twice the light.
"""

from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from vad.motion.grid import Box
from vad.objects.changes.edges import (
    CELL,
    LOGARITHMS,
    Edges,
    Shift,
    enlarged,
    grown,
    log_colours,
    squared_length,
)

ChangeKind = Literal["left", "taken", "changed"]

ZOOM = 2  # A region is examined at this many times the size at which it was found.
MARGIN = 16  # Of surroundings, in those pixels.
SWAY = 5  # Whatever has moved by no more than so many of them has stayed where it was.
LEAST_MISMATCH, LEAST_CONTRAST = 0.4, 0.15
OPEN_SHARE = 0.2  # Of the surroundings.
# Light changes a surface's colour by less than this, and a shadow its brightness.
LIGHT_COLOUR, SHADOW_CONTRAST = 0.15, 0.9
STRIP_SHARE = 0.2  # A strip is no wider than this share of its length.
SOFT_OUTLINE = 0.13  # The share of its contrast that a pool of light gains in one pixel.
DARK, GLARING = LOGARITHMS[24], LOGARITHMS[225]
EXPOSURE_STEP = 0.2
GREY_SPREAD = 0.015  # Of the colours in an infrared picture, which may have an even tint.
TEXT_HEIGHT, TEXT_BAND = 1 / 8, 1 / 6  # As shares of the frame's height.
THIN_STROKES = 0.9  # The outline's steepness, for what is all outline.
STANDS_OUT = 2.0  # An item differs from its surroundings this many times more than its place does.


class ChangedRegion:
    """The cells that differ, cut out of both pictures with some of their surroundings."""

    def __init__(
        self,
        cells: np.ndarray,
        passers_by: np.ndarray,
        before: tuple[np.ndarray, Shift],
        after: tuple[np.ndarray, Shift],
    ) -> None:
        """`passers_by` has the other cells that differ in either picture.

        Each picture comes with the shift that lays it on the grid of the cells.
        """
        pixels = enlarged(cells, CELL * ZOOM)
        self._size, self._after_shift = (pixels.shape[1], pixels.shape[0]), after[1]
        self._enlargement = max(1.0, self._size[0] / after[0].shape[1])
        left, top, width, height = cv2.boundingRect(pixels.view(np.uint8))
        self._corner = np.array([left - MARGIN, top - MARGIN])
        window = slice(top, top + height + 2 * MARGIN), slice(left, left + width + 2 * MARGIN)
        self._mask = np.pad(pixels, MARGIN)[window]
        hidden = enlarged(grown(passers_by, 1), CELL * ZOOM)
        self._is_hidden = np.pad(hidden, MARGIN, constant_values=True)[window]
        self.switches_mode = _switches_mode(before[0], after[0])
        self._before, self._after = self._cut(*before), self._cut(*after)
        # Burnt-in text stays where it is when the camera shakes.
        self._unshaken_before = self._cut(before[0], self._after_shift)
        self._old, self._new = Edges.of(self._before), Edges.of(self._after)

    @property
    def is_washed_out(self) -> bool:
        """Whether the light has changed so much that the after picture is black or white here."""
        return self._washes_out(self._before, self._after)

    def is_real(self, is_one_of_many: bool) -> bool:
        """Whether the scene itself changed, and not its light, the camera's aim or a clock.

        Many regions change at once when the sun comes out, and infrared gives surfaces another
        brightness, so a region then needs stronger evidence.
        """
        if self._contrast < LEAST_CONTRAST or self._mismatch() < LEAST_MISMATCH:
            return False
        if self._washes_out(self._after, self._before):
            return False
        if self._steepness * self._enlargement < SOFT_OUTLINE:
            return False
        if self._changes_colour():
            return True
        is_in_doubt = is_one_of_many or self.switches_mode
        may_be_shadow = self._contrast < SHADOW_CONTRAST
        if may_be_shadow and (is_in_doubt or self._is_open() or self._is_moved_border()):
            return False
        return not self._keeps_its_texture() and not self._is_text()

    def kind(self) -> ChangeKind:
        """What happened, judged by the picture in which the region is unlike its surroundings."""
        outside = ~grown(self._body, 2)
        weights = outside.astype(np.float32)[..., None]
        reach = max(2.0, np.sqrt((~outside).sum()) / 6)
        total = cv2.GaussianBlur(weights, (0, 0), reach)[..., None] + 1e-9

        def oddness(colours: np.ndarray) -> float:
            expected = cv2.GaussianBlur(colours * weights, (0, 0), reach) / total
            return float(np.sqrt(squared_length(colours - expected))[self._body].mean())

        old, new = oddness(self._before), oddness(self._after)
        if new > STANDS_OUT * old:
            return "left"
        return "taken" if old > STANDS_OUT * new else "changed"

    @cached_property
    def box(self) -> Box:
        """The box of what changed, as shares of the after picture."""
        left, top, width, height = cv2.boundingRect(self._body.view(np.uint8))
        corners = np.array([[left, top], [left + width, top + height]]) + self._corner
        shares = (corners - np.multiply(self._after_shift, ZOOM)) / self._size
        return tuple(shares.clip(0, 1).ravel().round(4).tolist())

    def _cut(self, picture: np.ndarray, shift: Shift) -> np.ndarray:
        whole = cv2.resize(picture, self._size, interpolation=cv2.INTER_LINEAR)
        right, down = np.multiply(shift, ZOOM) - self._corner
        move = np.array([[1, 0, right], [0, 1, down]], np.float32)
        cut = cv2.warpAffine(whole, move, self._mask.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        colours = log_colours(cut)
        if self.switches_mode:
            colours[..., 1:] = 0
        return colours

    @cached_property
    def _hull(self) -> np.ndarray:
        """The region with its hollows filled, since a plain item differs only at its outline."""
        corners = cv2.convexHull(cv2.findNonZero(self._mask.view(np.uint8)))
        return cv2.fillConvexPoly(np.zeros(self._mask.shape, np.uint8), corners, 1).view(bool)

    @cached_property
    def _surroundings(self) -> np.ndarray:
        """The pixels around the region, without passers-by unless they leave too few."""
        clear = ~self._hull & ~self._is_hidden
        return clear if clear.sum() >= MARGIN**2 else ~self._hull

    @cached_property
    def _difference(self) -> np.ndarray:
        """The after picture less the before picture, without the change of light around it."""
        difference = cv2.GaussianBlur(self._after - self._before, (0, 0), 1.0)
        return difference - np.median(difference[self._surroundings], axis=0)

    @cached_property
    def _distance(self) -> np.ndarray:
        return np.sqrt(squared_length(self._difference))

    @cached_property
    def _contrast(self) -> float:
        return float(np.quantile(self._distance[self._mask], 0.85))

    @cached_property
    def _body(self) -> np.ndarray:
        """The pixels that changed."""
        return self._hull & (self._distance >= self._contrast / 2)

    @cached_property
    def _steepness(self) -> float:
        """The share of the contrast that the steepest part of the outline gains in one pixel."""
        energy = self._new.minus(self._old).pixel_energy[self._mask]
        return float(np.sqrt(np.quantile(energy, 0.95)) / self._contrast)

    def _mismatch(self) -> float:
        """The share of the edges' energy that differs, at the small shift that makes it least."""
        inner, mask = (slice(SWAY, -SWAY),) * 2, self._mask & grown(self._body, 2)
        weights, new_energy = mask[inner].astype(np.float32), self._new.pixel_energy[mask].sum()
        matches = []
        for old in (self._old, Edges.of(self._unshaken_before)):
            across, down = (
                cv2.matchTemplate(its, new[inner] * weights[..., None], cv2.TM_CCORR)
                for its, new in ((old.across, self._new.across), (old.down, self._new.down))
            )
            energy = cv2.matchTemplate(old.pixel_energy, weights, cv2.TM_CCORR) + new_energy
            matches.append(float((2 * (across + down) / (energy + 1e-9)).max()))
        return 1 - max(matches)

    def _washes_out(self, one: np.ndarray, other: np.ndarray) -> bool:
        """Whether the light differs so much that the other picture is black or white here."""
        light, other_light = (np.median(each[self._surroundings, 0]) for each in (one, other))
        if other_light < light - EXPOSURE_STEP:
            return bool(other_light < DARK)
        is_white = np.median(other[self._hull, 0]) > GLARING
        return bool(other_light > light + EXPOSURE_STEP and is_white)

    def _changes_colour(self) -> bool:
        """Whether its colour changed by more than a change of light explains."""
        colours = np.hypot(*self._difference[self._body][:, 1:].T)
        return bool(np.median(colours) >= LIGHT_COLOUR)

    def _is_open(self) -> bool:
        """Whether the change runs on into the surroundings, as at the side of a large shadow."""
        return bool((self._distance[self._surroundings] > self._contrast / 2).mean() > OPEN_SHARE)

    def _is_moved_border(self) -> bool:
        """Whether it is a strip between an old edge and a new one, as a creeping shadow leaves."""
        _, sides, _ = cv2.minAreaRect(cv2.findNonZero(self._body.view(np.uint8)))
        return self._body.sum() < STRIP_SHARE * max(sides) ** 2 and self.kind() == "changed"

    def _keeps_its_texture(self) -> bool:
        """Whether the surface still shows, as it does under a shadow and not under an item."""
        inside = grown(self._body, -2)
        if not inside.any():
            return False
        old, new = (
            np.stack([edges.across[inside, 0], edges.down[inside, 0]])
            for edges in (self._old, self._new)
        )
        # Only directions count, so that a few strong edges do not outweigh faint texture.
        old, new = (each / (np.hypot(*each) + 0.005) for each in (old, new))
        correlation = (old * new).sum() / (np.linalg.norm(old) * np.linalg.norm(new) + 1e-9)
        # The fewer the pixels, the more they can correlate by chance.
        return bool(correlation > 0.15 + 7 / np.sqrt(inside.sum()))

    def _is_text(self) -> bool:
        """Whether it is part of a burnt-in clock: low, and with upright strokes before and after.

        The strokes may be those of the digits beside it.
        """
        _, top, _, bottom = self.box
        is_at_edge = bottom <= TEXT_BAND or top >= 1 - TEXT_BAND
        if bottom - top > TEXT_HEIGHT or not (is_at_edge or self._steepness >= THIN_STROKES):
            return False
        line = self._body.any(axis=1)
        old, new = (np.abs(edges.across[..., 0]) for edges in (self._old, self._new))
        weaker, stronger = sorted([old[line].mean(), new[line].mean()])
        return bool(weaker > 0.5 * stronger and weaker > 1.5 * np.minimum(old, new)[~line].mean())


def _switches_mode(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether one picture is in colour and the other in infrared, so that colours tell nothing."""
    tints, spreads = [], []
    for picture in (before, after):
        colours = log_colours(np.ascontiguousarray(picture[::8, ::8]))[..., 1:].reshape(-1, 2)
        tints.append(np.median(colours, axis=0))
        spreads.append(np.median(np.hypot(*(colours - tints[-1]).T)))
    is_other_colour = max(*spreads, np.hypot(*np.subtract(*tints))) > 3 * GREY_SPREAD
    return bool(min(spreads) < GREY_SPREAD and is_other_colour)
