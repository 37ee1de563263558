"""Small rendered scenes whose every movement is known."""

import io
from fractions import Fraction

import av
import cv2
import numpy as np

from vad.synthetic.drawing import texture
from vad.video.transcode import AAC_OPTIONS

FPS, DURATION_S, EVENT_S = 10, 16, (9, 12)
H264 = {"preset": "veryfast", "g": "20", "sc_threshold": "0", "bf": "0"}


def backdrop(width=320, height=240, seed=0):
    """A textured view with a black patch at the top left, which shows which way is up."""
    rng = np.random.default_rng(seed)
    grey = 110 + 25 * texture(width, height, width // 6, rng) + 6 * texture(width, height, 6, rng)
    picture = cv2.cvtColor(grey.clip(40, 190).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    picture[: height // 6, : width // 6] = 0
    return picture


def crossing(duration_s=DURATION_S, events=(EVENT_S,), size=(320, 240), fps=FPS, seed=0, lane=0.4):
    """A white box crosses the view in each of `events`, which may reach outside the video."""
    width, height = size
    still = backdrop(width, height, seed)
    for number in range(round(duration_s * fps)):
        picture = still.copy()
        for start_s, end_s in events:
            if start_s <= number / fps < end_s:
                x = round((number / fps - start_s) / (end_s - start_s) * width * 0.8)
                picture[round(lane * height) :][: height // 4, x : x + width // 5] = 255
        yield picture


def encode(
    pictures=None,
    form="mp4",
    codec="libx264",
    options=H264,
    *,
    fps=FPS,
    pix_fmt="yuv420p",
    keep=lambda time_s: True,
    first_s=0,
    muxer=None,
    prepare=lambda container: None,
    rotation=0,
):
    """Return a file's bytes. Frames that `keep` rejects leave a gap in the timestamps."""
    sink = io.BytesIO()
    with av.open(sink, "w", format=form, container_options=muxer or {}) as container:
        after = prepare(container)
        stream = container.add_stream(codec, Fraction(fps), dict(options))
        stream.codec_context.pix_fmt = pix_fmt
        if rotation:
            stream.set_display_rotation(rotation)
        for number, picture in enumerate(crossing() if pictures is None else pictures):
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            if keep(number / fps):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "bgr24")
                frame.pts, frame.time_base = round(first_s * fps) + number, 1 / Fraction(fps)
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if after:
            after()
    return sink.getvalue()


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def clip(path, duration_s=DURATION_S, events=(EVENT_S,), **scene):
    """A tiny, quick file of the crossing box."""
    return save(path, encode(crossing(duration_s, events, (160, 120), 5, **scene), fps=5))


def box_position(picture):
    """The middle of the white box, as a share of the width; NaN if it is not in view."""
    columns = np.flatnonzero((picture.min(axis=2) > 225).sum(axis=0) > 5)
    return columns.mean() / picture.shape[1] if len(columns) else np.nan


def with_beep(codec, at_s, duration_s=DURATION_S, rate=16_000):
    """For `encode`'s `prepare`: silence, but for a second's tone."""

    def prepare(container):
        options = AAC_OPTIONS if codec == "aac" else {}
        stream = container.add_stream(codec, rate, options, layout="mono")

        def write():
            for first in range(0, duration_s * rate, rate // 20):
                times = (first + np.arange(rate // 20)) / rate
                tone = 20_000 * np.sin(2000 * times) * (at_s <= times) * (times < at_s + 1)
                frame = av.AudioFrame.from_ndarray(tone.astype(np.int16)[None], "s16", "mono")
                frame.sample_rate, frame.pts = rate, first
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))

        return write

    return prepare
