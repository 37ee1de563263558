"""Encoders as a user would write them."""

import cv2
import numpy as np

from vad.encoders.base import Encoder


class Colours(Encoder):
    bands: int = 4

    def tower(self):
        return self

    def can_use_gpu(self):
        return False

    def encode(self, pictures):
        """The brightest value in each band, from the top down."""
        greys = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures]
        return [[band.max() / 255 for band in np.array_split(grey, self.bands)] for grey in greys]


class ClipMeans(Colours):
    def clip_frames(self):
        return 4

    def encode(self, clips):
        return [np.ravel(Colours.encode(self, clip)) for clip in clips]


class Redness(Colours):
    """Reads text too: a picture resembles "a brawl" a little if something in it is red."""

    reads_text = True

    def encode(self, pictures):
        """The two resemblances, then the bottom row's greys, which tell views apart."""
        vectors = []
        for picture in pictures:
            is_red = ((picture[..., 0] > 200) & (picture[..., 1] < 160)).sum() > 100
            greys = [part.mean() / 255 for part in np.array_split(picture[-1], 4)]
            vectors.append([0.1 if is_red else 0.0, 0.05, *greys])
        return vectors

    def sentence_vectors(self, sentences):
        return np.eye(6, dtype=np.float32)[[int(text != "a brawl") for text in sentences]]
