"""Runs a watch. Recording, storing and scanning each have a thread, so that none waits."""

import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from vad import wording
from vad.archive.cameras_file import CamerasFile
from vad.archive.placement import LiveSegment, VideoMetadata
from vad.archive.placer import Placer
from vad.catalog.catalog import stored_cameras_file
from vad.errors import InputError, StorageError, VadError
from vad.live.address import Address
from vad.live.alerts import Alert, AlertTracker
from vad.live.feed import TIMEOUT_S
from vad.live.recorder import Recorder
from vad.live.scanner import Scanner, is_scanned
from vad.live.segments import SegmentStore
from vad.motion.same_view import is_same_view
from vad.progress import Messages
from vad.registry.recipes import save_recipe
from vad.registry.samplers import save_sampler
from vad.registry.upgrades import pin_recipes
from vad.results.objects import check_object_rules
from vad.results.publish import publish
from vad.scan import estimate
from vad.scan.executor import InProcessExecutor
from vad.scan.steps import RunContext
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.tables import register_table

TRIES, RETRY_S = 3, 5.0
REMINDER_S = 60.0
PUBLISHING_SHARE = 0.05  # The largest share of the time spent publishing, while there is no event.


@dataclass(frozen=True)
class WatchRequest:
    """The checked arguments of `vad watch`."""

    address: Address
    camera: str
    segment_s: float
    say: Callable[[str], None]
    cameras_text: bytes | None = None
    duration_s: float | None = None
    stop: threading.Event = field(default_factory=threading.Event)


def watch(jobs: Sequence[Job], request: WatchRequest) -> Iterator[Alert]:
    """Prepare the store, and return an iterator that records, scans and yields alerts.

    Once it is stopped, it still scans all that it has recorded.
    """
    for job in jobs:
        if not job.recipe.detector.is_causal:
            raise InputError(
                f"{job.recipe.name}: judges each moment by the whole video, so it cannot watch a "
                "stream; use the default recipe, or a model such as probe"
            )
        Graph(job.recipe).decode.check_can_read()
        job.recipe.detector.check()
    _check_rules(jobs[-1], request)
    jobs[0].store.create()
    pin_recipes(jobs[0].store, anew=False)
    if request.cameras_text is not None:
        jobs[0].store.update(paths.CAMERAS, request.cameras_text)
    for job in jobs:
        save_sampler(job)
        save_recipe(job)
        for table in Graph(job.recipe).tables.values():
            register_table(job.store, table)
    return _WatchSession(jobs, request).run()


def _check_rules(job: Job, request: WatchRequest) -> None:
    """Refuse a camera whose rules the recipe cannot apply, or warn of it."""
    store, text = job.store, request.cameras_text
    cameras = stored_cameras_file(store, CamerasFile.parse(text, "--cameras") if text else None)
    if job.recipe.objects is None and cameras.needs_objects:
        segment = VideoMetadata("", "", live=LiveSegment(request.camera, datetime.now(UTC)))
        places = Placer(cameras, store.zone, is_same_view).place([segment])
        for problem in check_object_rules(job, places, Ledger(store, is_dry_run=True)):
            request.say(f"Warning: {problem.path}: {problem.cause}.")


class _WatchSession:
    def __init__(self, jobs: Sequence[Job], request: WatchRequest) -> None:
        self._request, self._store, self._say = request, jobs[0].store, request.say
        self._ledger, self._segments = (
            Ledger(self._store),
            SegmentStore(self._store, request.camera),
        )
        self._jobs, self._executor = jobs, InProcessExecutor(cpus=1)
        self._alerts = AlertTracker(jobs[-1].recipe.name, jobs[-1].recipe.rules)
        self._waiting: queue.Queue[VideoRecord | None] = queue.Queue()
        self._failure: Exception | None = None
        self._publish_after, self._is_published = 0.0, True
        self._warned_behind_at: float | None = None
        self._unscanned = 0

    def run(self) -> Iterator[Alert]:
        request = self._request
        self._queue_unscanned()
        self._say(f"Watching {request.address.shown} as the camera {request.camera}.")
        timer = threading.Timer(request.duration_s or 0, request.stop.set)
        recording = threading.Thread(target=self._record, daemon=True)
        # A live stream is recorded while the model loads. A file can wait for it.
        is_live = request.address.kind != "file"
        if not is_live:
            self._load()
        try:
            recording.start()
            if request.duration_s:
                timer.start()
            if is_live:
                self._load()
            yield from self._scan_all()
            ended = list(self._alerts.close())
        finally:
            timer.cancel()
            self._executor.close()
            request.stop.set()
            recording.join(2 * TIMEOUT_S)
            self._publish()
            self._ledger.compact()
        yield from map(self._in_zone, ended)
        if self._failure:
            raise self._failure
        if self._unscanned:
            count = wording.count(self._unscanned, "segment")
            raise VadError(f"{count} recorded but not scanned; the next watch takes them up")

    def _load(self) -> None:
        context = RunContext(self._executor, Messages(self._say))
        self._scanner = Scanner(self._jobs, self._ledger, context)

    def _queue_unscanned(self) -> None:
        """Queue the segments that an earlier watch recorded but did not scan."""
        left = []
        for found in self._segments.recordings():
            record = self._ledger.get(found.video_id) or found
            if not is_scanned(record):
                record.file = found.file  # The store may have moved.
                left.append(record)
        if left:
            self._say(f"Taking up {wording.count(len(left), 'segment')} from an earlier watch.")
        for record in sorted(left, key=lambda record: record.path):
            self._waiting.put(record)

    def _record(self) -> None:
        request = self._request
        try:
            with (
                tempfile.TemporaryDirectory(prefix="vad-watch-") as spool,
                ThreadPoolExecutor(1) as uploader,
            ):

                def on_segment(file: Path, start: float) -> None:
                    uploader.submit(self._store_segment, file, start)

                Recorder(
                    request.address,
                    request.segment_s,
                    Path(spool),
                    on_segment,
                    self._say,
                    request.stop,
                ).run()
        except Exception as error:
            self._failure = error
        finally:
            if waiting := self._waiting.qsize():
                self._say(f"Stopped recording; {wording.count(waiting, 'segment')} still to scan.")
            self._waiting.put(None)

    def _store_segment(self, file: Path, start: float) -> None:
        """Store a segment and queue it. It waits on this machine while the store is down."""
        try:
            while file.exists():
                try:
                    self._waiting.put(self._segments.save(file, start))
                except StorageError as error:
                    self._say(f"Cannot store a segment: {error}")
                    if self._request.stop.wait(RETRY_S):
                        raise
            estimate.check_room(self._store)
        except Exception as error:
            self._failure = error
            self._request.stop.set()

    def _scan_all(self) -> Iterator[Alert]:
        """Scan the queued segments until the recorder has stopped, and yield their alerts."""
        is_busy = False
        while True:
            try:
                record = self._waiting.get(timeout=0.0 if is_busy else 0.5)
            except queue.Empty:
                # A failure here only leaves one segment out of the history.
                with suppress(StorageError, FileNotFoundError):
                    is_busy = self._scanner.replay_while_idle()
                # In an outage no segment comes to end the event.
                alerts = list(
                    self._alerts.at(time.time() - 2 * self._request.segment_s - 2 * TIMEOUT_S)
                )
            else:
                if record is None:
                    return
                alerts = list(self._alerts.after(record)) if self._scan(record) else []
            if not self._is_published and (alerts or time.monotonic() >= self._publish_after):
                self._publish_or_say()
            yield from map(self._in_zone, alerts)

    def _scan(self, record: VideoRecord) -> bool:
        """Scan a segment, with retries, and return whether it has scores."""
        self._is_published, cause = False, None
        for _ in range(TRIES):
            try:
                self._scanner.scan(record)
                cause = record.postponed
            except (VadError, FileNotFoundError) as error:
                cause = str(error)
            if not cause or self._request.stop.wait(RETRY_S):
                break
        if cause:
            self._unscanned += 1
        if problem := cause or record.error:
            self._say(f"{record.path}: {'not scanned' if cause else record.status}: {problem}")
        if cause or record.status == "unreadable":
            return False
        self._report_delay(time.time() - record.place.time_at(record.duration_s or 0.0))
        return True

    def _report_delay(self, late_s: float) -> None:
        """Say when scanning falls more than a segment behind, and when it catches up."""
        warned_at, waiting = self._warned_behind_at, self._waiting.qsize()
        if late_s > self._request.segment_s and waiting and not self._request.stop.is_set():
            if warned_at is None or time.monotonic() - warned_at > REMINDER_S:
                self._warned_behind_at = time.monotonic()
                self._say(
                    f"Behind by {wording.duration(late_s)}; {wording.count(waiting, 'segment')} "
                    "to do. Nothing is dropped, but events come late."
                )
        elif warned_at is not None and not waiting:
            self._warned_behind_at = None
            self._say("Caught up.")

    def _publish_or_say(self) -> None:
        try:
            self._publish()
        except StorageError as error:
            self._publish_after = time.monotonic() + REMINDER_S
            self._say(f"Cannot update the store's tables: {error}")

    def _publish(self) -> None:
        started = time.monotonic()
        self._ledger.save()
        self._ledger.refresh()
        publish(self._store, self._ledger)
        self._publish_after = started + (time.monotonic() - started) / PUBLISHING_SHARE
        self._is_published = True

    def _in_zone(self, alert: Alert) -> Alert:
        """Return an alert with its times in the store's time zone, and its box as a mapping."""
        times = {
            k: v.astimezone(self._store.zone) for k, v in alert.items() if isinstance(v, datetime)
        }
        box = dict(zip(("x0", "y0", "x1", "y1"), alert["box"], strict=True))
        return alert | times | {"box": box}
