"""Plain descriptions of a file's chunks, which travel between processes and into the store."""

from dataclasses import dataclass, field
from datetime import datetime

SMALL_FILE_BYTES = 16 * 2**20
MAX_BYTES_PER_S = 2 * 10**6  # The highest bit rate of ordinary cameras.


@dataclass(frozen=True)
class Header:
    """What a file says of itself, without being read through."""

    duration_s: float | None
    is_duration_sure: bool  # A transport stream's clock may restart, and a raw one has none.
    assumed_fps: float | None  # Set if the file records no frame rate.
    stream_clock: datetime | None  # The recorder's local time at the first frame.
    created: datetime | None
    guessed_s: float | None = None  # A very rough duration, which only raw streams have.


@dataclass
class ClockState:
    """The state of a `PacketClock`. Times are in nanoseconds."""

    offset: int | None = None  # From the file's timestamps to playback time.
    last: int | None = None  # The previous packet's decoding time.
    interval: int = 0
    last_byte: int = 0
    knows_rate: bool = False  # A raw stream has reached the first packet that states it.


@dataclass(frozen=True)
class Keyframe:
    """A keyframe's packet, described well enough to find it again and resume timing there."""

    number: int  # Its index among the stream's packets.
    position: int | None  # In bytes.
    size: int
    stamp: int | None  # Its pts, or else its dts, as the file gives it.
    time_s: float
    clock: ClockState  # Just before this packet.


@dataclass(frozen=True)
class Chunk:
    """The frames with `start_s <= time < end_s`. The last chunk has no end."""

    start_s: float = 0.0
    end_s: float | None = None
    entry: Keyframe | None = None  # Where decoding starts; None for the top of the file.
    approach: Keyframe | None = None  # Where the seek aims, so the demuxer has settled by `entry`.

    def holds(self, time_s: float) -> bool:
        return self.start_s <= time_s and (self.end_s is None or time_s < self.end_s)


@dataclass(frozen=True)
class ChunkPlan:
    """A file's chunks and its expected duration."""

    chunks: list[Chunk]
    expected_s: float

    @classmethod
    def in_one_piece(cls, header: Header, size: int, chunk_s: float) -> "ChunkPlan | None":
        """A plan of one chunk if the header shows that the file is short, or else None.

        That saves reading the file through. If the header is wrong, the file merely goes unsplit.
        """
        duration_s = header.duration_s or header.guessed_s
        plausible_bytes = max(SMALL_FILE_BYTES, (duration_s or 0) * MAX_BYTES_PER_S)
        is_believed = header.is_duration_sure or size < plausible_bytes
        if duration_s and is_believed and duration_s < 1.5 * chunk_s:
            return cls([Chunk()], duration_s)
        return None


@dataclass
class Coverage:
    """What decoding found in a chunk: its frames, its gaps and any damage."""

    frame_count: int = 0
    end_s: float = 0.0
    missing: list[tuple[float, float]] = field(default_factory=list)
    damage: str | None = None  # A description of the first damage that was found.
    clock_jumps: list[tuple[float, float]] = field(default_factory=list)  # (at, by), in seconds.
    # The spans in which only the keyframes were decoded.
    skipped: list[tuple[float, float]] = field(default_factory=list)
    longest_skip_s: float = 0.0  # From one keyframe to the next.

    def skip(self, chunk: Chunk, first_s: float, next_s: float) -> None:
        """Record that the frames between the keyframes at these two times were not decoded."""
        start_s, end_s = max(first_s, chunk.start_s), min(next_s, chunk.end_s or next_s)
        if start_s < end_s:
            self.longest_skip_s = max(self.longest_skip_s, round(next_s - first_s, 6))
            if self.skipped and self.skipped[-1][1] >= start_s:
                start_s = self.skipped.pop()[0]
            self.skipped.append((start_s, end_s))
