"""All that touches source footage. It runs in the decoder's process."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from vad.archive.formats import closed_format_advice
from vad.errors import UnreadableVideo
from vad.samplers.dfpicker import DFPicker, KeyFrame, ScoredPair
from vad.samplers.motion_grid import MotionGrid, MotionStep
from vad.samplers.view import view_of
from vad.stages.decoder_process import Pulse
from vad.storage.base import FileInfo
from vad.storage.source_file import PEEK_BLOCK_BYTES, STREAM_BLOCK_BYTES
from vad.video.chunks import plan_chunks
from vad.video.container import Video
from vad.video.header import read_header
from vad.video.reader import ChunkReader
from vad.video.spans import Chunk, Coverage, Header, Plan


@dataclass
class Samples:
    coverage: Coverage
    frames: list[KeyFrame] = field(default_factory=list)
    motion: list[MotionStep] = field(default_factory=list)
    first_view: str | None = None
    last_view: str | None = None


def peek(info: FileInfo, fps: float | None, pulse: Pulse) -> tuple[str, Header | str]:
    """A file's content digest, and its header or the reason that it has none."""
    advice = closed_format_advice(info.uri)
    with pulse.open(info, PEEK_BLOCK_BYTES) as file:
        content = file.content_digest()
        try:
            with Video(file, fps) as video:
                # FFmpeg finds the pictures inside some closed formats, but not their times.
                return content, advice if advice and video.is_raw else read_header(video)
        except UnreadableVideo as error:
            return content, advice if advice and info.size else str(error)


def survey(
    info: FileInfo, chunk_s: float, warm_up_s: float, fps: float | None, pulse: Pulse
) -> Plan:
    with pulse.open(info, STREAM_BLOCK_BYTES) as file:
        return plan_chunks(file, chunk_s, warm_up_s, fps, pulse.count_packet)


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
