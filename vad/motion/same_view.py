"""Decides whether two frames show the same view, which is the scene that a camera is pointed at.

A frame is reduced to a descriptor, and two descriptors match if their cosine similarity reaches a
threshold. There are two descriptors:

- A signature is the frame at 12x8 pixels, as a hex string. It is small enough for the ledger, so
  it can compare files without reading them.
- A `SceneDescriptor` holds the directions of a thumbnail's edges. Light, weather and passers-by
  hardly change it, so it can follow one view through days and nights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

# The least similarity of two signatures, for each use.
SAME_VIEW = 0.6  # One file may continue the other.
SAME_TRAINED_VIEW = 0.8  # What was learnt from one applies to the other.
SAME_PICTURE = 0.9  # They are two streams of one camera. Two car parks can pass for one view.
# The least similarity of two scene descriptors. Different places reach about 0.15, and a crowded
# and an empty frame of the same place about 0.4.
SAME_PLACE = 0.3

SIGNATURE_SIZE = (12, 8)  # Of a signature, in pixels.
# A frame is blank if its grey levels vary less than this.
BLANK_SIGNATURE_STD, BLANK_SCENE_CONTRAST = 2.0, 6.0

GREY_COLOUR = 1.5  # A frame with no more colour than this may be infrared.
COLOUR_RATIO = 3.0  # It is in another mode than a frame with this many times its colour.
FAINTEST_EDGE = 0.01
DETAIL_BLOCKS = (12, 7)
LEAST_DETAIL = 0.04  # A block with less has nothing to hide.
# A scene is hidden when this share of its blocks keep less than this share of their detail.
HIDDEN_BLOCKS, HIDDEN_DETAIL = 0.5, 0.2


@dataclass(frozen=True)
class ViewDescriptor:
    """A frame, reduced to what tells its view from other views."""

    pattern: np.ndarray  # A unit vector.
    is_blank: bool

    def similarity(self, other: Self) -> float:
        """The cosine similarity, from -1 to 1. A blank frame is like other blank frames only."""
        if self.is_blank or other.is_blank:
            return float(self.is_blank and other.is_blank)
        return float(self.pattern @ other.pattern)


def signature_of(luma: np.ndarray) -> str:
    """The signature of a greyscale frame."""
    return cv2.resize(luma, SIGNATURE_SIZE, interpolation=cv2.INTER_AREA).tobytes().hex()


def is_blank(signature: str) -> bool:
    return _descriptor_of(signature).is_blank


def signature_similarity(one: str, other: str) -> float:
    """The similarity of two signatures, from -1 to 1."""
    return _descriptor_of(one).similarity(_descriptor_of(other))


def is_same_view(one: str, other: str) -> bool:
    return signature_similarity(one, other) >= SAME_VIEW


def nearest_view(known: Sequence[str], signatures: Sequence[str]) -> int | None:
    """The index of the known signature that best matches a video's, or None if none matches.

    One matching frame is enough, since a lorry may fill the others. Imported features have no
    signatures, and all count as the first view.
    """
    if not signatures:
        return 0 if known else None
    best = [max(signature_similarity(one, signature) for signature in signatures) for one in known]
    return int(np.argmax(best)) if max(best, default=0) >= SAME_TRAINED_VIEW else None


def _descriptor_of(signature: str) -> ViewDescriptor:
    # Centring and scaling remove brightness and contrast, which change while the view does not.
    pixels = np.frombuffer(bytes.fromhex(signature), np.uint8)
    return ViewDescriptor(_unit(pixels - pixels.mean()), bool(pixels.std() < BLANK_SIGNATURE_STD))


@dataclass(frozen=True)
class SceneDescriptor(ViewDescriptor):
    """A thumbnail's edge directions, with the statistics that show whether its view is hidden.

    The directions have no sign, because infrared may swap light and dark.
    """

    detail: np.ndarray  # The strength of the edges in each block of the frame.
    brightness: float  # The median grey level.
    contrast: float  # The grey levels from the 5th percentile to the 95th.
    colour: float

    @classmethod
    def of(cls, thumbnail: np.ndarray, colour: float) -> Self:
        logs = np.log(thumbnail.astype(np.float32) + 8)
        across, down = (cv2.Sobel(logs, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        energy = across**2 + down**2
        softened = energy + np.median(energy) + FAINTEST_EDGE**2
        edges = np.dstack([across**2 - down**2, 2 * across * down]) / softened[..., None]
        edges = np.asarray(cv2.blur(edges, (2, 2)), np.float64)
        # Lines across the whole frame, such as black bars, tell nothing about the place.
        edges -= edges.mean(axis=0, keepdims=True)
        edges -= edges.mean(axis=1, keepdims=True)
        darkest, median, brightest = np.percentile(thumbnail, [5, 50, 95])
        sharpness = np.abs(cv2.Laplacian(logs, -1))
        detail = cv2.resize(sharpness, DETAIL_BLOCKS, interpolation=cv2.INTER_AREA)
        return cls._from_parts(edges.ravel(), detail, median, brightest - darkest, colour)

    @classmethod
    def _from_parts(
        cls,
        edges: np.ndarray,
        detail: np.ndarray,
        brightness: float,
        contrast: float,
        colour: float,
    ) -> Self:
        is_blank = contrast < BLANK_SCENE_CONTRAST
        return cls(_unit(edges), is_blank, detail, brightness, contrast, colour)

    def is_same_place(self, other: Self) -> bool:
        return self.similarity(other) >= SAME_PLACE

    def is_same_mode(self, other: Self) -> bool:
        """Whether both are in colour, or both in infrared."""
        duller, richer = sorted([self.colour, other.colour])
        return duller > GREY_COLOUR or richer < COLOUR_RATIO * duller + GREY_COLOUR

    def is_hidden_in(self, other: Self) -> bool:
        """Whether most of this scene's detail is missing from the other."""
        is_detailed = self.detail > LEAST_DETAIL
        if not is_detailed.any():
            return False
        kept = np.sort(other.detail[is_detailed] / self.detail[is_detailed])
        # Dim light weakens every block alike, so compare with the blocks that kept the most.
        kept_by_best = min(1.0, kept[int(0.9 * len(kept))])
        return bool(kept[int(HIDDEN_BLOCKS * len(kept))] < HIDDEN_DETAIL * kept_by_best)

    def is_same_view(self, other: Self) -> bool:
        """Whether both show the same place in the same mode, and it is hidden in neither."""
        is_alike = self.is_same_place(other) and self.is_same_mode(other)
        return is_alike and not self.is_hidden_in(other) and not other.is_hidden_in(self)

    def blended_with(self, other: Self, share: float) -> Self:
        """The weighted mean of the two descriptors, in which the other has the weight `share`."""
        return self._from_parts(
            self.pattern + share * (other.pattern - self.pattern),
            self.detail + share * (other.detail - self.detail),
            self.brightness + share * (other.brightness - self.brightness),
            self.contrast + share * (other.contrast - self.contrast),
            self.colour + share * (other.colour - self.colour),
        )


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-6)
