"""Reads what a file says of its own length and time."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import av

from vad.errors import UnreadableVideo
from vad.video.container import FULL_PROBE_BYTES, Seekable, VideoStream
from vad.video.spans import Header

# A clock that was never set starts in 1904, 1970 or 2000.
EARLIEST_YEAR = 2001
GLANCE_SHARE, LEAST_GLANCE_BYTES = 0.02, 32 * 2**10


def read_header(file: Seekable, size: int, fps: float | None) -> Header:
    """What is read here is read again to decode it, so a glance is tried first."""
    glance_bytes = min(max(int(GLANCE_SHARE * size), LEAST_GLANCE_BYTES), FULL_PROBE_BYTES)
    with suppress(UnreadableVideo), VideoStream(file, fps, probe_bytes=glance_bytes) as video:
        is_timed = video.container.duration and video.stream.start_time is not None
        if video.decoder.width and (video.is_raw or is_timed):
            return _header_of(video, size, glance_bytes)
    with VideoStream(file, fps) as video:
        return _header_of(video, size, glance_bytes)


def _header_of(video: VideoStream, size: int, glance_bytes: int) -> Header:
    duration_s = video.declared_duration_s
    is_sure = bool(duration_s) or video.format in ("dhav", "mpeg")
    if not duration_s and not video.is_raw and (video.container.duration or 0) > 0:
        # Dahua's dates are whole seconds, so its last second is not counted.
        duration_s = (video.container.duration or 0) / av.time_base + (video.format == "dhav")
    return Header(
        duration_s=duration_s,
        is_duration_sure=is_sure and bool(duration_s),
        assumed_fps=video.fps if video.states_no_rate else None,
        stream_clock=_if_set(_stream_clock(video)),
        created=_if_set(_created(video)),
        guessed_s=_guess_s(video, size, glance_bytes) if video.is_raw else None,
    )


def _guess_s(video: VideoStream, size: int, glance_bytes: int) -> float:
    """By the bit rate of its opening: from keyframe to keyframe, if that holds more than one."""
    read, frames_per_byte = 0, 0.0
    for count, packet in enumerate(video.packets()):
        if count and (packet.is_keyframe or (read >= glance_bytes and not frames_per_byte)):
            frames_per_byte = count / read
        if read >= glance_bytes:
            break
        read += packet.size
    return max(1.0, size * frames_per_byte) / video.fps


def _stream_clock(video: VideoStream) -> datetime | None:
    """FFmpeg gives a .dav file's local time as if it were UTC."""
    stream = video.stream
    if video.format != "dhav" or stream.start_time is None or not stream.time_base:
        return None
    posing = datetime.fromtimestamp(float(stream.start_time * stream.time_base), UTC)
    return posing.replace(tzinfo=None)


def _created(video: VideoStream) -> datetime | None:
    tags = {key.lower(): value for key, value in video.container.metadata.items()}
    try:
        return datetime.fromisoformat(tags.get("creation_time", ""))
    except ValueError:
        return None


def _if_set(moment: datetime | None) -> datetime | None:
    latest_year = (datetime.now(UTC) + timedelta(days=366)).year
    return moment if moment and EARLIEST_YEAR <= moment.year <= latest_year else None
