"""Cuts a stream into files at keyframes, and reconnects whenever it is lost."""

import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import av

from vad import wording
from vad.errors import InputError, UnreadableVideo, VadError, first_line
from vad.live.address import Address
from vad.live.feed import Connection, connect
from vad.live.network import UntrustedCertificate
from vad.video.excerpt import ROUNDING_S, ExcerptDecoder, MediaPacket
from vad.video.remux import SUFFIXES, CodecParameters, Remuxer
from vad.video.transcode import RECORDING, Transcoder

RETRY_S = (1.0, 1.0, 2.0, 2.0, 5.0)
REMINDER_S = 300.0
LONGEST_SEGMENT_S = 300.0  # How far a segment may overrun if no keyframe comes.
# Once the segments' times are DRIFT_S ahead of the wall clock, each is moved back by CATCH_UP_S.
DRIFT_S, CATCH_UP_S = 1.0, 0.5
# A live stream may come in bursts, and by a clock that is a little fast, but no faster.
BURST_S, FASTEST = 10.0, 1.01
AUTH_ERRORS = (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError)


class _SegmentWriter:
    """Writes one segment's file. Only raw video is encoded; the rest is copied."""

    def __init__(self, stem: Path, connection: Connection, first_s: float) -> None:
        self.first_s = first_s
        self.start = math.inf  # Unix time, by the packet that was least delayed.
        self._decoder = ExcerptDecoder(connection.picture)
        self._writer: Transcoder | Remuxer
        if connection.picture.codec_context.name == "rawvideo":  # As a webcam gives.
            self.file = stem.with_suffix(SUFFIXES[RECORDING.container_format])
            self._writer = Transcoder(str(self.file), RECORDING, bool(connection.sound))
        else:
            self.file = stem.with_suffix(
                SUFFIXES[CodecParameters.of(connection.picture, connection.sound).container_format]
            )
            self._writer = Remuxer(str(self.file), connection.picture, connection.sound)

    def write(self, item: MediaPacket) -> None:
        if (time_s := item.time_s - self.first_s) < 0:
            return
        if not item.is_sound:
            self.start = min(self.start, time.time() - time_s)
        if isinstance(self._writer, Remuxer):
            self._writer.write(item, time_s)
            return
        for decoded in self._decoder.decode(item):
            self._writer.write(decoded, decoded.time_s - self.first_s)

    def close(self) -> float:
        """Finish the file, and return its length in seconds."""
        self._writer.close()
        return self._writer.end_s


class Recorder:
    """Records into the `spool` folder, and calls `on_segment` with each file and its Unix start."""

    def __init__(
        self,
        address: Address,
        segment_s: float,
        spool: Path,
        on_segment: Callable[[Path, float], None],
        say: Callable[[str], None],
        stop: threading.Event,
    ) -> None:
        self._address, self._segment_s, self._spool = address, segment_s, spool
        self._on_segment, self._say, self._stop = on_segment, say, stop
        self._end: float | None = None  # The Unix time at which the last segment ended.
        self._failures, self._warned_at = 0, -math.inf

    def run(self) -> None:
        """Record until `stop` is set, or until a source that is not live ends."""
        shown = self._address.shown
        while not self._stop.is_set():
            try:
                with connect(self._address) as connection:
                    self._record(connection)
                if connection.is_recorded or self._stop.is_set():
                    break
                cause = "the stream ended"
            except AUTH_ERRORS as error:
                if self._end is None:  # Trying again would get the account locked.
                    raise InputError(
                        f"{shown}: {first_line(error)}; check the user and password"
                    ) from None
                cause = first_line(error)
            except UntrustedCertificate as error:
                if self._end is None:
                    raise InputError(f"{shown}: {error}") from None
                cause = str(error)
            except (av.FFmpegError, OSError, ValueError, UnreadableVideo) as error:
                cause = "no answer" if isinstance(error, av.error.ExitError) else first_line(error)
                if self._address.kind == "file" or (
                    self._address.kind == "device" and self._end is None
                ):
                    kind = InputError if self._end is None else VadError
                    raise kind(f"{shown}: {cause}") from None
            self._wait_to_retry(cause)

    def _wait_to_retry(self, cause: str) -> None:
        if time.monotonic() - self._warned_at > REMINDER_S:
            self._warned_at = time.monotonic()
            state = "cannot connect" if self._end is None else "lost"
            self._say(
                f"{self._address.shown}: {state}: {cause}. Nothing is recorded; trying again."
            )
        self._stop.wait(RETRY_S[min(self._failures, len(RETRY_S) - 1)])
        self._failures += 1

    def _record(self, connection: Connection) -> None:
        """Record one connection. A source that is not live is slowed to real time."""
        segment, began, first_s = None, 0.0, 0.0
        lead_s, pace = (0.0, 1.0) if connection.is_recorded else (BURST_S, FASTEST)
        try:
            for item, leading in _with_leading(connection):
                if not segment and item.is_keyframe:
                    began, first_s = time.monotonic(), item.time_s
                    self._report_connected()
                elif not segment and not self._stop.is_set():
                    continue
                early_s = (item.time_s - first_s - lead_s) / pace - (time.monotonic() - began)
                if self._stop.wait(0.0 if item.is_sound else max(0.0, early_s)):
                    return
                if segment and self._is_over(segment, item):
                    finished, segment = segment, None
                    # Leading pictures are shown before the keyframe, but are decoded from it and
                    # from earlier pictures. So the old segment needs a copy of the keyframe.
                    for picture in [item.copy(), *leading] if leading else ():
                        finished.write(picture)
                    self._finish(finished, item.time_s - finished.first_s)
                segment = segment or _SegmentWriter(
                    self._spool / uuid.uuid4().hex, connection, item.time_s
                )
                for picture in [item, *leading]:
                    segment.write(picture)
        finally:
            if segment:
                self._finish(segment, None)

    def _is_over(self, segment: _SegmentWriter, item: MediaPacket) -> bool:
        """Whether the segment should end before this packet."""
        # A keyframe may come a little early, and waiting for the next would double the length.
        over_s = item.time_s - segment.first_s - 0.95 * self._segment_s + ROUNDING_S
        return (item.is_keyframe and over_s >= 0) or (
            not item.is_sound and over_s > LONGEST_SEGMENT_S
        )

    def _report_connected(self) -> None:
        if self._end is not None and self._failures:
            gap = wording.duration(max(0.0, time.time() - self._end))
            self._say(f"{self._address.shown}: back, after a gap of {gap}.")
        elif self._end is None:
            self._say(f"{self._address.shown}: recording.")
        self._failures, self._warned_at = 0, -math.inf

    def _finish(self, segment: _SegmentWriter, length_s: float | None) -> None:
        """Close a segment and pass it on.

        It starts where the last one ended, unless the wall clock clearly says otherwise.
        """
        written_s, start = segment.close(), segment.start
        if self._end is not None and start - self._end <= DRIFT_S:
            is_ahead_of_clock = self._end - start > DRIFT_S
            start = self._end - CATCH_UP_S if is_ahead_of_clock else self._end
        if written_s:
            self._end = start + (length_s or written_s)
            self._on_segment(segment.file, start)


def _with_leading(connection: Connection) -> Iterator[tuple[MediaPacket, list[MediaPacket]]]:
    """Yield each packet with its leading pictures, which only an open GOP's keyframe has."""
    reorders = bool(connection.picture.codec_context.reorder_depth)
    keyframe, leading, sounds = None, list[MediaPacket](), list[MediaPacket]()
    for item in chain(connection.packets, [None]):
        if keyframe and item and (item.is_sound or item.time_s < keyframe.time_s):
            (sounds if item.is_sound else leading).append(item)
            continue
        if keyframe:
            yield keyframe, leading
            yield from ((sound, []) for sound in sounds)
            keyframe, leading, sounds = None, [], []
        if item and item.is_keyframe and reorders:
            keyframe = item
        elif item:
            yield item, []
