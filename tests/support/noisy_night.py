"""A view as a camera records it at night."""

from datetime import datetime, timedelta

import numpy as np

from tests.support.scenes import H264, backdrop, encode
from vad.synthetic.drawing import draw_clock

WIDTH, HEIGHT = 640, 360
BEFORE_MIDNIGHT = datetime.fromisoformat("2025-12-31 23:59:55")


def night(draw=lambda picture, time_s: None, noise=8, clock=(0.6, (10, 24)), seconds=10, fps=10):
    """A dim, noisy view at a camera's bit rate, with a clock that turns the year."""
    still, rng = backdrop(WIDTH, HEIGHT) // 2, np.random.default_rng(0)

    def pictures():
        for number in range(seconds * fps):
            picture = still.copy()
            draw(picture, number / fps)
            grain = rng.standard_normal((HEIGHT, WIDTH, 1), np.float32) * noise
            picture = (picture + grain).clip(0, 255).astype(np.uint8)
            draw_clock(picture, BEFORE_MIDNIGHT + timedelta(seconds=number / fps), *clock)
            yield picture

    return encode(pictures(), options=H264 | {"b": "800k", "preset": "ultrafast"}, fps=fps)
