"""Clips and stills from source footage. It runs in a decoder's process."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import av
import cv2

from vad.errors import UnreadableVideo, VadError, first_line
from vad.review.source import BLOCK_BYTES, Source, playing
from vad.video.decoder_process import Heartbeat
from vad.video.excerpt import open_excerpt
from vad.video.frame import Frame
from vad.video.remux import SUFFIXES, Make, Remuxer
from vad.video.transcode import COPY, Transcoder

JPEG_QUALITY = 88


@dataclass(frozen=True)
class Taken:
    """What a clip holds of one source."""

    number: int  # Among the sources.
    start_s: float
    end_s: float
    clip_start_s: float


@dataclass
class Clip:
    file: Path
    playable: Path | None = None  # If the file itself is not.
    taken: list[Taken] = field(default_factory=list)


def cut(sources: list[Source], stem: Path, heartbeat: Heartbeat) -> list[Clip]:
    """One clip, unless the codec or the picture's size changes between two files."""
    try:
        return _clips(sources, stem, heartbeat)
    except av.FFmpegError as error:  # A full disk, or damaged packets that the muxer refuses.
        raise VadError(f"the clip could not be written: {first_line(error)}") from error


def _clips(sources: list[Source], stem: Path, heartbeat: Heartbeat) -> list[Clip]:
    if all(source.file.is_folder for source in sources):
        clip, at_s = Clip(stem.with_name(f"{stem.name}.mp4")), 0.0
        for number, excerpt in enumerate(source.excerpt for source in sources):
            clip.taken.append(Taken(number, excerpt.start_s, excerpt.end_s, at_s))
            at_s += excerpt.end_s - excerpt.start_s
        _encode(sources, clip.taken, clip.file, heartbeat)
        return [clip]
    clips = _copy(sources, stem, heartbeat)
    for clip in clips:
        if clip.playable:
            _encode(sources, clip.taken, clip.playable, heartbeat)
    return clips


def _copy(sources: list[Source], stem: Path, heartbeat: Heartbeat) -> list[Clip]:
    clips: list[Clip] = []
    make, remuxer, closing_on, keyframe_s = None, None, (0.0, b""), 0.0
    with ExitStack() as closing:
        for number, source in enumerate(sources):
            with (
                heartbeat.open(source.file, BLOCK_BYTES) as file,
                open_excerpt(file, source.excerpt, heartbeat.count_packet) as (video, coded),
            ):
                if not (first := next(coded, None)):
                    continue
                if not remuxer or make != Make.of(video.stream, video.sound):
                    closing.close()
                    make = Make.of(video.stream, video.sound)
                    clips.append(_named(stem, len(clips) + 1, make))
                    remuxer = Remuxer(str(clips[-1].file), video.stream, video.sound)
                    closing.callback(remuxer.close)
                at_s, start_s = remuxer.end_s, first.time_s
                # A segment of `watch` may end on the very keyframe that the next begins with.
                is_shared = bool(clips[-1].taken) and closing_on == (at_s, bytes(first.packet))
                at_s = keyframe_s if is_shared else at_s
                for item in coded if is_shared else chain([first], coded):
                    data = bytes(item.packet) if item.is_keyframe else None
                    remuxer.write(item, time_s := at_s + item.time_s - start_s)
                    if data:
                        closing_on, keyframe_s = (remuxer.end_s, data), time_s
                clips[-1].taken.append(Taken(number, start_s, start_s + remuxer.end_s - at_s, at_s))
    if not clips:
        raise UnreadableVideo("no picture of that time could be read")
    return clips


def _named(stem: Path, part: int, make: Make) -> Clip:
    name = f"{stem.name}-part{part}" if part > 1 else stem.name
    playable = None if make.plays_anywhere else stem.with_name(f"{name}-playable.mp4")
    return Clip(stem.with_name(name + SUFFIXES[make.form]), playable)


def _encode(sources: list[Source], taken: list[Taken], file: Path, heartbeat: Heartbeat) -> None:
    transcoder = None
    with ExitStack() as closing:
        for part in taken:
            source = sources[part.number].between(part.start_s, part.end_s)
            with playing(source, heartbeat) as (has_sound, contents):
                if not transcoder:
                    transcoder = Transcoder(str(file), COPY, has_sound)
                    closing.callback(transcoder.close)
                for item in contents:
                    transcoder.write(item, part.clip_start_s + item.time_s - part.start_s)
    if not transcoder or not transcoder.end_s:
        raise UnreadableVideo("no picture of that time could be decoded")


def still(source: Source, longest_side: int, heartbeat: Heartbeat) -> bytes:
    """The picture at the excerpt's start, as a JPEG."""
    with playing(source, heartbeat) as (_, contents):
        if not isinstance(frame := next(contents, None), Frame):
            raise UnreadableVideo("no picture of that time could be decoded")
        scale = min(1.0, longest_side / max(frame.size))
        pixels = frame.rgb(*(max(1, round(length * scale)) for length in frame.upright_size))
    quality = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    return cv2.imencode(".jpg", pixels[..., ::-1], quality)[1].tobytes()
