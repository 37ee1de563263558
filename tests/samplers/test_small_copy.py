import io
from types import SimpleNamespace

import av
import numpy as np
import pytest

from tests.support.recorder_files import recorder_file
from tests.support.scenes import backdrop, crossing, encode, save
from vad.fs.local import LocalStorage
from vad.samplers.dfpicker import DFPicker
from vad.samplers.enhance import Clahe, Gamma
from vad.samplers.small_copy import SmallCopy
from vad.stages import source
from vad.stages.decode import Decode
from vad.video.decoder_process import Heartbeat
from vad.video.packing import write_mp4
from vad.video.spans import Chunk


@pytest.fixture
def sample(tmp_path):
    def run(data, sampler, chunk_s=None):
        info = LocalStorage().stat(str(save(tmp_path / "video", data)))
        decode, chunks = Decode(decoder="pyav", sampler=sampler, step_s=1, chunk_s=60), [Chunk()]
        if chunk_s:
            margin_s = sampler.differencing.margin_s
            chunks = source.survey(info, chunk_s, margin_s, None, Heartbeat())[0].chunks
            assert len(chunks) > 1
        requests = (source.DecodeRequest(info, None, chunk, decode) for chunk in chunks)
        parts = [source.decode(request, Heartbeat()).tables for request in requests]
        return [
            [SimpleNamespace(**row) for part in parts for row in part[table].to_pylist()]
            for table in ("frames", "motion")
        ]

    return run


def pictures(sampler, frames):
    return list(sampler.pictures(frame.jpeg or frame.packet for frame in frames))


@pytest.mark.parametrize("codec", ["h265", "h264"])
def test_the_copy_is_half_size_and_plays_at_the_true_times(sample, codec):
    frames, _ = sample(recorder_file("variable_rate.mp4"), SmallCopy(scale=0.5, codec=codec))
    write_mp4(sink := io.BytesIO(), ((f.start_s, f.end_s, f.packet) for f in frames), codec)
    with av.open(io.BytesIO(sink.getvalue())) as copy:
        assert copy.streams.video[0].codec_context.name == {"h265": "hevc"}.get(codec, codec)
        assert copy.duration / 1e6 == pytest.approx(16, abs=0.01)
        copy.seek(10**7)
        played = list(copy.decode(video=0))
    assert [picture.time for picture in played] == pytest.approx([f.time_s for f in frames])
    assert (played[0].width, played[0].height) == (160, 120)
    with_box = [picture.time for picture in played if picture.to_ndarray(format="gray").max() > 235]
    assert (with_box[0], with_box[-1]) == pytest.approx((9, 11.9))


@pytest.mark.parametrize(
    ("options", "gap_s"), [({"every": 6}, 0.6), ({"most_fps": 4}, 0.3), ({"most_fps": 10}, 0.1)]
)
def test_frames_are_evenly_spaced_and_their_windows_leave_no_hole(sample, options, gap_s):
    frames, _ = sample(encode(), SmallCopy(scale=0.2, **options))
    starts, ends = np.array([(frame.start_s, frame.end_s) for frame in frames]).T
    assert np.diff(starts) == pytest.approx(gap_s)
    assert ends == pytest.approx([*starts[1:], 16])


@pytest.mark.parametrize("name", ["rotated.mp4", "resolution_change.ts", "odd_size.avi"])
def test_an_awkward_picture_is_copied_upright_at_one_size(sample, name):
    sampler = SmallCopy(scale=0.5, every=4)
    copied = pictures(sampler, sample(recorder_file(name), sampler)[0])
    assert len(copied) == 40 and len({picture.shape for picture in copied}) == 1
    assert all(picture[:12, :16].max() < 30 for picture in copied)


def test_a_file_gives_the_same_copy_and_boxes_however_it_is_cut(sample):
    data = encode(crossing(130, [(57, 63), (118, 124)], (96, 64), 5), fps=5)
    sampler = SmallCopy(every=7, boxes="mog2")
    (frames, motion), (cut_frames, cut_motion) = sample(data, sampler), sample(data, sampler, 60)
    assert frames == cut_frames
    assert [step.box for step in motion] == [step.box for step in cut_motion]


def test_mog2_boxes_the_largest_mover_whole(sample):
    def scene():
        for number, picture in enumerate(crossing()):
            picture[200:212, 20 + number : 32 + number] = 0
            yield picture

    motion = sample(encode(scene()), DFPicker(boxes="mog2"))[1]
    left, top, right, bottom = next(s.box for s in motion if s.start_s == 10).values()
    assert (top, bottom, right - left) == pytest.approx((0.4, 0.65, 0.2), abs=0.03)
    assert 0.25 < left < 0.55


def test_gamma_is_the_papers_formula_and_clahe_lifts_a_dim_pictures_contrast():
    ramp, dim = np.arange(256, dtype=np.uint8).reshape(16, 16), backdrop() // 6
    assert Gamma().apply(ramp) == pytest.approx((ramp / 255) ** 1.5 * 255, abs=0.5)
    assert Clahe().apply(dim)[60:].std() > 1.5 * dim[60:].std()


@pytest.mark.parametrize("kind", [DFPicker, SmallCopy])
def test_any_sampler_stores_its_frames_enhanced(sample, kind):
    data = encode(crossing(1))
    plain, enhanced = (
        pictures(sampler, sample(data, sampler)[0])[0].astype(np.uint8)
        for sampler in (kind(), kind(enhance=["clahe", "gamma"]))
    )
    expected = Gamma().apply(Clahe().apply(plain)).astype(int)
    assert np.abs(enhanced - expected).mean() < np.abs(plain - expected).mean() / 4
