"""Records in one thread, stores in another and scans in the caller's, so that none waits."""

import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from vad import wording
from vad.errors import InputError, StorageError, VadError
from vad.live.address import Address
from vad.live.alerts import Alert, Alerts
from vad.live.feed import TIMEOUT_S
from vad.live.recorder import Recorder
from vad.live.scanner import Scanner, is_scanned
from vad.live.shelf import Shelf
from vad.progress import Messages
from vad.registry.recipes import save_recipe
from vad.registry.samplers import save_sampler
from vad.registry.upgrades import pin_recipes
from vad.results.publish import publish
from vad.scan import estimate
from vad.scan.executor import InProcessExecutor
from vad.scan.steps import Driver
from vad.stages.graph import Graph
from vad.stages.job import Job
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.tables import register_table

TRIES, RETRY_S = 3, 5.0
REMINDER_S = 60.0
PUBLISHING_SHARE = 0.05  # Of the time, at most, while there is no event.


@dataclass(frozen=True)
class WatchRequest:
    address: Address
    camera: str
    segment_s: float
    say: Callable[[str], None]
    cameras_text: bytes | None = None
    duration_s: float | None = None
    stop: threading.Event = field(default_factory=threading.Event)


def watch(jobs: Sequence[Job], asked: WatchRequest) -> Iterator[Alert]:
    """Once stopped, it still scans all that it has recorded."""
    for job in jobs:
        if not job.recipe.detector.is_causal:
            raise InputError(
                f"{job.recipe.name}: judges each moment by the whole video, so it cannot watch a "
                "stream; use the default recipe, or a model such as probe"
            )
        Graph(job.recipe).decode.check_can_read()
        job.recipe.detector.check()
    jobs[0].store.create()
    pin_recipes(jobs[0].store, anew=False)
    if asked.cameras_text is not None:
        jobs[0].store.update(paths.CAMERAS, asked.cameras_text)
    for job in jobs:
        save_sampler(job)
        save_recipe(job)
        for table in Graph(job.recipe).tables.values():
            register_table(job.store, table)
    return _Watch(jobs, asked).run()


class _Watch:
    def __init__(self, jobs: Sequence[Job], asked: WatchRequest) -> None:
        self._asked, self._store, self._say = asked, jobs[0].store, asked.say
        self._ledger, self._shelf = Ledger(self._store), Shelf(self._store, asked.camera)
        self._jobs, self._executor = jobs, InProcessExecutor(cpus=1)
        self._alerts = Alerts(jobs[-1].recipe.name, jobs[-1].recipe.rules)
        self._waiting: queue.Queue[VideoRecord | None] = queue.Queue()
        self._failure: Exception | None = None
        self._publish_after, self._is_published = 0.0, True
        self._told_behind_at: float | None = None
        self._unscanned = 0

    def run(self) -> Iterator[Alert]:
        asked = self._asked
        self._take_up_leftovers()
        self._say(f"Watching {asked.address.shown} as the camera {asked.camera}.")
        timer = threading.Timer(asked.duration_s or 0, asked.stop.set)
        recording = threading.Thread(target=self._record, daemon=True)
        is_live = asked.address.kind != "file"  # Then nothing may wait for the model.
        if not is_live:
            self._load()
        try:
            recording.start()
            if asked.duration_s:
                timer.start()
            if is_live:
                self._load()
            yield from self._scan_all()
            ended = list(self._alerts.close())
        finally:
            timer.cancel()
            self._executor.close()
            asked.stop.set()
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
        driver = Driver(self._executor, Messages(self._say))
        self._scanner = Scanner(self._jobs, self._ledger, driver)

    def _take_up_leftovers(self) -> None:
        left = []
        for found in self._shelf.recordings():
            record = self._ledger.get(found.video_id) or found
            if not is_scanned(record):
                record.file = found.file  # The store may have moved.
                left.append(record)
        if left:
            self._say(f"Taking up {wording.count(len(left), 'segment')} from an earlier watch.")
        for record in sorted(left, key=lambda record: record.path):
            self._waiting.put(record)

    def _record(self) -> None:
        asked = self._asked
        try:
            with (
                tempfile.TemporaryDirectory(prefix="vad-watch-") as spool,
                ThreadPoolExecutor(1) as keeper,
            ):

                def hand_over(file: Path, start: float) -> None:
                    keeper.submit(self._keep, file, start)

                Recorder(
                    asked.address, asked.segment_s, Path(spool), hand_over, self._say, asked.stop
                ).run()
        except Exception as error:
            self._failure = error
        finally:
            if waiting := self._waiting.qsize():
                self._say(f"Stopped recording; {wording.count(waiting, 'segment')} still to scan.")
            self._waiting.put(None)

    def _keep(self, file: Path, start: float) -> None:
        """While the store is out of reach, segments wait on this machine."""
        try:
            while file.exists():
                try:
                    self._waiting.put(self._shelf.keep(file, start))
                except StorageError as error:
                    self._say(f"Cannot store a segment: {error}")
                    if self._asked.stop.wait(RETRY_S):
                        raise
            estimate.check_room(self._store)
        except Exception as error:
            self._failure = error
            self._asked.stop.set()

    def _scan_all(self) -> Iterator[Alert]:
        is_busy = False
        while True:
            try:
                record = self._waiting.get(timeout=0.0 if is_busy else 0.5)
            except queue.Empty:
                with suppress(StorageError, FileNotFoundError):  # It costs a segment of history.
                    is_busy = self._scanner.use_spare_moment()
                # In an outage no segment comes to end the event.
                alerts = list(
                    self._alerts.at(time.time() - 2 * self._asked.segment_s - 2 * TIMEOUT_S)
                )
            else:
                if record is None:
                    return
                alerts = list(self._alerts.after(record)) if self._scan(record) else []
            if not self._is_published and (alerts or time.monotonic() >= self._publish_after):
                self._publish_or_say()
            yield from map(self._in_zone, alerts)

    def _scan(self, record: VideoRecord) -> bool:
        self._is_published, cause = False, None
        for _ in range(TRIES):
            try:
                self._scanner.scan(record)
                cause = record.postponed
            except (VadError, FileNotFoundError) as error:
                cause = str(error)
            if not cause or self._asked.stop.wait(RETRY_S):
                break
        self._unscanned += bool(cause)
        if problem := cause or record.error:
            self._say(f"{record.path}: {'not scanned' if cause else record.status}: {problem}")
        if cause or record.status == "unreadable":
            return False
        self._note_delay(time.time() - record.place.time_at(record.duration_s or 0.0))
        return True

    def _note_delay(self, late_s: float) -> None:
        """A segment should be done before the next one ends."""
        told_at, waiting = self._told_behind_at, self._waiting.qsize()
        if late_s > self._asked.segment_s and waiting and not self._asked.stop.is_set():
            if told_at is None or time.monotonic() - told_at > REMINDER_S:
                self._told_behind_at = time.monotonic()
                self._say(
                    f"Behind by {wording.duration(late_s)}; {wording.count(waiting, 'segment')} "
                    "to do. Nothing is dropped, but events come late."
                )
        elif told_at is not None and not waiting:
            self._told_behind_at = None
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
        times = {
            k: v.astimezone(self._store.zone) for k, v in alert.items() if isinstance(v, datetime)
        }
        box = dict(zip(("x0", "y0", "x1", "y1"), alert["box"], strict=True))
        return alert | times | {"box": box}
