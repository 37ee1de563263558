"""The stage that links a chunk's detections and movers into tracklets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from vad.motion.pairs import period_index
from vad.objects.crops import Crop
from vad.objects.movers import Mover
from vad.objects.tracking.flow_field import FlowField
from vad.objects.tracking.period import Detection, PeriodTracker
from vad.objects.tracking.tracklet import Naming, Tracklet
from vad.options import digest
from vad.stages.base import ChunkContext, ChunkStage, Cost, Resources, Say, Tables
from vad.stages.embed import Embed
from vad.stages.job import Job
from vad.stages.objects.detect import looks_in
from vad.stages.objects.rows import Row, box_from, by_period, tracking_period_s, tracklet_row
from vad.store.rows import motion_from
from vad.store.tables import (
    CROPS,
    DETECTIONS,
    FEATURES,
    FRAMES,
    MOTION,
    MOVERS,
    OBJECT_FRAMES,
    TRACKLETS,
)

# Measured on a view in which half a dozen people are always walking.
BUSY_TRACKLETS_PER_S, TRACKLET_BYTES, BUSY_CORE_S = 0.5, 9000, 0.01


class LinkObjects(ChunkStage):
    """Works on each period by itself, so that a file can be cut at any of them."""

    reads = (DETECTIONS.name, FRAMES.name, MOTION.name)
    optional_reads = (MOVERS.name, OBJECT_FRAMES.name)
    writes = (TRACKLETS, CROPS)

    confidence: float
    step_s: float
    embed: Embed  # Its encoder embeds the crops too, if it can compare them with sentences.

    def run(self, inputs: Tables, context: ChunkContext) -> Tables:
        tracklets: list[Row] = []
        crops: list[Row] = []
        for tracklet_id, tracklet, crop in self._tracklets(inputs):
            tracklets.append(tracklet_row(tracklet, crop) | {"tracklet_id": tracklet_id})
            if crop:
                crops.append(vars(crop) | {"tracklet_id": tracklet_id})
        if crops and self._embeds:
            embedded = self.embed.vectors_of([crop["jpeg"] for crop in crops], context)
            vectors = dict(zip((crop["tracklet_id"] for crop in crops), embedded, strict=True))
            tracklets = [row | {"vector": vectors.get(row["tracklet_id"])} for row in tracklets]
        return {TRACKLETS.name: TRACKLETS.of_rows(tracklets), CROPS.name: CROPS.of_rows(crops)}

    def key(self, keys: Mapping[str, str]) -> str:
        inputs = keys[DETECTIONS.name], keys[FEATURES.name]
        return f"link-{digest(*inputs, self.confidence, *self.versions(), length=8)}"

    def resources(self) -> Resources:
        # The encoder is the one that `Embed` has loaded, so it takes no more memory.
        return Resources(self._embeds and self.embed.resources().uses_gpu)

    def cost(self) -> Cost:
        pass_s = self.embed.encoder.seconds_per_frame if self._embeds else 0.0
        busy_core_s = BUSY_CORE_S + BUSY_TRACKLETS_PER_S * pass_s
        return Cost((0.0, busy_core_s), (0.0, BUSY_TRACKLETS_PER_S * TRACKLET_BYTES))

    def prepare(self, job: Job, say: Say) -> None:
        if self._embeds:
            self.embed.prepare(job, lambda _: None)

    @property
    def _embeds(self) -> bool:
        return self.embed.encoder.reads_text and self.embed.encoder.clip_frames() == 1

    def _tracklets(self, inputs: Tables) -> Iterator[tuple[str, Tracklet, Crop | None]]:
        period_s, has_movers = tracking_period_s(self.embed.sampler), MOVERS.name in inputs
        looks = defaultdict(list)
        for look in looks_in(inputs, self.embed.sampler):
            looks[period_index(look.time_s, period_s)].append(look)
        detections = by_period(inputs[DETECTIONS.name].to_pylist(), period_s)
        movers = by_period(inputs[MOVERS.name].to_pylist() if has_movers else [], period_s)
        flow = FlowField(motion_from(inputs[MOTION.name], self.step_s)[0], self.step_s)
        for period in sorted({*detections, *movers}):
            tracker = PeriodTracker(
                looks[period],
                list(map(_detection, detections[period])),
                list(map(_mover, movers[period])) if has_movers else None,
                flow,
                self.confidence,
            )
            for number, (tracklet, crop) in enumerate(tracker.tracklets()):
                yield f"{period}-{number}", tracklet, crop


def _detection(row: Row) -> Detection:
    naming = Naming(row["label"], row["detail"], row["confidence"], weight=row["confidence"])
    return Detection(row["time_s"], box_from(row["box"]), naming)


def _mover(row: Row) -> Mover:
    return Mover(row["time_s"], tuple(row["box"].values()), row["is_solid"], row["is_bright"])
