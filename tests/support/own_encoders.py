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
