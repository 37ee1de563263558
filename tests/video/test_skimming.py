import io
import zlib
from functools import cache

import pytest

from tests.support.noisy_night import night
from tests.support.recorder_files import KINDS, READABLE, recorder_file
from tests.support.scenes import FPS, H264, crossing, encode
from vad.motion.keyframes import KeyframeComparer
from vad.samplers.dfpicker import DFPicker
from vad.video.chunks import plan_chunks
from vad.video.container import DEFAULT_DECODING
from vad.video.reader import ChunkReader
from vad.video.skimming import SkimmingReader
from vad.video.spans import Chunk


def skimmer(data, chunk=None, max_skip_s=10):
    plain = io.BytesIO(data), chunk or Chunk(), 0.3, FPS, lambda: None, DEFAULT_DECODING
    return SkimmingReader(*plain, max_skip_s, KeyframeComparer().differs)


def fingerprints(frames):
    return {frame.time_s: zlib.crc32(frame.luma(64, 48)) for frame in frames}


@cache
def read_whole(name):
    """The fingerprints and the coverage of a recorder's file when nothing is skipped."""
    reader = ChunkReader(io.BytesIO(recorder_file(name)), Chunk(), fps=FPS)
    return fingerprints(reader), reader.coverage


def moving_seconds(frames):
    return sorted(
        {int(p.chosen.time_s) for p in DFPicker().differencing.scored_pairs(frames) if p.motion}
    )


@pytest.mark.parametrize("chunk_s", [3, 100])
@pytest.mark.parametrize("name", READABLE)
def test_every_frame_is_decoded_at_its_time_or_declared_skipped(name, chunk_s):
    data = recorder_file(name)
    whole, whole_coverage = read_whole(name)
    seen, coverages = {}, []
    for chunk in plan_chunks(io.BytesIO(data), chunk_s, 0.3, FPS).chunks:
        reader = skimmer(data, chunk)
        seen |= fingerprints(f for f in reader if chunk.holds(f.time_s))
        coverages.append(reader.coverage)
    skipped = [span for coverage in coverages for span in coverage.skipped]
    assert seen.keys() <= whole.keys()
    assert all(any(a <= t < b for a, b in skipped) for t in whole.keys() - seen.keys())
    assert coverages[-1].end_s == whole_coverage.end_s
    if KINDS[name].status == "ok":
        assert seen.items() <= whole.items()
        assert sum(coverage.frame_count for coverage in coverages) == len(whole)
        assert not any(coverage.damage for coverage in coverages)


@pytest.mark.parametrize("name", [name for name in READABLE if KINDS[name].status == "ok"])
def test_what_crosses_a_keyframe_is_seen_in_full(name):
    full = ChunkReader(io.BytesIO(data := recorder_file(name)), Chunk(), fps=FPS)
    seconds = moving_seconds(full)
    assert set(seconds) <= set(moving_seconds(skimmer(data))) <= {*seconds, seconds[-1] + 1}


@pytest.mark.parametrize("clock", [(0.35, (5, 12)), (0.8, (300, 350)), (1.0, (20, 36))])
def test_noise_and_a_clock_are_skipped(clock):
    reader = skimmer(night(clock=clock, seconds=20))
    assert set(moving_seconds(reader)) <= {19}  # The clock's last change has too few near it.
    assert sum(end_s - start_s for start_s, end_s in reader.coverage.skipped) >= 12


def test_what_comes_and_goes_between_keyframes_lies_in_a_declared_stretch():
    assert moving_seconds(reader := skimmer(encode(crossing(events=[(4.5, 5.5)])))) == []
    assert (reader.coverage.skipped, reader.coverage.longest_skip_s) == ([(0, 14)], 2)


def test_keyframes_too_far_apart_are_not_trusted():
    data = encode(crossing(events=[(4.5, 5.5)]), options=H264 | {"g": "70"})
    assert moving_seconds(reader := skimmer(data, max_skip_s=6)) == [4, 5]
    assert reader.coverage.skipped == []
