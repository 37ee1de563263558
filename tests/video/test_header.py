import io
from dataclasses import replace

import numpy as np
import pytest

from tests.support.recorder_files import READABLE, recorder_file
from tests.support.scenes import FPS, H264, crossing, encode
from vad.video.container import FULL_PROBE_BYTES
from vad.video.header import read_header
from vad.video.spans import ChunkPlan


class Counted(io.BytesIO):
    bytes_read = 0

    def read(self, size=-1):
        self.bytes_read += len(data := super().read(size))
        return data


def header_of(data):
    return read_header(io.BytesIO(data), len(data), None)


@pytest.fixture(scope="module")
def noisy_pictures():
    rng = np.random.default_rng(0)
    return [p // 2 + rng.integers(0, 24, p.shape, np.uint8) for p in crossing(20)]


@pytest.mark.parametrize("name", READABLE)
def test_a_short_probe_gives_the_header_that_a_full_one_does(name, monkeypatch):
    monkeypatch.setattr("vad.video.header.MIN_PROBE_BYTES", 2000)  # These files are tiny.
    short = header_of(data := recorder_file(name))
    monkeypatch.setattr("vad.video.header.MIN_PROBE_BYTES", FULL_PROBE_BYTES)
    whole = header_of(data)
    assert short.duration_s == pytest.approx(whole.duration_s, abs=1.01 / FPS)
    assert bool(short.guessed_s) == bool(whole.guessed_s)
    assert replace(short, duration_s=whole.duration_s, guessed_s=whole.guessed_s) == whole


@pytest.mark.parametrize("form", ["mpegts", "vob", "avi", "flv", "h264"])
def test_little_of_a_short_clip_is_read_before_it_is_decoded(form, noisy_pictures):
    file = Counted(data := encode(noisy_pictures, form, options=H264 | {"b": "2M"}))
    header = read_header(file, len(data), None)
    assert file.bytes_read < 0.15 * len(data)
    assert ChunkPlan.in_one_piece(header, len(data), chunk_s=240)


def test_a_long_raw_stream_is_still_split():
    data = recorder_file("raw.h264") * 100
    assert not ChunkPlan.in_one_piece(header_of(data), len(data), chunk_s=240)
