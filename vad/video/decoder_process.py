"""Runs decoding in a child process that must keep making progress.

FFmpeg can crash or hang on a bad file, and Ray would retry a crashed worker for ever. Only a crash,
a hang or `UnreadableVideo` counts against a file. Unexpected exceptions are raised as `DecoderBug`.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, NoReturn, TypeVar

from vad.errors import StorageError, UnreadableVideo, VadError
from vad.fs.base import FileInfo
from vad.fs.source_file import STREAM_BLOCK_BYTES, SourceFile
from vad.video.limits import MAX_PIXELS

T = TypeVar("T")

HEARTBEAT_S = 0.5
TIMEOUT_S = 60.0
STORAGE_TIMEOUT_S = 900.0
CRASH_SIGNALS = {"SIGSEGV", "SIGBUS", "SIGABRT", "SIGFPE", "SIGILL", "SIGTRAP"}
WINDOWS_CRASH_CODES = range(0xC000_0000, 0xD000_0000)


class DecoderBug(Exception):
    """A fault of vad or its installation, with the child's traceback. No file is to blame."""


@dataclass
class Heartbeat:
    """A task's progress, which the child reports regularly so that the parent can detect a hang."""

    packets: int = 0
    file: SourceFile | None = None

    def open(self, info: FileInfo, block_bytes: int) -> SourceFile:
        self.file = SourceFile(info, block_bytes)
        return self.file

    def read(self, picture: FileInfo) -> bytes:
        self.count_packet()
        with self.open(picture, STREAM_BLOCK_BYTES) as file:
            return file.read()

    def count_packet(self) -> None:
        self.packets += 1


class _AttemptFailed(Exception):
    """An attempt failed. Its argument is the error to raise if the second attempt fails too."""


class DecoderProcess:
    """Runs tasks in a child process, which lives on between them and is replaced if it dies."""

    def __init__(self, timeout_s: float = TIMEOUT_S) -> None:
        self._timeout_s = timeout_s
        self._child: subprocess.Popen[bytes] | None = None
        self._messages: queue.Queue[Any] = queue.Queue()

    def run(self, task: Callable[[Heartbeat], T]) -> T:
        """Run the task in the child, and return its result.

        Raise UnreadableVideo if it crashes or hangs twice, since once may be chance.
        """
        with suppress(_AttemptFailed):
            return self._attempt(task)
        try:
            return self._attempt(task)
        except _AttemptFailed as failure:
            raise failure.args[0] from None

    def _attempt(self, task: Callable[[Heartbeat], T]) -> T:
        child = self._child if self._child and self._child.poll() is None else self._start()
        with suppress(BrokenPipeError):
            _send(child.stdin, task)
        # Time is counted in timeouts and not by the clock, which jumps when a laptop wakes.
        progress, stalled_s, is_waiting = None, 0.0, False
        while stalled_s < (STORAGE_TIMEOUT_S if is_waiting else self._timeout_s):
            try:
                kind, value = self._messages.get(timeout=2 * HEARTBEAT_S)
            except queue.Empty:
                # A child that only waits for storage would still send heartbeats.
                stalled_s, is_waiting = stalled_s + 2 * HEARTBEAT_S, False
                continue
            if kind == "result":
                return value
            if kind == "error":
                raise value
            if kind == "bug":
                self._raise_bug(value)
            if kind == "gone":
                raise _AttemptFailed(_error_for_exit(self.close()))
            stalled_s = stalled_s + HEARTBEAT_S if value == progress else 0.0
            progress, is_waiting = value, value[-1]
        self.close()
        if is_waiting:
            raise StorageError(f"its storage gave no answer for {STORAGE_TIMEOUT_S:.0f} s")
        cause = f"it hangs the decoder (no progress for {self._timeout_s:.0f} s)"
        raise _AttemptFailed(UnreadableVideo(cause))

    def _start(self) -> subprocess.Popen[bytes]:
        self.close()
        self._child = child = start_child(__name__)
        messages: queue.Queue[Any] = queue.Queue()
        self._messages = messages

        def relay() -> None:
            try:
                _receive_all(child.stdout, messages)
            except Exception:  # A reply could not be unpickled.
                messages.put(("bug", traceback.format_exc()))
            messages.put(("gone", None))

        threading.Thread(target=relay, daemon=True).start()
        # A child that cannot even start says nothing about any file.
        with suppress(queue.Empty):
            kind, value = messages.get(timeout=TIMEOUT_S)
            if kind == "ready":
                return child
            if kind == "bug":
                self._raise_bug(value)
        raise _AttemptFailed(
            VadError(f"the decoder did not start ({_describe_exit(self.close())})")
        )

    def _raise_bug(self, traceback_text: str) -> NoReturn:
        self.close()
        raise DecoderBug(f"in the decoder's process:\n{traceback_text.rstrip()}")

    def close(self) -> int:
        """End the child, and return its exit code."""
        if not (child := self._child):
            return 0
        self._child = None
        if child.stdin:
            with suppress(OSError):
                child.stdin.close()  # A healthy child then exits by itself.
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.2)
        child.kill()
        return child.wait()


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.decoder = DecoderProcess()


_per_thread = _PerThread()


def thread_decoder() -> DecoderProcess:
    """The calling thread's own decoder, since one serves a single task at a time."""
    return _per_thread.decoder


def start_child(module: str) -> subprocess.Popen[bytes]:
    """Start a Python process that runs the module's `serve`, with pipes to it and from it."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {module} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ
        | threads
        | {"OPENCV_IO_MAX_IMAGE_PIXELS": str(MAX_PIXELS)}
        | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )


def serve() -> None:
    """The child's main loop: run tasks from stdin, and send results and heartbeats to stdout."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the replies.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tasks: queue.Queue[Callable[[Heartbeat], Any]] = queue.Queue()
    lock = threading.Lock()
    heartbeat: Heartbeat | None = None

    def reply(kind: str, value: Any) -> None:
        with lock:
            _send(replies, (kind, value))

    def die(_kind: object, error: BaseException | None, _traceback: object) -> None:
        with suppress(BrokenPipeError):
            reply("bug", "".join(traceback.format_exception(error)))
        os._exit(1)  # Python's own exit would abort on the pipe being read, as if it had crashed.

    sys.excepthook = die
    threading.excepthook = lambda failure: die(None, failure.exc_value, None)
    import av  # noqa: F401  # A broken install should fail here, and not as a file's fault.
    import cv2

    cv2.setNumThreads(1)

    def listen() -> None:
        _receive_all(sys.stdin.buffer, tasks)
        os._exit(0)  # The parent is gone.

    def beat() -> None:
        while True:
            time.sleep(HEARTBEAT_S)
            if (current := heartbeat) and (file := current.file):
                reply("beat", (current.packets, file.tell(), file.is_waiting))

    for loop in (listen, beat):
        threading.Thread(target=loop, daemon=True).start()
    reply("ready", None)
    while True:
        task = tasks.get()
        heartbeat = Heartbeat()
        try:
            reply("result", task(heartbeat))
        except VadError as error:
            reply("error", error)
        except MemoryError:
            reply("error", VadError("the machine ran out of memory"))
        except SystemExit as error:  # It would not reach `sys.excepthook`.
            die(None, error, None)
        heartbeat = None


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pipe.write(pickle.dumps(message))  # Pickle first, so that a failure writes nothing.
    pipe.flush()


def _receive_all(pipe: IO[bytes] | None, messages: queue.Queue[Any]) -> None:
    assert pipe
    with pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))


def _error_for_exit(code: int) -> Exception:
    """The error to raise for a child that ended during a task with this exit code and no reply."""
    is_crash = any(code == -number for number in signal.Signals if number.name in CRASH_SIGNALS)
    if is_crash or code in WINDOWS_CRASH_CODES:
        return UnreadableVideo(f"it crashes the decoder ({_describe_exit(code)})")
    if code < 0:  # A bad file cannot cause any other signal.
        return VadError("the decoder was killed; the machine may be short of memory")
    return DecoderBug(f"the decoder's process ended in a task, with exit code {code}")


def _describe_exit(code: int) -> str:
    return (signal.strsignal(-code) or f"signal {-code}") if code < 0 else f"exit code {code}"
