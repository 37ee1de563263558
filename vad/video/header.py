"""Reads what a file says of its own length and time."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import av

from vad.errors import UnreadableVideo
from vad.video.container import FULL_PROBE_BYTES, Seekable, VideoStream
from vad.video.spans import Header

# A clock that was never set starts in 1904, 1970 or 2000.
EARLIEST_YEAR = 2001
SHORT_PROBE_SHARE, MIN_PROBE_BYTES = 0.02, 32 * 2**10


def read_header(file: Seekable, size: int, fps: float | None) -> Header:
    """The file's header. A short probe is tried first, since decoding reads those bytes again."""
    short_probe_bytes = min(max(int(SHORT_PROBE_SHARE * size), MIN_PROBE_BYTES), FULL_PROBE_BYTES)
    with suppress(UnreadableVideo), VideoStream(file, fps, probe_bytes=short_probe_bytes) as video:
        is_timed = video.container.duration and video.stream.start_time is not None
        if video.decoder.width and (video.is_raw or is_timed):
            return _header_of(video, size, short_probe_bytes)
    with VideoStream(file, fps) as video:
        return _header_of(video, size, short_probe_bytes)


def _header_of(video: VideoStream, size: int, short_probe_bytes: int) -> Header:
    duration_s = video.declared_duration_s
    is_sure = bool(duration_s) or video.format in ("dhav", "mpeg")
    if not duration_s and not video.is_raw and (video.container.duration or 0) > 0:
        duration_s = (video.container.duration or 0) / av.time_base
        if video.format == "dhav":
            duration_s += 1  # Dahua's times are whole seconds, so its last second is not counted.
    return Header(
        duration_s=duration_s,
        is_duration_sure=is_sure and bool(duration_s),
        assumed_fps=video.fps if video.states_no_rate else None,
        stream_clock=_if_plausible(_stream_clock(video)),
        created=_if_plausible(_created(video)),
        guessed_s=_guess_s(video, size, short_probe_bytes) if video.is_raw else None,
    )


def _guess_s(video: VideoStream, size: int, short_probe_bytes: int) -> float:
    """Estimate a raw stream's duration from the bit rate of its first `short_probe_bytes`.

    The rate is measured from keyframe to keyframe if those bytes hold more than one.
    """
    read, frames_per_byte = 0, 0.0
    for count, packet in enumerate(video.packets()):
        if count and (packet.is_keyframe or (read >= short_probe_bytes and not frames_per_byte)):
            frames_per_byte = count / read
        if read >= short_probe_bytes:
            break
        read += packet.size
    return max(1.0, size * frames_per_byte) / video.fps


def _stream_clock(video: VideoStream) -> datetime | None:
    """The recorder's local time at the first frame, which only Dahua's .dav files give."""
    stream = video.stream
    if video.format != "dhav" or stream.start_time is None or not stream.time_base:
        return None
    # FFmpeg gives the local time as if it were UTC.
    as_utc = datetime.fromtimestamp(float(stream.start_time * stream.time_base), UTC)
    return as_utc.replace(tzinfo=None)


def _created(video: VideoStream) -> datetime | None:
    tags = {key.lower(): value for key, value in video.container.metadata.items()}
    try:
        return datetime.fromisoformat(tags.get("creation_time", ""))
    except ValueError:
        return None


def _if_plausible(moment: datetime | None) -> datetime | None:
    """The time, or None if it is from a clock that was never set."""
    latest_year = (datetime.now(UTC) + timedelta(days=366)).year
    return moment if moment and EARLIEST_YEAR <= moment.year <= latest_year else None
