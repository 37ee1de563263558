"""Cuts clips and stills from source footage. These functions run in a decoder's process."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np

from vad.errors import UnreadableVideo, VadError, first_line
from vad.review.media.source import BLOCK_BYTES, SourceExcerpt, open_decoded
from vad.video.decoder_process import Heartbeat
from vad.video.excerpt import open_excerpt
from vad.video.frame import Frame
from vad.video.remux import SUFFIXES, CodecParameters, Remuxer
from vad.video.transcode import COPY, Transcoder

JPEG_QUALITY = 88


@dataclass(frozen=True)
class ClipPart:
    """The part of one source that a clip holds, and where in the clip it starts."""

    source_index: int
    start_s: float
    end_s: float
    clip_start_s: float


@dataclass
class ClipFile:
    """A video file that was cut, and the parts of the sources that it holds."""

    file: Path
    playable: Path | None = None  # A copy in H.264, if `file` is in a less common format.
    parts: list[ClipPart] = field(default_factory=list)


def cut(sources: list[SourceExcerpt], stem: Path, heartbeat: Heartbeat) -> list[ClipFile]:
    """Join the excerpts into a file whose name starts with `stem`.

    That gives one clip, unless the codec or the frame size changes between two sources.
    """
    try:
        return _write_clips(sources, stem, heartbeat)
    except av.FFmpegError as error:  # A full disk, or damaged packets that the muxer refuses.
        raise VadError(f"the clip could not be written: {first_line(error)}") from error


def _write_clips(sources: list[SourceExcerpt], stem: Path, heartbeat: Heartbeat) -> list[ClipFile]:
    if all(source.file.is_folder for source in sources):
        clip, at_s = ClipFile(stem.with_name(f"{stem.name}.mp4")), 0.0
        for source_index, excerpt in enumerate(source.excerpt for source in sources):
            clip.parts.append(ClipPart(source_index, excerpt.start_s, excerpt.end_s, at_s))
            at_s += excerpt.end_s - excerpt.start_s
        _encode(sources, clip.parts, clip.file, heartbeat)
        return [clip]
    clips = _remux(sources, stem, heartbeat)
    for clip in clips:
        if clip.playable:
            _encode(sources, clip.parts, clip.playable, heartbeat)
    return clips


def _remux(sources: list[SourceExcerpt], stem: Path, heartbeat: Heartbeat) -> list[ClipFile]:
    """Copy the excerpts' packets into clips, without decoding them."""
    clips: list[ClipFile] = []
    parameters, remuxer, last_keyframe, keyframe_s = None, None, (0.0, b""), 0.0
    with ExitStack() as closing:
        for source_index, source in enumerate(sources):
            with (
                heartbeat.open(source.file, BLOCK_BYTES) as file,
                open_excerpt(file, source.excerpt, heartbeat.count_packet) as (video, coded),
            ):
                if not (first := next(coded, None)):
                    continue
                if not remuxer or parameters != CodecParameters.of(video.stream, video.sound):
                    closing.close()
                    parameters = CodecParameters.of(video.stream, video.sound)
                    clips.append(_new_clip(stem, len(clips) + 1, parameters))
                    remuxer = Remuxer(str(clips[-1].file), video.stream, video.sound)
                    closing.callback(remuxer.close)
                at_s, start_s = remuxer.end_s, first.time_s
                # A segment of `watch` may end on the very keyframe that the next begins with.
                is_shared = bool(clips[-1].parts) and last_keyframe == (at_s, bytes(first.packet))
                at_s = keyframe_s if is_shared else at_s
                for item in coded if is_shared else chain([first], coded):
                    data = bytes(item.packet) if item.is_keyframe else None
                    time_s = at_s + item.time_s - start_s
                    remuxer.write(item, time_s)
                    if data:
                        last_keyframe, keyframe_s = (remuxer.end_s, data), time_s
                end_s = start_s + remuxer.end_s - at_s
                clips[-1].parts.append(ClipPart(source_index, start_s, end_s, at_s))
    if not clips:
        raise UnreadableVideo("no picture of that time could be read")
    return clips


def _new_clip(stem: Path, part: int, parameters: CodecParameters) -> ClipFile:
    name = f"{stem.name}-part{part}" if part > 1 else stem.name
    playable = None if parameters.plays_anywhere else stem.with_name(f"{name}-playable.mp4")
    return ClipFile(stem.with_name(name + SUFFIXES[parameters.container_format]), playable)


def _encode(
    sources: list[SourceExcerpt], parts: list[ClipPart], file: Path, heartbeat: Heartbeat
) -> None:
    """Decode these parts of the sources, and encode them as one H.264 file."""
    transcoder = None
    with ExitStack() as closing:
        for part in parts:
            source = sources[part.source_index].between(part.start_s, part.end_s)
            with open_decoded(source, heartbeat) as (has_sound, contents):
                if not transcoder:
                    transcoder = Transcoder(str(file), COPY, has_sound)
                    closing.callback(transcoder.close)
                for item in contents:
                    transcoder.write(item, part.clip_start_s + item.time_s - part.start_s)
    if not transcoder or not transcoder.end_s:
        raise UnreadableVideo("no picture of that time could be decoded")


def still(source: SourceExcerpt, longest_side: int, heartbeat: Heartbeat) -> bytes:
    """The frame at the excerpt's start, as a JPEG."""
    with open_decoded(source, heartbeat) as (_, contents):
        if not isinstance(frame := next(contents, None), Frame):
            raise UnreadableVideo("no picture of that time could be decoded")
        scale = min(1.0, longest_side / max(frame.size))
        pixels = frame.rgb(*(max(1, round(length * scale)) for length in frame.upright_size))
    return bgr_to_jpeg(pixels[..., ::-1])


def bgr_to_jpeg(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
