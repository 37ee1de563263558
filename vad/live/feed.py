"""Opens a stream, device or file, and gives each of its packets a time."""

import errno
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import av
from av.container import InputContainer

from vad.errors import InputError, UnreadableVideo
from vad.fs import storage_for
from vad.fs.source_file import SourceFile
from vad.live import network
from vad.live.address import Address
from vad.video.container import ANY_METADATA, ASSUMED_FPS, RAW_FORMATS, picture_stream, sound_stream
from vad.video.excerpt import Excerpt, MediaPacket, open_excerpt
from vad.video.limits import MAX_DURATION_S

TIMEOUT_S = 10.0
STREAM_OPTIONS = {
    "rtsp_transport": "tcp",  # UDP loses packets, and so pictures.
    "analyzeduration": "2000000",
}
MAC_CAMERA_OPTIONS = {"framerate": "30"}  # It refuses FFmpeg's default of 29.97.
UNTIMED_FORMATS = {*RAW_FORMATS, "mpjpeg", "jpeg_pipe"}  # FFmpeg would assume 25 frames a second.
LONGEST_STEP_BACK_S = 2.0

# Each stream takes only some of the options, and a redirect can change which.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


@dataclass(frozen=True)
class Connection:
    """An open source and its packets."""

    picture: av.VideoStream
    sound: av.AudioStream | None
    packets: Iterator[MediaPacket]
    is_recorded: bool  # It is not live: it has an end, and comes as fast as it is read.


@contextmanager
def connect(address: Address) -> Iterator[Connection]:
    """Open an address.

    FFmpeg's errors hold the URL in their `filename`, so only their `strerror` may be shown.
    """
    if address.kind == "file":
        if not (info := storage_for(address.url).stat(address.url)):
            raise InputError(f"{address.shown}: no such file")
        with (
            SourceFile(info) as file,
            open_excerpt(file, Excerpt(0.0, MAX_DURATION_S)) as (video, packets),
        ):
            yield Connection(video.stream, video.sound, packets, is_recorded=True)
        return
    container = _open(address, {})
    if container.format.name in UNTIMED_FORMATS:
        container.close()
        container = _open(address, {"use_wallclock_as_timestamps": "1"})
    with container:
        if not (picture := picture_stream(container)) or not picture.codec_context:
            raise UnreadableVideo("it holds no video stream")
        sound, is_recorded = sound_stream(container), (container.duration or 0) > 0
        yield Connection(picture, sound, _packets(container, picture, sound), is_recorded)


def _open(address: Address, more: dict[str, str]) -> InputContainer:
    options = {}
    if address.kind == "stream":
        network.exempt_from_proxy(address)
        options = STREAM_OPTIONS | network.ffmpeg_options(address)
    elif address.form == "avfoundation":
        options = MAC_CAMERA_OPTIONS
    try:
        return av.open(
            address.url,
            "r",
            address.form,
            container_options=options | more,
            timeout=TIMEOUT_S,
            **ANY_METADATA,
        )
    except av.FFmpegError as error:
        # FFmpeg gives the same error for a refused certificate as for an unknown host.
        if error.errno == errno.EIO and (fault := network.certificate_problem(address, TIMEOUT_S)):
            raise network.UntrustedCertificate(fault) from None
        raise


def _packets(
    container: InputContainer, picture: av.VideoStream, sound: av.AudioStream | None
) -> Iterator[MediaPacket]:
    """Yield the packets, with times that carry on smoothly where the camera's clock jumps."""
    frame_s = 1 / float(picture.guessed_rate or ASSUMED_FPS)
    shift_s, last_s, arrived = None, -frame_s, time.monotonic()
    for packet in container.demux(*filter(None, (picture, sound))):
        if not packet.size:
            continue
        stamp = packet.pts if packet.pts is not None else packet.dts
        stamp_s = None if stamp is None or not packet.time_base else float(stamp * packet.time_base)
        if packet.stream.type == "audio":
            if (
                stamp_s is not None
                and shift_s is not None
                and abs(stamp_s + shift_s - last_s) < TIMEOUT_S
            ):
                yield MediaPacket(packet, stamp_s + shift_s)
            continue
        now = time.monotonic()
        waited_s, arrived = now - arrived, now
        if stamp_s is not None and (
            shift_s is None
            or not -LONGEST_STEP_BACK_S < stamp_s + shift_s - last_s < TIMEOUT_S + waited_s
        ):
            shift_s = last_s + frame_s - stamp_s
        last_s = last_s + frame_s if stamp_s is None or shift_s is None else stamp_s + shift_s
        yield MediaPacket(packet, last_s)
