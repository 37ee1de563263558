"""Reads what a file says of its own length and time."""

from datetime import UTC, datetime, timedelta

import av

from vad.video.container import Video
from vad.video.spans import Header

# A clock that was never set starts in 1904, 1970 or 2000.
EARLIEST_YEAR = 2001


def read_header(video: Video) -> Header:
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
    )


def _stream_clock(video: Video) -> datetime | None:
    """FFmpeg gives a .dav file's local time as if it were UTC."""
    stream = video.stream
    if video.format != "dhav" or stream.start_time is None or not stream.time_base:
        return None
    posing = datetime.fromtimestamp(float(stream.start_time * stream.time_base), UTC)
    return posing.replace(tzinfo=None)


def _created(video: Video) -> datetime | None:
    tags = {key.lower(): value for key, value in video.container.metadata.items()}
    try:
        return datetime.fromisoformat(tags.get("creation_time", ""))
    except ValueError:
        return None


def _if_set(moment: datetime | None) -> datetime | None:
    latest_year = (datetime.now(UTC) + timedelta(days=366)).year
    return moment if moment and EARLIEST_YEAR <= moment.year <= latest_year else None
