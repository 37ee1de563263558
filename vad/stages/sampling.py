"""All that touches source footage. It runs in the decoder's process."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from vad.archive.formats import closed_format_advice
from vad.encoders.base import gpu_kind
from vad.errors import UnreadableVideo, VadError
from vad.recipe import Recipe
from vad.samplers.base import KeptFrame, Sampler
from vad.samplers.dfpicker import ScoredPair
from vad.samplers.foreground import Foreground
from vad.samplers.glimpses import Glimpse, Glimpses
from vad.samplers.keyframes import KeyframeWatch
from vad.samplers.motion_grid import MotionGrid, MotionStep
from vad.samplers.pairs import HEIGHT, WIDTH
from vad.samplers.view import view_of
from vad.stages.decoder_process import Pulse
from vad.storage.base import FileInfo
from vad.storage.checksum import Checksum
from vad.storage.image_folder import ImageFolder
from vad.storage.source_file import PEEK_BLOCK_BYTES, STREAM_BLOCK_BYTES
from vad.video.chunks import plan_chunks
from vad.video.container import Decoding, check_nvdec
from vad.video.decord_reader import DecordReader
from vad.video.header import read_header
from vad.video.image_reader import ImageReader, header_of, plan_of
from vad.video.reader import ChunkReader
from vad.video.skimming import SkimmingReader
from vad.video.spans import Chunk, Coverage, Header, Plan

BLOCK_S = 3.0


@dataclass(frozen=True)
class Method:
    """The part of a recipe that the decoder needs."""

    decoder: str
    sampler: Sampler
    step_s: float
    skip_up_to_s: float = 0.0
    on_gpu: tuple[str, ...] = ()
    threads: int = 1

    @classmethod
    def of(cls, recipe: Recipe) -> "Method":
        return cls(
            recipe.decoder, recipe.sampler, recipe.step_s, recipe.skip_up_to_s, recipe.on_gpu
        )


@dataclass
class Samples:
    coverage: Coverage
    frames: list[KeptFrame] = field(default_factory=list)
    motion: list[MotionStep] = field(default_factory=list)
    glimpses: list[Glimpse] = field(default_factory=list)
    first_view: str | None = None
    last_view: str | None = None
    picture_size: tuple[int, int] | None = None
    checksum: Checksum | None = None


def peek(info: FileInfo, fps: float | None, pulse: Pulse) -> tuple[str, Header | str]:
    """A file's content digest, and its header or the reason that it has none."""
    if info.is_folder:
        folder = ImageFolder.open(info)
        return folder.content_digest(), header_of(folder, fps)
    advice = closed_format_advice(info.uri)
    with pulse.open(info, PEEK_BLOCK_BYTES) as file:
        content = file.content_digest()
        try:
            header = read_header(file, info.size, fps)
        except UnreadableVideo as error:
            return content, advice if advice and info.size else str(error)
        # FFmpeg finds the pictures inside some closed formats, but not their times.
        return content, advice if advice and header.guessed_s else header


def view(info: FileInfo, fps: float | None, pulse: Pulse) -> str | None:
    """The signature of a file's first picture."""
    if info.is_folder:
        return None
    with pulse.open(info, PEEK_BLOCK_BYTES) as file:
        for frame in ChunkReader(file, Chunk(), fps=fps, on_packet=pulse.count_packet):
            return view_of(frame.luma(WIDTH, HEIGHT))
    return None


def survey(
    info: FileInfo, chunk_s: float, warm_up_s: float, fps: float | None, pulse: Pulse
) -> tuple[Plan, Checksum | None]:
    if info.is_folder:
        return plan_of(ImageFolder.open(info), chunk_s, fps), None
    with pulse.open(info, STREAM_BLOCK_BYTES) as file:
        file.start_checksum()
        return plan_chunks(file, chunk_s, warm_up_s, fps, pulse.count_packet), file.checksum()


def sample(
    info: FileInfo, chunk: Chunk, method: Method, fps: float | None, pulse: Pulse
) -> Samples:
    """Decode a chunk once, and take from it all that later stages need."""
    sampler, device = method.sampler, "cuda" if "differences" in method.on_gpu else None
    if device and gpu_kind() != device:
        raise VadError("on_gpu: torch finds no GPU on this node")
    with _reader(info, chunk, method, fps, pulse) as reader:
        samples, grid = Samples(reader.coverage), MotionGrid(method.step_s, sampler.period_s)
        foreground = Foreground(method.step_s, sampler.period_s)
        glimpses = Glimpses(method.step_s, sampler.period_s)

        def tap(pairs: Iterable[ScoredPair]) -> Iterator[ScoredPair]:
            last = None
            for pair in pairs:
                if sampler.boxes == "mog2":
                    foreground.add(pair.change.later)
                if chunk.holds(pair.look.time_s):
                    grid.add(last := pair)
                    glimpses.add(pair)
                    samples.first_view = samples.first_view or view_of(pair.look.luma)
                    samples.picture_size = samples.picture_size or pair.look.frame.upright_size
                    yield pair
            samples.last_view = view_of(last.look.luma) if last else None

        samples.frames = list(sampler.sample(reader, chunk, tap, device))
        samples.glimpses = glimpses.steps()
        samples.motion = [
            replace(step, box=foreground.box_at(step.start_s) or step.box) for step in grid.steps()
        ]
        if chunk == Chunk() and pulse.file and not info.is_folder:
            samples.checksum = pulse.file.checksum()
    return samples


@contextmanager
def _reader(
    info: FileInfo, chunk: Chunk, method: Method, fps: float | None, pulse: Pulse
) -> Iterator[ChunkReader | DecordReader | ImageReader]:
    if info.is_folder:
        yield ImageReader(ImageFolder.open(info), chunk, method.sampler.margin_s, fps, pulse.read)
        return
    decoding = Decoding("decoding" in method.on_gpu, method.threads)
    if decoding.nvdec:
        check_nvdec()
    with pulse.open(info, _block_bytes(chunk)) as file:
        if chunk == Chunk():  # A file that is split was summed by its survey.
            file.start_checksum()
        plain = (file, chunk, method.sampler.margin_s, fps, pulse.count_packet, decoding)
        if method.decoder == "decord":
            yield DecordReader(file, pulse.count_packet)
        elif method.skip_up_to_s:
            yield SkimmingReader(*plain, method.skip_up_to_s, KeyframeWatch().differs)
        else:
            yield ChunkReader(*plain)


def _block_bytes(chunk: Chunk) -> int:
    """A chunk wastes a few blocks at its own ends and the file's, so they suit the bit rate."""
    if not (entry := chunk.entry) or not entry.position or entry.time_s <= 0:
        return STREAM_BLOCK_BYTES if chunk.end_s is None else STREAM_BLOCK_BYTES // 4
    wanted = int(BLOCK_S * entry.position / entry.time_s)
    return min(max(wanted, PEEK_BLOCK_BYTES), STREAM_BLOCK_BYTES)
