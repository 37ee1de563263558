"""Transcodes any footage for the browser while it is being watched, in a child process."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from vad.errors import UnreadableVideo
from vad.review.media.source import SourceExcerpt, open_decoded
from vad.video.decoder_process import Heartbeat, start_child
from vad.video.transcode import PREVIEW, Transcoder

SILENT, WITH_SOUND = b"v", b"a"  # A child's first byte says which kind of stream follows.
MEDIA_TYPES = {
    SILENT: 'video/mp4; codecs="avc1.42E028"',
    WITH_SOUND: 'video/mp4; codecs="avc1.42E028, mp4a.40.2"',
}
BLOCK_BYTES = 2**16


class PreviewStreams:
    """Starts one process for each stream, ahead of time so that no click waits for imports."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spare = start_child(__name__)

    @contextmanager
    def open(self, source: SourceExcerpt) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Yield the stream's media type and its bytes, which are fragmented MP4."""
        with self._lock:
            child, self._spare = self._spare, start_child(__name__)
        try:
            assert child.stdin and child.stdout
            pickle.dump(source, child.stdin)
            child.stdin.close()
            pipe = child.stdout.fileno()
            if not (kind := os.read(pipe, 1)):
                raise UnreadableVideo(
                    f"{source.file.uri}: no picture of that time could be decoded"
                )
            yield MEDIA_TYPES[kind], iter(lambda: os.read(pipe, BLOCK_BYTES), b"")
        finally:
            _kill(child)

    def close(self) -> None:
        _kill(self._spare)


def _kill(child: subprocess.Popen[bytes]) -> None:
    with child:
        child.kill()


def serve() -> None:
    """In the child: read an excerpt from standard input, and write its stream to the output."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sink = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError):
        source: SourceExcerpt = pickle.load(sys.stdin.buffer)
        with open_decoded(source, Heartbeat()) as (has_sound, contents):
            if first := next(contents, None):
                sink.write(WITH_SOUND if has_sound else SILENT)
                transcoder = Transcoder(sink, PREVIEW, has_sound)
                transcoder.write(first, 0.0)
                for item in contents:
                    transcoder.write(item, item.time_s - source.excerpt.start_s)
                transcoder.close()
