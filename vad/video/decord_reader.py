"""Decodes a whole file in order with decord, and refuses files whose times decord gets wrong."""

import io
from collections.abc import Callable, Iterator
from itertools import islice, pairwise

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vad.errors import VadError
from vad.video.clock import SECOND, PacketClock
from vad.video.container import Seekable, VideoStream
from vad.video.frame import Frame
from vad.video.reader import LONGEST_HELD_FRAME_S, SHORTFALL_S
from vad.video.spans import Coverage

FORMATS = {"mov", "matroska"}
MAX_FILE_S = 6 * 3600  # A file cannot be split into chunks, so one worker decodes all of it.
SLACK_S = 0.002
# decord decodes ahead without limit, so it is handed a few keyframes' worth at a time.
PIECE_BYTES, MAX_PIECE_BYTES = 2**27, 2**31


class DecordReader:
    """Iterates over a whole file's frames, with the same interface as `ChunkReader`.

    The packets are timed first, without decoding, and decord's times must agree with theirs.
    """

    def __init__(self, file: Seekable, on_packet: Callable[[], None] = lambda: None) -> None:
        self.coverage = Coverage()
        self._file, self._on_packet = file, on_packet

    def __iter__(self) -> Iterator[Frame]:
        times_s, keyframes = self._survey()
        reformatter = VideoReformatter()
        with VideoStream(self._file) as video:
            packets, frame_bytes = video.packets(), 3 * video.decoder.width * video.decoder.height
            for first, end in _pieces(times_s, keyframes, frame_bytes):
                piece, shown_s = _remuxed(video, islice(packets, end - first)), times_s[first:end]
                for time_s, pixels in _decoded(piece, np.sort(shown_s)):
                    self._on_packet()
                    self.coverage.frame_count += 1
                    yield Frame(time_s, av.VideoFrame.from_ndarray(pixels, "rgb24"), reformatter)

    def _survey(self) -> tuple[np.ndarray, list[int]]:
        """Each packet's presentation time in seconds, and the indices of the keyframes."""
        with VideoStream(self._file) as video:
            if video.format not in FORMATS:
                raise refusal("it times only MP4, MOV, MKV and WebM rightly")
            clock, times_s, keyframes = PacketClock(video), list[float](), []
            for packet in video.packets():
                self._on_packet()
                timed = clock.time(packet)
                if packet.is_corrupt or timed.follows_loss:
                    raise refusal("the file is damaged")
                is_before_start = packet.is_discard or timed.presentation_time < 0
                if timed.jump or not timed.is_exact or is_before_start:
                    raise refusal("the file's timestamps need repair")
                if packet.is_keyframe:
                    keyframes.append(len(times_s))
                times_s.append(timed.presentation_time / SECOND)
                if times_s[-1] > MAX_FILE_S:
                    raise refusal(f"it takes files of up to {MAX_FILE_S // 3600} hours")
            self.coverage.end_s = max(times_s, default=0) + clock.interval / SECOND
            shortfall_s = (video.declared_duration_s or 0) - self.coverage.end_s
            if keyframes[:1] != [0] or video.demux_error or shortfall_s > SHORTFALL_S:
                raise refusal("the file is damaged")
            longest_hold_s = max(LONGEST_HELD_FRAME_S, 3 / video.fps)
        if np.diff(sorted(times_s), prepend=0).max() > longest_hold_s:
            raise refusal("it would hide a gap in the recording")
        return np.array(times_s), keyframes


def _pieces(times_s: np.ndarray, keyframes: list[int], frame_bytes: int) -> list[tuple[int, int]]:
    """The (first, end) packet indices of the pieces that decord is given one at a time.

    A piece can start at a keyframe only if no frame stored after it is shown before it.
    """
    earliest_after = np.minimum.accumulate(times_s[::-1])[::-1]
    cuts = [0]
    for keyframe in keyframes:
        is_full = (keyframe - cuts[-1]) * frame_bytes >= PIECE_BYTES
        if is_full and earliest_after[keyframe] == times_s[keyframe]:
            cuts.append(keyframe)
    pieces = list(pairwise([*cuts, len(times_s)]))
    if max(end - first for first, end in pieces) * frame_bytes > MAX_PIECE_BYTES:
        raise refusal("the file has too few clean keyframes, and it would fill the memory")
    return pieces


def _remuxed(video: VideoStream, packets: Iterator[av.Packet]) -> io.BytesIO:
    sink = io.BytesIO()
    try:
        with av.open(sink, "w", format=video.format) as container:
            stream = container.add_stream_from_template(video.stream, opaque=True)
            for packet in packets:
                packet.stream = stream
                container.mux(packet)
    except (av.FFmpegError, ValueError) as error:
        raise refusal("the file cannot be handed to it in pieces") from error
    return io.BytesIO(sink.getvalue())


def _decoded(piece: io.BytesIO, times_s: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    import decord

    try:
        # With any tolerance it shows an earlier picture in place of a damaged one.
        reader = decord.VideoReader(piece, num_threads=1, fault_tol=0)
        claimed_s = reader.get_frame_timestamp(range(len(reader)))[:, 0]
        if len(claimed_s) != len(times_s):
            raise refusal(f"it counts {len(claimed_s)} frames where there are {len(times_s)}")
        if not np.allclose(claimed_s - claimed_s[0], times_s - times_s[0], 0, SLACK_S):
            raise refusal("its times differ from the file's")
        for time_s in times_s.tolist():
            yield time_s, reader.next().asnumpy()
    except (decord.DECORDError, decord.DECORDLimitReachedError, RuntimeError) as error:
        raise refusal("it fails on the file's codec or on damage in it") from error


def refusal(cause: str) -> VadError:
    """The error for a file that decord cannot handle.

    It is not `UnreadableVideo`, so that a scan with the other decoder still tries the file.
    """
    return VadError(f"decord was not used, since {cause}; scan it with --set decoder=pyav")
