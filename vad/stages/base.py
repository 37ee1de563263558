"""What a stage is: a unit of a recipe that reads some tables and writes others.

Planning, resuming, clean-up, `prune`, the SQL views and the dry run all follow from what a stage
declares here. docs/methods.md shows how to add one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import pyarrow as pa

from vad.errors import VadError
from vad.motion.differencing import ScoredPair
from vad.options import Options, digest
from vad.recipe import name_from
from vad.stages.job import Job
from vad.stages.stored_video import StoredVideo
from vad.store.extraction import ChunkRecord
from vad.store.tables import FRAMES, Table

if TYPE_CHECKING:
    from vad.video.frame import Frame

Tables = Mapping[str, pa.Table]  # By name.
Say = Callable[[str], None]


@dataclass(frozen=True)
class Resources:
    """What a worker needs to run a stage."""

    uses_gpu: bool = False
    memory_bytes: int = 0  # Beyond that of an idle worker.


@dataclass(frozen=True)
class Cost:
    """A stage's cost for each second of footage: if nothing moves, and if something always does."""

    core_s: tuple[float, float] = (0.0, 0.0)
    stored_bytes: tuple[float, float] = (0.0, 0.0)
    least_bytes: float = 0.0  # For each video, however short it is.


class Stage(Options):
    """Its fields are its options. Subclass `FrameStage`, `ChunkStage` or `CameraStage`."""

    version: ClassVar[int] = 1  # Raise it whenever the output changes for the same options.
    scope: ClassVar[Literal["chunk", "camera_day"]]
    reads: ClassVar[tuple[str, ...]] = ()
    # Tables that a `ChunkStage` can do without. One that cannot be made, because the source is not
    # at hand, is absent from `inputs`, and the stage runs again once it has been made. A video that
    # was pruned before such a stage ran counts as having no rows of it.
    optional_reads: ClassVar[tuple[str, ...]] = ()
    writes: ClassVar[tuple[Table, ...]] = ()

    def key(self, keys: Mapping[str, str]) -> str:
        """A digest of all that decides its output. `keys` maps earlier tables to theirs.

        An option is left out while it has its default, so adding one changes no key.
        """
        options = self.model_dump(mode="json", exclude_defaults=True)
        # Every stage depends on the decode, which settles the chunks and which frames are seen.
        inputs = [keys[name] for name in (FRAMES.name, *self.reads, *self.optional_reads)]
        outputs = [table.name for table in self.writes]
        fingerprint = digest(options, inputs, outputs, *self.versions(), length=8)
        return f"{name_from(type(self).__name__)}-{fingerprint}"

    def key_in(self, job: Job) -> str:
        return job.key(self.writes[0])

    def declared_tables(self, outputs: Tables) -> dict[str, pa.Table]:
        """Its output for each table that it `writes`. One that it left out has no rows."""
        title, tables = type(self).__name__, {table.name: table for table in self.writes}
        for name, rows in outputs.items():
            if name not in tables:
                declared = ", ".join(tables)
                raise VadError(f"{title} returned {name!r}, but writes {declared}")
            if lacking := set(tables[name].columns) - {tables[name].key_column, *rows.column_names}:
                raise VadError(f"{title} returned {name} with no column {min(lacking)!r}")
        return {name: outputs.get(name, table.of_rows([])) for name, table in tables.items()}

    def parts(self) -> list[Options]:
        """The parts whose code it runs, such as an encoder."""
        return []

    def versions(self) -> list[int]:
        """Its version and its parts'. It is empty if all are 1, so that old keys still hold."""
        versions = [self.version, *(part.code_version for part in self.parts())]
        return versions if max(versions) > 1 else []

    def resources(self) -> Resources:
        return Resources()

    def cost(self) -> Cost:
        """An estimate, for the dry run and the warning of a full disk."""
        return Cost()

    def prepare(self, job: Job, say: Say) -> None:
        """Fetch and check what the workers will need. The driver calls it once, before any work."""


class FrameConsumer:
    """Receives one chunk's frames as they are decoded, and makes tables of them."""

    def add_frame(self, frame: Frame) -> None:
        """Take the next frame, at the source's resolution."""

    def add_pair(self, pair: ScoredPair) -> None:
        """Take the next pair of frames that was compared, with its motion."""

    def add_margin_pair(self, pair: ScoredPair) -> None:
        """Take a pair from the few seconds that are decoded before and after the chunk."""

    def tables(self) -> Tables:
        raise NotImplementedError


class BaseChunkStage(Stage):
    """What the two kinds of stage that work on one chunk at a time have in common."""

    scope = "chunk"

    def count(self, inputs: Tables, outputs: Tables) -> int:
        """The number that the ledger keeps of a finished chunk. With zero, no file is written."""
        return sum(map(len, outputs.values()))

    def is_enough(self, count: int, chunk: ChunkRecord) -> bool:
        """Whether a chunk's stored output, of this `count`, will do. If not, the stage reruns."""
        return True


class FrameStage(BaseChunkStage):
    """Reads the source's frames. It joins the one decode, and runs in the decoder's process."""

    def consumer(self) -> FrameConsumer:
        """A new consumer, for one chunk."""
        raise NotImplementedError


@dataclass(frozen=True)
class ChunkContext:
    job: Job
    threads: int  # How many cores the stage may use.
    # In a camera's many short clips, most frames that were kept without motion add nothing.
    may_skip_still_frames: bool


class ChunkStage(BaseChunkStage):
    """Reads one chunk's rows of the tables in `reads`. Each is read only if it is looked up."""

    runs_in_batches: ClassVar[bool] = False  # Whether workers call `run_batch` instead of `run`.

    def select(self, inputs: Tables, context: ChunkContext) -> Tables:
        """The rows to work on, which `run` and `count` are given."""
        return inputs

    def run(self, inputs: Tables, context: ChunkContext) -> Tables:
        """An Arrow table for each of its `writes`, by name."""
        raise NotImplementedError

    def run_batch(self, chunks: Sequence[Tables], context: ChunkContext) -> list[Tables]:
        """What `run` gives for each of several chunks, which may be of different videos.

        It lets a GPU fill its batches. If it fails, each chunk is tried again on its own.
        """
        return [self.run(inputs, context) for inputs in chunks]

    def keep_loaded(self, job: Job) -> None:
        """Load its model for as long as this process lives, as `vad watch` needs."""


@dataclass(frozen=True)
class VideoContext:
    job: Job
    video: StoredVideo
    state: Any  # What the stage has gathered from the camera's earlier videos.


class CameraStage(Stage):
    """Works on a camera's videos in order, and may carry state from each to the next."""

    scope = "camera_day"

    def history_hours(self) -> float:
        """How much of the camera's earlier footage `remember` is shown before the first `run`."""
        return 0.0

    def context_s(self) -> float:
        """How far into the neighbouring files it looks."""
        return 0.0

    def initial_state(self, job: Job) -> Any:
        """The state of a camera with no past. `copy.deepcopy` must work on it."""
        return None

    def remember(self, inputs: Tables, context: VideoContext) -> None:
        """Add a video to the state, without making its output."""

    def run(self, inputs: Tables, context: VideoContext) -> Tables:
        """One video's tables. It must also add the video to `context.state`, as `remember` would.

        Each input holds the whole video's rows, and is read only if it is looked up.
        """
        raise NotImplementedError
