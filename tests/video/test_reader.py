import io
import zlib
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.recorder_files import (
    KINDS,
    READABLE,
    h265,
    packets,
    raw_cut,
    recorder_file,
    wiped,
)
from tests.support.scenes import FPS, H264, crossing, encode
from vad.errors import UnreadableVideo, VadError
from vad.video.chunks import plan_chunks
from vad.video.container import DecoderSettings
from vad.video.decord_reader import DecordReader
from vad.video.header import read_header
from vad.video.reader import ChunkReader
from vad.video.spans import Chunk

FOR_DECORD = [
    name
    for name, kind in KINDS.items()
    if name.lower().endswith((".mp4", ".mkv")) and name != "hikvision.mp4"
    if kind.status == "ok" and not kind.missing
]


def read(data, chunk=None, decoder="pyav", **options):
    reader = ChunkReader(io.BytesIO(data), chunk := chunk or Chunk(), fps=FPS, **options)
    if decoder == "decord":
        pytest.importorskip("decord", reason="decord has no wheel for this machine")
        reader = DecordReader(io.BytesIO(data))
    frames = [(f.time_s, f.luma(64, 48)) for f in reader if chunk.holds(f.time_s)]
    return frames, reader.coverage


@pytest.fixture(autouse=True)
def many_pieces(monkeypatch):
    monkeypatch.setattr("vad.video.decord_reader.PIECE_BYTES", 10**6)


def fingerprints(frames):
    return [(time_s, zlib.crc32(luma)) for time_s, luma in frames]


@cache
def read_whole(name):
    """The fingerprints and the coverage of one plain read of a recorder's file."""
    frames, coverage = read(recorder_file(name))
    return fingerprints(frames), coverage


@pytest.mark.parametrize("name", sorted(set(READABLE) - set(FOR_DECORD)))
def test_decord_refuses_what_it_would_get_wrong_and_leaves_the_file_due(name):
    with pytest.raises(VadError, match="--set decoder=pyav") as refusal:
        read(recorder_file(name), decoder="decord")
    assert not isinstance(refusal.value, UnreadableVideo)


@pytest.mark.parametrize(
    ("decoder", "name"), [*(("pyav", n) for n in READABLE), *(("decord", n) for n in FOR_DECORD)]
)
def test_the_box_is_seen_upright_at_its_true_time(decoder, name):
    kind = KINDS[name]
    frames, coverage = read(recorder_file(name), decoder=decoder)
    with_box = [time_s for time_s, luma in frames if luma.max() > 225]
    assert with_box[0] == pytest.approx(kind.active[0], abs=0.11)
    assert with_box[-1] == pytest.approx(kind.active[-1] + 0.9, abs=0.11)
    assert coverage.end_s == pytest.approx(kind.duration_s, abs=0.11)
    assert bool(coverage.damage) == (kind.status == "partial")
    assert len({time_s for time_s, _ in frames}) == len(frames)
    assert frames[0][1][:6, :8].max() < 30


@pytest.mark.parametrize("name", READABLE)
@pytest.mark.parametrize("chunk_s", [1, 3])
def test_chunks_lose_and_double_no_frame(name, chunk_s):
    data = recorder_file(name)
    whole, coverage = read_whole(name)
    plan = plan_chunks(io.BytesIO(data), chunk_s, warm_up_s=0.3, fps=FPS)
    parts = [read(data, chunk) for chunk in plan.chunks]
    assert len(parts) > 1 or name == "long_gop.mp4"
    assert fingerprints([frame for frames, _ in parts for frame in frames]) == whole
    assert sum(part.frame_count for _, part in parts) == coverage.frame_count
    assert any(part.damage for _, part in parts) == bool(coverage.damage)
    assert sum(end - start for _, part in parts for start, end in part.missing) == pytest.approx(
        sum(end - start for start, end in coverage.missing)
    )


@pytest.mark.parametrize(
    "name", ["b_frames.mp4", "b_frames.mkv", "b_frames.ts", "raw.h264", "dahua.dav", "mjpeg.avi"]
)
def test_a_late_chunk_does_not_read_the_file_from_the_top(name):
    data, packets = recorder_file(name), []
    last = plan_chunks(io.BytesIO(data), 3, warm_up_s=0.3).chunks[-1]
    read(data, last, on_packet=lambda: packets.append(1))
    assert len(packets) <= 6 * FPS


@pytest.mark.parametrize("name", sorted(set(KINDS) - set(READABLE)))
@pytest.mark.parametrize("decoder", ["pyav", "decord"])
def test_an_unreadable_file_gives_its_cause(name, decoder):
    with pytest.raises(UnreadableVideo, match=KINDS[name].cause):
        read(recorder_file(name), decoder=decoder)


def test_a_long_wiped_stretch_is_not_mistaken_for_a_clock_jump():
    frames, coverage = read(wiped(encode(crossing(40, [(33, 36)]), "mpegts"), 4, 30))
    assert next(time_s for time_s, luma in frames if luma.max() > 225) == pytest.approx(33)
    assert coverage.missing == [(4, 30)]


@pytest.mark.parametrize("lead_s", [1, 30])
@pytest.mark.parametrize("into_packet", range(7))
def test_a_raw_stream_cut_anywhere_keeps_its_rate_and_all_from_its_keyframe(lead_s, into_packet):
    data = raw_cut(lead_s, into_packet)
    chunks = plan_chunks(io.BytesIO(data), 5, warm_up_s=0.3).chunks
    frames = [frame for chunk in chunks for frame in ChunkReader(io.BytesIO(data), chunk)]
    first_s = next(frame.time_s for frame in frames if frame.luma(64, 48).max() > 225)
    assert first_s == pytest.approx(lead_s + 8, abs=0.11)
    assert frames[-1].time_s == pytest.approx(lead_s + 14.9, abs=0.11)


def test_a_time_lapse_has_no_missing_footage():
    frames, coverage = read(encode(crossing(60, fps=0.25), fps=0.25))
    assert [time_s for time_s, _ in frames] == list(range(0, 60, 4))
    assert (coverage.missing, coverage.damage, coverage.end_s) == ([], None, 60)


def test_timestamps_spanning_months_are_refused():
    data = encode([np.zeros((32, 32, 3), np.uint8)] * 3000, "matroska", options=H264, fps=2**-10)
    with pytest.raises(UnreadableVideo, match="31 days"):
        plan_chunks(io.BytesIO(data), 240, 3)


@settings(max_examples=60)
@given(st.sampled_from(READABLE), st.floats(0, 1), st.binary(min_size=1, max_size=400))
def test_random_damage_is_read_past_or_refused_and_never_raises(name, where, junk):
    data = bytearray(recorder_file(name))
    at = int(where * len(data))
    data[at : at + len(junk)] = junk
    try:
        frames, coverage = read(bytes(data))
    except UnreadableVideo:
        return
    assert coverage.frame_count == len(frames)
    assert all(0 <= start < end for start, end in coverage.missing)


def test_a_garbled_duration_tag_is_passed_over():
    data = encode(form="matroska", muxer={"write_crc32": "0"})
    assert b"00:00:16." in data
    data = data.replace(b"00:00:16.", b"00:\xff0:16.")
    assert read_header(io.BytesIO(data), len(data), None).duration_s == 16


def test_pixels_that_cannot_be_converted_are_the_files_fault():
    data = encode(crossing(1), options=H264 | {"colorspace": "8"})  # YCgCo.
    with pytest.raises(UnreadableVideo, match="cannot be converted"):
        next(iter(ChunkReader(io.BytesIO(data), Chunk()))).rgb(64, 48)


@pytest.mark.parametrize("name", READABLE)
def test_threads_give_the_same_frames_or_notice_the_damage(name):
    whole, coverage = read_whole(name)
    threaded, its_coverage = read(recorder_file(name), decoding=DecoderSettings(threads=3))
    assert bool(its_coverage.damage) == bool(coverage.damage)
    if not coverage.damage:
        assert (fingerprints(threaded), its_coverage) == (whole, coverage)


@pytest.mark.parametrize("seed", range(20))
def test_threads_notice_the_garbling_that_one_does(seed):
    data, rng = bytearray(encode() if seed % 2 else h265("mp4")), np.random.default_rng(seed)
    packet = packets(bytes(data))[rng.integers(85, 120)]
    data[packet.pos + packet.size // 2 : packet.pos + packet.size] = rng.bytes(-(-packet.size // 2))
    one, three = (read(bytes(data), decoding=DecoderSettings(threads=n))[1] for n in (1, 3))
    assert bool(one.damage) == bool(three.damage)
