"""Cutting and playing any part of any file that the scan can read."""

import av
import numpy as np
import pytest

from tests.support.recorder_files import KINDS, READABLE, recorder_file
from tests.support.scenes import EVENT_S, FPS, box_position, encode, save, with_beep
from vad.fs import storage_for
from vad.review.media.clips import cut
from vad.review.media.source import SourceExcerpt, open_decoded
from vad.video.chunks import plan_chunks
from vad.video.decoder_process import Heartbeat
from vad.video.excerpt import Excerpt
from vad.video.frame import Frame
from vad.video.reader import ChunkReader
from vad.video.spans import Chunk

START_S, END_S = 9.5, 11.0


def source(path, start_s=START_S, end_s=END_S):
    """With a plan of several chunks, as a long file has."""
    with path.open("rb") as file:
        chunks = [c for c in plan_chunks(file, 8, 1, FPS).chunks if c.start_s <= start_s]
        list(reader := ChunkReader(file, Chunk(), fps=FPS))
    is_steady = not reader.coverage.clock_jumps
    info = storage_for(str(path)).stat(str(path))
    return SourceExcerpt(info, Excerpt(start_s, end_s, chunks[-1], FPS, is_steady))


def pictures(path):
    with path.open("rb") as file:
        return [(f.time_s, f.rgb(160, 120)) for f in ChunkReader(file, Chunk(), fps=FPS)]


def nearest(timed_pictures, time_s):
    return min(timed_pictures, key=lambda pair: abs(pair[0] - time_s))[1]


@pytest.mark.parametrize("name", READABLE)
def test_a_clip_holds_the_very_pictures_of_its_source_and_never_starts_late(name, tmp_path):
    path = save(tmp_path / name, recorder_file(name))
    (clip,) = cut([source(path)], tmp_path / "clip", Heartbeat())
    (part,), whole, copied = clip.parts, pictures(path), pictures(clip.file)
    assert part.start_s <= START_S and part.end_s >= END_S - 0.05
    wanted = [(t, picture) for t, picture in whole if START_S <= t < END_S]
    assert len(wanted) >= 14
    for time_s, picture in wanted:
        assert np.array_equal(nearest(copied, time_s - part.start_s), picture), time_s
    with av.open(str(clip.playable or clip.file)) as container:
        stream = container.streams.video[0]
        assert (container.format.name[:3], stream.codec_context.name) == ("mov", "h264")
        assert stream.codec_context.pix_fmt in ("yuv420p", "yuvj420p")
    shown = pictures(clip.playable or clip.file)
    for time_s, picture in wanted:
        seen = box_position(nearest(shown, time_s - part.start_s))
        assert seen == pytest.approx(box_position(picture), abs=0.015, nan_ok=True)


@pytest.mark.parametrize("name", READABLE)
def test_playing_starts_at_the_time_that_the_scan_gives(name, tmp_path):
    path = save(tmp_path / name, recorder_file(name))
    with open_decoded(source(path), Heartbeat()) as (_, contents):
        first = next(contents)
        position = box_position(first.rgb(160, 120))
        times = [item.time_s for item in contents if isinstance(item, Frame)]
    assert position == pytest.approx(box_position(nearest(pictures(path), START_S)), abs=0.03)
    assert first.time_s == START_S and END_S - 0.21 <= times[-1] < END_S
    assert KINDS[name].active[0] <= START_S and not np.isnan(position)


def loud_s(path):
    with av.open(str(path)) as container:
        frames = container.decode(audio=0)
        levels = [(f.time, np.abs(f.to_ndarray().astype(float)).max()) for f in frames]
    loudest = max(level for _, level in levels)
    return next(time_s for time_s, level in levels if level > loudest / 2)


@pytest.mark.parametrize(
    ("form", "codec"),
    [("mp4", "aac"), ("mpegts", "aac"), ("mov", "pcm_alaw"), ("avi", "pcm_mulaw")],
)
@pytest.mark.newest
def test_joined_clips_keep_their_sound_in_step(form, codec, tmp_path):
    path = save(tmp_path / "a", encode(form=form, prepare=with_beep(codec, EVENT_S[0] + 1)))
    (clip,) = cut([source(path, 3, 5), source(path)], tmp_path / "clip", Heartbeat())
    second = clip.parts[1]
    assert second.clip_start_s == pytest.approx(clip.parts[0].end_s - clip.parts[0].start_s)
    assert bool(clip.playable) == (codec != "aac")
    with av.open(str(clip.file)) as container:
        assert container.streams.audio[0].codec_context.name == codec
    for file in filter(None, (clip.file, clip.playable)):
        beep_s = loud_s(file) - second.clip_start_s + second.start_s
        assert beep_s == pytest.approx(EVENT_S[0] + 1, abs=0.2)


def test_files_of_another_codec_start_another_part(tmp_path):
    names = ["b_frames.mp4", "b_frames.mp4", "open_gop.mp4"]
    sources = [source(save(tmp_path / name, recorder_file(name))) for name in names[1:]]
    clips = cut([sources[0], *sources], tmp_path / "clip", Heartbeat())
    assert [clip.file.name for clip in clips] == ["clip.mp4", "clip-part2.mkv"]
    assert [[part.source_index for part in clip.parts] for clip in clips] == [[0, 1], [2]]
    times = [time_s for time_s, _ in pictures(clips[0].file)]
    assert np.diff(times).min() > 0.09 and len(times) >= 60
