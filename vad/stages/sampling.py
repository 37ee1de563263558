"""The two things that touch source footage. Both run in the decoder's process."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from vad.samplers.dfpicker import DFPicker, KeyFrame, ScoredPair
from vad.samplers.motion_grid import MotionGrid, MotionStep
from vad.samplers.view import view_of
from vad.stages.decoder_process import Pulse
from vad.storage.base import FileInfo
from vad.storage.source_file import PEEK_BLOCK_BYTES, STREAM_BLOCK_BYTES
from vad.video.chunks import plan_chunks
from vad.video.reader import ChunkReader
from vad.video.spans import Chunk, Coverage, Plan


@dataclass
class Samples:
    coverage: Coverage
    frames: list[KeyFrame] = field(default_factory=list)
    motion: list[MotionStep] = field(default_factory=list)
    first_view: str | None = None
    last_view: str | None = None


def survey(
    info: FileInfo, chunk_s: float, warm_up_s: float, fps: float | None, pulse: Pulse
) -> tuple[Plan, str]:
    """A file's chunks, and its content digest."""
    with pulse.open(info, PEEK_BLOCK_BYTES) as file:

        def on_packet() -> None:
            pulse.count_packet()
            file.expect_long_read()

        content = file.content_digest()
        return plan_chunks(file, chunk_s, warm_up_s, fps, on_packet), content


def sample(
    info: FileInfo, chunk: Chunk, picker: DFPicker, step_s: float, fps: float | None, pulse: Pulse
) -> Samples:
    """Decode a chunk once, and take from it all that later stages need."""
    with pulse.open(info, STREAM_BLOCK_BYTES) as file:
        reader = ChunkReader(file, chunk, picker.margin_s, fps, pulse.count_packet)
        samples, grid = Samples(reader.coverage), MotionGrid(step_s)

        def within_chunk(pairs: Iterable[ScoredPair]) -> Iterator[ScoredPair]:
            last = None
            for pair in pairs:
                if chunk.holds(pair.look.time_s):
                    grid.add(last := pair)
                    samples.first_view = samples.first_view or view_of(pair.look.luma)
                    yield pair
            samples.last_view = view_of(last.look.luma) if last else None

        samples.frames = list(picker.pick(within_chunk(picker.scored_pairs(reader))))
        samples.motion = grid.steps()
    return samples
