import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from vad.video.frame import Frame


@pytest.mark.parametrize("layout", ["nv12", "nv21"])
@pytest.mark.parametrize("size", [(1280, 720), (318, 238)])
def test_nvdecs_frames_have_the_colour_of_planar_ones(layout, size):
    pixels = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    planar = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv420p")
    pictures = planar, planar.reformat(format=layout)
    one, other = (Frame(0.0, picture, VideoReformatter()).colour() for picture in pictures)
    assert one == other > 10
