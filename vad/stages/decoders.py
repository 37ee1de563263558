"""The decoders that a recipe can name, and what each can do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from vad.errors import InputError, UnreadableVideo, VadError
from vad.fs.source_file import SourceFile
from vad.motion.keyframes import KeyframeComparer
from vad.video.spans import Chunk

if TYPE_CHECKING:
    from vad.video.container import DecoderSettings
    from vad.video.decord_reader import DecordReader
    from vad.video.reader import ChunkReader


@dataclass(frozen=True)
class Reading:
    """Which frames of a file to decode, and how."""

    chunk: Chunk
    margin_s: float
    fps: float | None
    on_packet: Callable[[], None]
    decoding: DecoderSettings
    skip_up_to_s: float


class PyAv:
    can_seek = True  # Splitting a file into chunks needs it, and so does skipping.
    can_use_gpu = True

    def check_installed(self) -> None:
        """Raise InputError if its package is missing."""

    def reader(self, file: SourceFile, reading: Reading) -> ChunkReader | DecordReader:
        from vad.video.reader import ChunkReader
        from vad.video.skimming import SkimmingReader

        where = file, reading.chunk, reading.margin_s
        how = reading.fps, reading.on_packet, reading.decoding
        if reading.skip_up_to_s:
            return SkimmingReader(*where, *how, reading.skip_up_to_s, KeyframeComparer().differs)
        return ChunkReader(*where, *how)

    def classify_error(self, error: UnreadableVideo) -> VadError:
        """The error for a file that it failed on. Only `UnreadableVideo` marks the file as such."""
        return error


class Decord(PyAv):
    can_seek = False  # It is right only when it reads a file in order.
    can_use_gpu = False

    def check_installed(self) -> None:
        if not find_spec("decord"):
            raise InputError("decoder: decord is not installed; run pip install 'vad[decord]'")

    def reader(self, file: SourceFile, reading: Reading) -> DecordReader:
        from vad.video.decord_reader import DecordReader

        return DecordReader(file, reading.on_packet)

    def classify_error(self, error: UnreadableVideo) -> VadError:
        from vad.video.decord_reader import refusal

        return refusal(str(error))


DECODERS = {"pyav": PyAv(), "decord": Decord()}
