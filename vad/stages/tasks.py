"""What the driver sends to workers, and what comes back."""

from dataclasses import dataclass, field

from vad.fs.base import FileInfo
from vad.fs.checksum import Checksum
from vad.stages.stored_video import StoredVideo
from vad.store.extraction import ChunkRecord
from vad.store.records import Scoring, VideoRecord
from vad.video.spans import Chunk, ChunkPlan, Header


@dataclass(frozen=True)
class FileTask:
    video_id: str
    file: FileInfo
    fps: float | None

    @classmethod
    def of(cls, record: VideoRecord) -> "FileTask":
        return cls(record.video_id, record.file, record.fps)


@dataclass(frozen=True)
class ChunkTask:
    """One chunk to take through the stages that it lacks. It comes back with their results."""

    video: FileTask
    index: int
    chunk: Chunk
    expected_s: float
    due: frozenset[str] = frozenset()  # The keys of the stages to run.
    record: ChunkRecord | None = None  # None until it has been decoded.
    counts: dict[str, int] = field(default_factory=dict)  # By key, of its finished stages.
    may_skip_still_frames: bool = False
    threads: int = 1
    checksum: Checksum | None = None  # Of a file that is one chunk.
    failure: str | None = None  # Why it was given up. The next run tries again.
    lost_key: str | None = None  # The key of a stage whose stored file is missing.

    @property
    def video_id(self) -> str:
        return self.video.video_id


@dataclass(frozen=True)
class CameraTask:
    """Videos of one camera, in order. Those that are not `due` serve only as history."""

    videos: list[StoredVideo]
    # Both map a video's id to stage keys.
    due: dict[str, frozenset[str]]  # The stages to run. The others' stored output still holds.
    remembered_by: dict[str, set[str]]  # The stages that need it in their history.


@dataclass(frozen=True)
class Opened:
    video_id: str
    header: Header
    content: str


@dataclass(frozen=True)
class FirstView:
    video_id: str
    view: str | None


@dataclass(frozen=True)
class Surveyed:
    video_id: str
    plan: ChunkPlan
    checksum: Checksum | None = None


@dataclass(frozen=True)
class Scored:
    video_id: str
    scoring: Scoring


@dataclass(frozen=True)
class PermanentFailure:
    """The file cannot be read. It is not tried again unless it changes, or the user asks."""

    video_id: str
    cause: str
    content: str | None = None


@dataclass(frozen=True)
class RetryableFailure:
    """Work was given up for a reason that is no fault of the footage. The next run tries again."""

    video_id: str
    cause: str


Result = Opened | FirstView | Surveyed | ChunkTask | Scored | PermanentFailure | RetryableFailure
