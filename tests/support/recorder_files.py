"""The crossing box, saved in each of the awkward ways that recorders have."""

import io
import struct
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from itertools import islice

import av
import cv2
import numpy as np

from tests.support.scenes import FPS, H264, crossing, encode

B_FRAMES = H264 | {"bf": "2", "x264-params": "b-adapt=0"}
X265 = "log-level=none:pools=1:keyint=20:scenecut=0"


@dataclass(frozen=True)
class Kind:
    build: Callable[[], bytes]
    status: str = "ok"
    duration_s: float = 16
    active: tuple[int, ...] = (9, 10, 11)
    missing: tuple[int, ...] = ()
    cause: str = ""


def h265(form, params="bframes=0:open-gop=0", **more):
    options = {"preset": "ultrafast", "x265-params": f"{X265}:{params}"}
    return encode(None, form, "libx265", options, **more)


def packets(data):
    with av.open(io.BytesIO(data)) as container:
        return [packet for packet in container.demux(video=0) if packet.size]


def spliced(first_s, second_s, resize=None):
    """Two recordings end to end in one transport stream, the second from 4 s."""
    rest = islice(crossing(), 4 * FPS, None)
    rest = (cv2.resize(p, resize, interpolation=cv2.INTER_AREA) for p in rest) if resize else rest
    restart = {"mpegts_flags": "initial_discontinuity"}
    head = encode(islice(crossing(), 4 * FPS), "mpegts", first_s=first_s)
    return head + encode(rest, "mpegts", first_s=second_s, muxer=restart)


def dahua(started="2025-06-30 23:59:55", pictures=None, pause=(0, 0), fps=FPS):
    """DHAV: a header with the local date, the coded picture, and a footer. `pause` is (at, for)."""
    data = bytearray()
    for number, packet in enumerate(packets(encode(pictures, "h264", fps=fps))):
        elapsed_s = number / fps + (pause[1] if number / fps >= pause[0] else 0)
        now = datetime.fromisoformat(started) + timedelta(seconds=elapsed_s)
        date = 0
        for value, bits in zip(now.timetuple()[:6], (6, 4, 5, 5, 6, 6), strict=True):
            date = date << bits | value % 2000
        about = bytes([0x80, 0, 40, 30, 0x81, 0, 8, fps]) if packet.is_keyframe else b""
        size = 32 + len(about) + packet.size
        kind, milliseconds = 0xFC + packet.is_keyframe, round(elapsed_s * 1000) % 2**16
        data += struct.pack(
            "<4sB3x3IHBx", b"DHAV", kind, number, size, date, milliseconds, len(about)
        )
        data += about + bytes(packet) + b"dhav" + struct.pack("<I", size)
    return bytes(data)


def cut_short(data):
    packet = packets(data)[14 * FPS]
    return data[: packet.pos + packet.size // 2]


def wiped(data, first_s, end_s):
    start, end = (packets(data)[second * FPS].pos for second in (first_s, end_s))
    return data[:start] + bytes(end - start) + data[end:]


def index_first():
    """Move an MP4's index ahead of its data, as recorders do that expect to lose power."""
    data = encode()
    media, index = data.index(b"mdat") - 4, data.rindex(b"moov") - 4
    moov = bytearray(data[index:])
    table = moov.index(b"stco") + 8
    for entry in range(struct.unpack_from(">I", moov, table)[0]):
        at = table + 4 + 4 * entry
        struct.pack_into(">I", moov, at, struct.unpack_from(">I", moov, at)[0] + len(moov))
    return data[:media] + moov + data[media:index]


def mid_gop():
    data = encode(form="mpegts")
    return data[: packets(data)[0].pos] + data[packets(data)[FPS].pos :]


def raw_rate_change(build):
    """Twice the rate for 4 s, and then the usual."""
    fast, rest = crossing(4, (), fps=2 * FPS), islice(crossing(), 4 * FPS, None)
    return build(fast, 2 * FPS) + build(rest, FPS)


def raw_cut(lead_s, into_packet=0):
    """`lead_s` with no keyframe, and then the usual scene from its first second on."""
    lead = encode(crossing(lead_s + 1, ()), "h264", options=H264 | {"g": "9999"})
    rest = encode(islice(crossing(), FPS, None), "h264")
    return lead[packets(lead)[FPS].pos + into_packet :] + rest


def with_sound(container, seconds=20):
    stream = container.add_stream("pcm_s16le", 8000, layout="mono")

    def write():
        for second in range(seconds):
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = 8000, second * 8000
            container.mux(stream.encode(frame))

    return write


def sound_only():
    sink = io.BytesIO()
    with av.open(sink, "w", format="matroska") as container:
        with_sound(container)()
    return sink.getvalue()


def with_cover_art(container):
    stream = container.add_stream("mjpeg", 1, width=32, height=32, pix_fmt="yuvj420p")
    stream.disposition = av.stream.Disposition.attached_pic
    return lambda: container.mux(stream.encode(av.VideoFrame(32, 32, "yuvj420p")))


def legacy_title():
    data = encode(form="avi", prepare=lambda container: container.metadata.update(title="GATE01"))
    return data.replace(b"GATE01", "大门口".encode("gbk"))


def wrong_header_rate():
    data = encode(form="matroska", muxer={"write_crc32": "0"})
    frame_time = b"\x23\xe3\x83\x84"
    return data.replace(frame_time + (10**8).to_bytes(4), frame_time + (10**7).to_bytes(4))


def mjpeg(pictures=None, form="avi", pix_fmt="yuvj422p"):
    return encode(pictures, form, "mjpeg", {"b": "2M"}, pix_fmt=pix_fmt)


def chroma_change():
    head = mjpeg(islice(crossing(), 4 * FPS), "mjpeg")
    return head + mjpeg(islice(crossing(), 4 * FPS, None), "mjpeg", "yuvj420p")


def slow_start(time_s):
    return time_s >= 8 or round(time_s * FPS) % 5 == 0


def unreadable(build, cause):
    return Kind(build, "unreadable", cause=cause)


KINDS = {
    "b_frames.mp4": Kind(lambda: encode(options=B_FRAMES)),
    "b_frames.mkv": Kind(lambda: encode(form="matroska", options=B_FRAMES)),
    "b_frames.ts": Kind(lambda: encode(form="mpegts", options=B_FRAMES)),
    "b_frames.avi": Kind(lambda: encode(form="avi", options=B_FRAMES)),
    "b_frames.h264": Kind(lambda: encode(form="h264", options=B_FRAMES)),
    "b_frames.mpg": Kind(lambda: encode(None, "mpeg", "mpeg2video", {"bf": "2", "b": "1M"})),
    "fragmented.mp4": Kind(lambda: encode(muxer={"movflags": "frag_keyframe+empty_moov"})),
    "late_clock.mkv": Kind(lambda: encode(form="matroska", first_s=5000)),
    "flash.flv": Kind(lambda: encode(form="flv", options=B_FRAMES)),
    "windows.wmv": Kind(lambda: encode(None, "asf", "wmv2", {"b": "1M"})),
    "variable_rate.mp4": Kind(lambda: encode(keep=slow_start)),
    "dropped_frames.avi": Kind(lambda: encode(form="avi", keep=slow_start)),
    "gap.mkv": Kind(
        lambda: encode(form="matroska", keep=lambda s: not 2 <= s < 7), missing=(2, 3, 4, 5, 6)
    ),
    "wrong_header_rate.mkv": Kind(wrong_header_rate),
    "raw.h264": Kind(lambda: encode(form="h264")),
    "raw.h265": Kind(lambda: h265("hevc")),
    "no_rate.h265": Kind(lambda: h265("hevc", "bframes=0:open-gop=0:vui-timing-info=0")),
    "rate_change.h264": Kind(lambda: raw_rate_change(lambda p, fps: encode(p, "h264", fps=fps))),
    "rate_change_b_frames.h264": Kind(
        lambda: raw_rate_change(lambda p, fps: encode(p, "h264", options=B_FRAMES, fps=fps))
    ),
    "dahua.dav": Kind(dahua),
    "dahua_pause.dav": Kind(lambda: dahua("2025-07-02 10:00:00", pause=(4, 600))),
    "hikvision.mp4": Kind(lambda: b"IMKH".ljust(40, b"\0") + encode(form="vob", first_s=50_000)),
    "clock_forward.ts": Kind(lambda: spliced(100, 3700)),
    "clock_back.ts": Kind(lambda: spliced(30, 0)),
    "clock_wrap.ts": Kind(lambda: encode(form="mpegts", first_s=2**33 // 90_000 - 6)),
    "resolution_change.ts": Kind(lambda: spliced(10, 14, resize=(160, 120))),
    "rotated.mp4": Kind(lambda: encode((np.rot90(p) for p in crossing()), rotation=-90)),
    "open_gop.mp4": Kind(lambda: h265("mp4", "open-gop=1:b-adapt=0")),
    "open_gop.h265": Kind(lambda: h265("hevc", "open-gop=1:b-adapt=0")),
    "long_gop.mp4": Kind(lambda: encode(options=H264 | {"g": "9999"})),
    "mjpeg.avi": Kind(mjpeg),
    "chroma_change.mjpeg": Kind(chroma_change),
    "grey.mkv": Kind(lambda: h265("matroska", pix_fmt="gray")),
    "ten_bit.mp4": Kind(lambda: h265("mp4", pix_fmt="yuv420p10le")),
    "odd_size.avi": Kind(lambda: encode(crossing(size=(317, 239)), "avi", "mpeg4", {"b": "1M"})),
    "interlaced.ts": Kind(lambda: encode(form="mpegts", options=H264 | {"flags": "+ildct+ilme"})),
    "longer_sound_first.mkv": Kind(lambda: encode(form="matroska", prepare=with_sound)),
    "cover_art.mp4": Kind(lambda: encode(prepare=with_cover_art)),
    "Cour 中庭 [ch2] 5%.MP4": Kind(encode),
    "legacy_title.avi": Kind(legacy_title),
    "truncated.mp4": Kind(lambda: cut_short(index_first()), "partial", 14, cause="stops at"),
    "truncated.avi": Kind(lambda: cut_short(encode(form="avi")), "partial", 14, cause="stops at"),
    "truncated.mkv": Kind(lambda: cut_short(encode(form="matroska")), "partial", 14),
    "wiped.mp4": Kind(lambda: wiped(encode(), 3, 4), "partial", missing=(3,), cause="0:00:03"),
    "wiped.ts": Kind(lambda: wiped(encode(form="mpegts"), 2, 6), "partial", missing=(2, 3, 4, 5)),
    "wiped.mkv": Kind(
        lambda: wiped(encode(form="matroska", muxer={"cluster_time_limit": "1900"}), 2, 6),
        "partial",
        missing=(2, 3, 4, 5, 6, 7),  # The header of the next cluster goes too.
    ),
    "mid_gop.ts": Kind(mid_gop, "partial", 15, active=(8, 9, 10), missing=(0,)),
    "empty.mp4": unreadable(bytes, "empty"),
    "text.mp4": unreadable(lambda: b"The export was cancelled.\n" * 30, "text"),
    "no_index.mp4": unreadable(lambda: cut_short(encode()), "index"),
    "sound_only.mkv": unreadable(sound_only, "no video stream"),
    "playlist.mp4": unreadable(lambda: b"ffconcat version 1.0\nfile b_frames.mp4\n", "playlist"),
    "hls.ts": unreadable(lambda: b"#EXTM3U\n#EXTINF:16,\nb_frames.ts\n", "playlist"),
}
READABLE = [name for name, kind in KINDS.items() if kind.status != "unreadable"]


@cache
def recorder_file(name):
    return KINDS[name].build()
