"""What a scan would do. It writes nothing, and loads neither Ray nor the model."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial

from vad.errors import VadError
from vad.recipe import Recipe
from vad.stages import estimate, sampling
from vad.stages.backlog import Backlog, file_work
from vad.stages.catalogue import by_camera
from vad.stages.extract import decoder, glance, open_file
from vad.stages.job import Job
from vad.stages.request import Request
from vad.stages.stock import Stock
from vad.stages.streams import spare_streams
from vad.stages.summary import Problem, problems_of, problems_of_request
from vad.stages.supersede import start_over
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.video.spans import Chunk

# A camera's other files are sized by the bit rate of these.
OPENED_PER_CAMERA, OPENED_IF_UNDATED = 60, 500
TRIAL_S = 6.0
START_UP_S = 15.0
UNBORROWED_SHARE = 0.6


@dataclass(frozen=True)
class CameraOutlook:
    camera: str
    found_as: str
    first_day: date | None
    last_day: date | None
    time_source: str | None
    videos: int
    hours: float
    done_hours: float


@dataclass(frozen=True)
class Outlook:
    store: str
    timezone: str
    times: str | None
    cameras: list[CameraOutlook]
    hours_to_do: float
    cpus: int
    # Each range runs from footage in which nothing moves to footage in which something always does.
    expected_s: tuple[float, float]
    expected_bytes: tuple[int, int]
    free_bytes: int | None
    problems: list[Problem]


def dry_run(job: Job, request: Request) -> Outlook:
    assert request.listing
    ledger = Ledger(job.store, is_rehearsal=True)
    backlog, selection = Backlog(job, ledger), request.selection
    stock = Stock(job.store, ledger, request)
    for work in stock.to_read_again().values():
        start_over(ledger, ledger[work.video_id], work.file, work.fps)
    possible = stock.choose(stock.listed)
    for records in by_camera(possible.chosen + possible.undated).values():
        for record in _worth_opening(records):
            ledger.put(record)
            backlog.book(open_file(file_work(record)))
    stock.place()
    for record in stock.to_glance_at():
        backlog.book(glance(file_work(record)))
    stock.place()
    choice, spare = stock.choose(stock.listed), spare_streams(stock.catalogue)
    chosen = [record for record in choice.chosen if record.video_id not in spare]

    cameras, to_do_s, decode_s, files = [], 0.0, 0.0, 0
    for camera, records in by_camera(chosen).items():
        seconds = estimate.footage_seconds(records)
        left = [s for r, s in zip(records, seconds, strict=True) if _is_left(r, backlog, request)]
        cameras.append(_describe(camera, records, sum(seconds), sum(left)))
        to_do_s, files = to_do_s + sum(left), files + len(left)
        decode_s += sum(left) * _decoding_cost(job, records) if left else 0.0

    cpus = request.cpus or os.cpu_count() or 1
    frames = estimate.kept_frames(job.recipe, to_do_s * request.scores)
    frame_s = job.recipe.encoder.seconds_per_frame
    pictures = frames[0], frames[1] * _pictures_per_frame(job.recipe)
    quiet_s, busy_s = (START_UP_S + (decode_s + n * frame_s) / cpus for n in pictures)
    needed, free = estimate.store_bytes(job.recipe, to_do_s, files), estimate.free_bytes(job.store)
    problems = stock.problems + problems_of(chosen)
    problems += problems_of_request(request, stock.catalogue, choice, spare)
    if warning := estimate.disk_warning(needed, free):
        problems.append(Problem(job.store.root, "warning", warning))
    return Outlook(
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


def _pictures_per_frame(recipe: Recipe) -> float:
    """Where something moves."""
    if not (recipe.encoder.reads_close_ups and getattr(recipe.sampler, "close_ups", False)):
        return 1.0
    return 1 + (UNBORROWED_SHARE if recipe.encoder.borrows_frames() else 1.0)


def _worth_opening(records: list[VideoRecord]) -> list[VideoRecord]:
    unopened = [record for record in records if not record.header and not record.refusal]
    needs_each = any(not r.place.anchors or r.place.is_sub_stream for r in unopened)
    most = OPENED_IF_UNDATED if needs_each else OPENED_PER_CAMERA
    # The first few may start before the range, and only their length says if they reach it.
    return unopened[:10] + unopened[10 :: max(1, -(-len(unopened) // most))]


def _is_left(record: VideoRecord, backlog: Backlog, request: Request) -> bool:
    if record.status == "unreadable" or record.pruned:
        return False
    return not backlog.footage(record) or (request.scores and backlog.needs_encoding(record))


def _describe(
    camera: str, records: list[VideoRecord], total_s: float, left_s: float
) -> CameraOutlook:
    places = [record.place for record in records]
    days = sorted(filter(None, (place.day for place in places)))
    sources = sorted({place.time_source or "none" for place in places})
    return CameraOutlook(
        camera=camera,
        found_as=", ".join(sorted({place.found_as for place in places})),
        first_day=days[0] if days else None,
        last_day=days[-1] if days else None,
        time_source=", ".join(sources),
        videos=len(records),
        hours=round(total_s / 3600, 4),
        done_hours=round((total_s - left_s) / 3600, 4),
    )


def _decoding_cost(job: Job, records: list[VideoRecord]) -> float:
    """Seconds of one core for each second of this camera's footage, from a short trial."""
    for record in [record for record in records if record.header][:3]:
        trial = Chunk(end_s=TRIAL_S)
        sampler = job.recipe.sampler
        # Not by decord, which reads whole files.
        method = sampling.Method("pyav", sampler, job.recipe.step_s, job.recipe.skip_up_to_s)
        task = partial(sampling.sample, record.file, trial, method, record.fps)
        with suppress(VadError):
            decoder().run(partial(sampling.peek, record.file, record.fps))  # Leaves out start-up.
            started = time.monotonic()
            decoder().run(task)
            read_s = min(TRIAL_S + sampler.margin_s, record.duration_s or TRIAL_S)
            return (time.monotonic() - started) / read_s
    return 0.0
