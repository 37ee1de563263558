"""What a scan would do. It writes nothing, and loads neither Ray nor the model."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np

from vad.catalog.catalog import by_camera
from vad.catalog.streams import redundant_streams
from vad.errors import VadError
from vad.results.problems import Problem, problems_of
from vad.scan import estimate
from vad.scan.executor import InProcessExecutor
from vad.scan.planner import ChunkPlanner
from vad.scan.request import Request
from vad.scan.run_videos import RunVideos
from vad.scan.steps import RunContext, ScanSteps
from vad.scan.summary import problems_of_request
from vad.stages import source
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.video.decoder_process import thread_decoder
from vad.video.spans import Chunk

# A camera's other files are sized by the bit rate of these.
OPENED_PER_CAMERA, OPENED_IF_UNDATED = 60, 500
TRIAL_S = 6.0
START_UP_S = 15.0


@dataclass(frozen=True)
class CameraDryRun:
    camera: str
    found_as: str
    first_day: date | None
    last_day: date | None
    time_source: str | None
    videos: int
    hours: float
    done_hours: float


@dataclass(frozen=True)
class DryRun:
    store: str
    timezone: str
    times: str | None
    cameras: list[CameraDryRun]
    hours_to_do: float
    cpus: int
    # Each range runs from footage in which nothing moves to footage in which something always does.
    expected_s: tuple[float, float]
    expected_bytes: tuple[int, int]
    free_bytes: int | None
    problems: list[Problem]


def dry_run(job: Job, request: Request) -> DryRun:
    ledger, selection = Ledger(job.store, is_dry_run=True), request.selection
    videos = RunVideos(job.store, ledger, request)
    with InProcessExecutor(request.cpus) as executor:
        context = RunContext(executor, prepares_stages=False)
        steps = ScanSteps(job, ledger, context, videos.is_listed, only_decodes=not request.scores)
        steps.inspect(videos, sample=_worth_opening)
        choice, spare = videos.choose(videos.listed), redundant_streams(videos.catalog)
        chosen = [record for record in choice.chosen if record.video_id not in spare]
        graph, planner, cameras = steps.graph, steps.chunk_planner, []
        to_do_s, files, core_s, store_bytes = 0.0, 0, np.zeros(2), np.zeros(2, int)
        for camera, records in by_camera(chosen).items():
            lengths = zip(records, estimate.footage_seconds(records), strict=True)
            left = [
                (record, length_s) for record, length_s in lengths if _has_work(record, planner)
            ]
            left_s = sum(length_s for _, length_s in left)
            cameras.append(_describe(camera, records, left_s))
            to_do_s, files = to_do_s + left_s, files + len(left)
            if decoded_s := sum(s for record, s in left if not planner.is_decoded(record)):
                core_s += decoded_s * _decoding_cost(graph, records)
            for record, length_s in left:
                stages = planner.due_stages(record)
                if request.scores and job.recipe.name not in record.scorings:
                    stages += graph.camera_stages
                core_s += estimate.core_seconds(stages, length_s)
                store_bytes += estimate.store_bytes(stages, length_s, files=1)

    cpus, free = executor.cpus(), estimate.free_bytes(job.store)
    quiet_s, busy_s = (START_UP_S + core_s / cpus).tolist()
    needed = int(store_bytes[0]), int(store_bytes[1])
    problems = videos.problems + problems_of(chosen) + problems_of_request(videos, choice, spare)
    if warning := estimate.disk_warning(needed, free):
        problems.append(Problem(job.store.root, "warning", warning))
    return DryRun(
        store=job.store.root,
        timezone=job.store.zone.key,
        times=selection.describe_times(),
        cameras=cameras,
        hours_to_do=to_do_s / 3600,
        cpus=cpus,
        expected_s=(round(quiet_s), round(busy_s)) if files else (0, 0),
        expected_bytes=needed,
        free_bytes=free,
        problems=problems,
    )


def _worth_opening(unopened: list[VideoRecord]) -> list[VideoRecord]:
    """A sample of each camera's files, from whose bit rate the lengths of the others follow."""
    sample = []
    for records in by_camera(unopened).values():
        needs_each = any(not r.place.anchors or r.place.is_sub_stream for r in records)
        most = OPENED_IF_UNDATED if needs_each else OPENED_PER_CAMERA
        # The first few may start before the range, and only their length says if they reach it.
        sample += records[:10] + records[10 :: max(1, -(-len(records) // most))]
    return sample


def _has_work(record: VideoRecord, planner: ChunkPlanner) -> bool:
    """Whether a video's chunks lack a stage. In a dry run, its file may still be unopened."""
    if record.status == "unreadable" or record.pruned:
        return False
    return not planner.is_decoded(record) or planner.needs_processing(record)


def _describe(camera: str, records: list[VideoRecord], left_s: float) -> CameraDryRun:
    total_s = sum(estimate.footage_seconds(records))
    places = [record.place for record in records]
    days = sorted(filter(None, (place.day for place in places)))
    sources = sorted({place.time_source or "none" for place in places})
    return CameraDryRun(
        camera=camera,
        found_as=", ".join(sorted({place.found_as for place in places})),
        first_day=days[0] if days else None,
        last_day=days[-1] if days else None,
        time_source=", ".join(sources),
        videos=len(records),
        hours=round(total_s / 3600, 4),
        done_hours=round((total_s - left_s) / 3600, 4),
    )


def _decoding_cost(graph: Graph, records: list[VideoRecord]) -> float:
    """Seconds of one core for each second of this camera's footage, from a short trial."""
    # The trial needs a decoder that can stop early, and no GPU.
    decode = graph.decode.model_copy(update={"decoder": "pyav", "on_gpu": ()})
    decoder, margin_s = thread_decoder(), decode.sampler.differencing.margin_s
    for record in [record for record in records if record.header][:3]:
        trial = Chunk(end_s=TRIAL_S)
        request = source.DecodeRequest(record.file, record.fps, trial, decode, graph.frame_stages)
        with suppress(VadError):
            decoder.run(partial(source.peek, record.file, record.fps))  # Leaves out start-up.
            started = time.monotonic()
            decoder.run(partial(source.decode, request))
            read_s = min(TRIAL_S + margin_s, record.duration_s or TRIAL_S)
            return (time.monotonic() - started) / read_s
    return 0.0
