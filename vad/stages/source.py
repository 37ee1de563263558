"""All that touches source footage. These functions run in the decoder's process."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from vad.archive.formats import closed_format_advice
from vad.encoders.base import gpu_kind
from vad.errors import UnreadableVideo, VadError
from vad.fs.base import FileInfo
from vad.fs.checksum import Checksum
from vad.fs.image_folder import ImageFolder
from vad.fs.source_file import PEEK_BLOCK_BYTES, STREAM_BLOCK_BYTES
from vad.motion.differencing import ScoredPair
from vad.motion.pairs import HEIGHT, WIDTH
from vad.motion.same_view import signature_of
from vad.stages.base import FrameConsumer, FrameStage, Tables
from vad.stages.decode import Decode
from vad.stages.decoders import DECODERS, Reading
from vad.store import rows
from vad.store.extraction import ChunkRecord
from vad.store.tables import FRAMES, MOTION
from vad.video.chunks import plan_chunks
from vad.video.container import DecoderSettings, check_nvdec
from vad.video.decoder_process import Heartbeat
from vad.video.decord_reader import DecordReader
from vad.video.frame import Frame
from vad.video.header import read_header
from vad.video.image_reader import ImageReader, header_of, plan_of
from vad.video.reader import ChunkReader
from vad.video.spans import Chunk, ChunkPlan, Header

BLOCK_S = 3.0


@dataclass(frozen=True)
class DecodeRequest:
    file: FileInfo
    fps: float | None
    chunk: Chunk
    decode: Decode
    stages: Sequence[FrameStage] = ()
    threads: int = 1


@dataclass(frozen=True)
class DecodedChunk:
    record: ChunkRecord
    tables: Tables = field(default_factory=dict)
    # Each frame stage's output, by the name of its first table.
    stage_tables: dict[str, Tables] = field(default_factory=dict)
    checksum: Checksum | None = None  # Of a file that is one chunk.


def peek(info: FileInfo, fps: float | None, heartbeat: Heartbeat) -> tuple[str, Header | str]:
    """A file's content digest, and its header or the reason that it has none."""
    if info.is_folder:
        folder = ImageFolder.open(info)
        return folder.content_digest(), header_of(folder, fps)
    advice = closed_format_advice(info.uri)
    with heartbeat.open(info, PEEK_BLOCK_BYTES) as file:
        content = file.content_digest()
        try:
            header = read_header(file, info.size, fps)
        except UnreadableVideo as error:
            return content, advice if advice and info.size else str(error)
        # FFmpeg finds the pictures inside some closed formats, but not their times.
        return content, advice if advice and header.guessed_s else header


def first_view(info: FileInfo, fps: float | None, heartbeat: Heartbeat) -> str | None:
    """The signature of a file's first picture."""
    if info.is_folder:
        return None
    with heartbeat.open(info, PEEK_BLOCK_BYTES) as file:
        for frame in ChunkReader(file, Chunk(), fps=fps, on_packet=heartbeat.count_packet):
            return signature_of(frame.luma(WIDTH, HEIGHT))
    return None


def survey(
    info: FileInfo, chunk_s: float, warm_up_s: float, fps: float | None, heartbeat: Heartbeat
) -> tuple[ChunkPlan, Checksum | None]:
    """Where to cut a long file into chunks, found from its packets without decoding them."""
    if info.is_folder:
        return plan_of(ImageFolder.open(info), chunk_s, fps), None
    with heartbeat.open(info, STREAM_BLOCK_BYTES) as file:
        file.start_checksum()
        return plan_chunks(file, chunk_s, warm_up_s, fps, heartbeat.count_packet), file.checksum()


def decode(request: DecodeRequest, heartbeat: Heartbeat) -> DecodedChunk:
    """Decode a chunk once, and take from it all that later stages need."""
    sampler, chunk = request.decode.sampler, request.chunk
    device = "cuda" if "differences" in request.decode.on_gpu else None
    if device and gpu_kind() != device:
        raise VadError("on_gpu: torch finds no GPU on this node")
    ends = _Ends()
    consumers = request.decode.consumers()
    of_stages = {stage.writes[0].name: stage.consumer() for stage in request.stages}
    checksum = None
    with _reader(request, heartbeat) as reader:
        feed = _Feed(reader, request, device, [*consumers, *of_stages.values(), ends])
        tables = {FRAMES.name: rows.frames_table(list(sampler.sample(feed)))}
        feed.finish()
        if chunk == Chunk() and heartbeat.file and not request.file.is_folder:
            checksum = heartbeat.file.checksum()
    for consumer in consumers:
        tables |= consumer.tables()
    counts = len(tables[FRAMES.name]), len(tables[MOTION.name])
    record = ChunkRecord(reader.coverage, *counts, ends.first_view, ends.last_view, ends.size)
    stage_tables = {name: consumer.tables() for name, consumer in of_stages.items()}
    return DecodedChunk(record, tables, stage_tables, checksum)


class _Feed:
    """The sampler's `ChunkFrames`. Each frame that it reads also goes to the consumers."""

    def __init__(
        self,
        frames: Iterable[Frame],
        request: DecodeRequest,
        device: str | None,
        consumers: Sequence[FrameConsumer],
    ) -> None:
        self._chunk, self._consumers = request.chunk, consumers
        self._undelivered: deque[Frame] = deque(maxlen=0)  # It keeps none until frames are wanted.
        differencing = request.decode.sampler.differencing
        self._pairs = self._show_pairs(differencing.scored_pairs(self._show_frames(frames), device))

    def __iter__(self) -> Iterator[Frame]:
        self._undelivered = deque()
        for _ in self._pairs:
            while self._undelivered:
                yield self._undelivered.popleft()
        yield from self._undelivered

    def pairs(self) -> Iterator[ScoredPair]:
        return self._pairs

    def finish(self) -> None:
        """Decode whatever the sampler left, for the consumers."""
        self._undelivered = deque(maxlen=0)
        deque(self._pairs, maxlen=0)

    def _show_frames(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if self._chunk.holds(frame.time_s):
                self._undelivered.append(frame)
                for consumer in self._consumers:
                    consumer.add_frame(frame)
            yield frame

    def _show_pairs(self, pairs: Iterable[ScoredPair]) -> Iterator[ScoredPair]:
        for pair in pairs:
            if self._chunk.holds(pair.chosen.time_s):
                for consumer in self._consumers:
                    consumer.add_pair(pair)
                yield pair
            else:
                for consumer in self._consumers:
                    consumer.add_margin_pair(pair)


class _Ends(FrameConsumer):
    """Notes for the ledger what a chunk's first and last pictures show."""

    def __init__(self) -> None:
        self.first_view: str | None = None
        self.size: tuple[int, int] | None = None
        self._last: ScoredPair | None = None

    def add_pair(self, pair: ScoredPair) -> None:
        if not self._last:
            self.first_view, self.size = (
                signature_of(pair.chosen.luma),
                pair.chosen.frame.upright_size,
            )
        self._last = pair

    @property
    def last_view(self) -> str | None:
        return signature_of(self._last.chosen.luma) if self._last else None


@contextmanager
def _reader(
    request: DecodeRequest, heartbeat: Heartbeat
) -> Iterator[ChunkReader | DecordReader | ImageReader]:
    info, chunk, fps, options = request.file, request.chunk, request.fps, request.decode
    margin_s = options.sampler.differencing.margin_s
    if info.is_folder:
        yield ImageReader(ImageFolder.open(info), chunk, margin_s, fps, heartbeat.read)
        return
    decoding = DecoderSettings("decoding" in options.on_gpu, request.threads)
    if decoding.nvdec:
        check_nvdec()
    reading = Reading(chunk, margin_s, fps, heartbeat.count_packet, decoding, options.skip_up_to_s)
    with heartbeat.open(info, _block_bytes(chunk)) as file:
        if chunk == Chunk():  # A file that is split was checksummed by its survey.
            file.start_checksum()
        yield DECODERS[options.decoder].reader(file, reading)


def _block_bytes(chunk: Chunk) -> int:
    """The size of each read. It suits the bit rate, since a chunk wastes a few at its ends."""
    if not (entry := chunk.entry) or not entry.position or entry.time_s <= 0:
        return STREAM_BLOCK_BYTES if chunk.end_s is None else STREAM_BLOCK_BYTES // 4
    wanted = int(BLOCK_S * entry.position / entry.time_s)
    return min(max(wanted, PEEK_BLOCK_BYTES), STREAM_BLOCK_BYTES)
