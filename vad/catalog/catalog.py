"""Every video that a run knows of, each with its camera and time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from vad.archive.cameras_file import CamerasFile
from vad.archive.listing import natural_order
from vad.archive.placement import Place, VideoMetadata
from vad.archive.placer import Placer
from vad.motion.same_view import is_same_view
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store


def by_camera(records: Iterable[VideoRecord]) -> dict[str, list[VideoRecord]]:
    """Group videos by camera, each group in the order of recording."""
    cameras = defaultdict(list)
    for record in sorted(records, key=recording_order):
        cameras[record.place.camera].append(record)
    return dict(sorted(cameras.items()))


def recording_order(record: VideoRecord) -> tuple[Any, ...]:
    """Return a sort key that puts dated videos first, by time, and then the rest by name."""
    start = record.place.start
    return (
        start is None,
        start or 0.0,
        record.generation,
        natural_order(record.path),
        record.video_id,
    )


def stored_cameras_file(store: Store, newer: CamerasFile | None = None) -> CamerasFile:
    """Return `newer` or else the store's cameras file, with the review page's zones added.

    The drawn zones are stored apart, so they outlast either file.
    """

    def read(path: str) -> CamerasFile:
        with suppress(FileNotFoundError):
            return CamerasFile.parse(store.read(path), store.uri(path))
        return CamerasFile()

    return replace(newer or read(paths.CAMERAS), drawn=read(paths.DRAWN_ZONES).cameras)


class Catalog:
    """The videos in the ledger and those just listed, each with its camera and time.

    A listed file joins the ledger only once it is opened, because most files may lie outside the
    selection.
    """

    def __init__(
        self, ledger: Ledger, listed: Iterable[VideoRecord], cameras: CamerasFile, store: Store
    ) -> None:
        self._ledger = ledger
        self._records = {record.video_id: record for record in (*ledger, *listed)}
        self._placer = Placer(cameras, store.zone, is_same_view)
        places = self._placer.place([metadata_of(record) for record in self])
        _check_new_cameras(cameras, ledger, zip(self, places, strict=True))
        self._move_to(places)

    def __iter__(self) -> Iterator[VideoRecord]:
        return iter(self._records.values())

    @property
    def warnings(self) -> list[str]:
        """The warnings about entries of the cameras file that have no effect."""
        return self._placer.warnings

    def place(self) -> None:
        """Place the videos again, after a header, a true duration or a pause has been read."""
        self._move_to(self._placer.place([metadata_of(record) for record in self]))

    def _move_to(self, places: list[Place]) -> None:
        """Give each video its new place, and mark the scores that this outdates.

        A video that joins or leaves a camera's history changes the scores of all later ones.
        """
        moves = [(r, place) for r, place in zip(self, places, strict=True) if r.place != place]
        changed_from: dict[str, tuple[Any, ...]] = {}  # By camera, in the order of recording.
        for record, place in moves:
            if record.reading and _as_history(record.place) != _as_history(place):
                for each in (record, replace(record, place=place)):
                    camera, order = each.place.camera, recording_order(each)
                    changed_from[camera] = min(order, changed_from.get(camera, order))
        for record in self._ledger if changed_from else ():
            first = changed_from.get(record.place.camera)
            if first and record.scorings and recording_order(record) > first:
                record.mark_outdated()
                self._ledger.put(record)
        for record, place in moves:
            record.place = place
            if self._ledger.get(record.video_id):
                self._ledger.put(record)


def _as_history(place: Place) -> tuple[object, ...]:
    """Return the parts of a place that affect the scores of later videos."""
    return place.camera, place.start, place.zones_key


def _check_new_cameras(
    cameras: CamerasFile, ledger: Ledger, placed: Iterable[tuple[VideoRecord, Place]]
) -> None:
    found, known, former = set(), set(), {}
    for record, place in placed:
        found.add(place.found_as)
        if ledger.get(record.video_id):
            known.add(place.found_as)
            former[record.former_camera] = place.found_as
    if known and found - known:
        cameras.check_new_cameras(found - known, known, former)


def metadata_of(record: VideoRecord) -> VideoMetadata:
    header, reading = record.header, record.reading
    return VideoMetadata(
        path=record.path,
        source=record.origin.name,
        former_camera=record.former_camera,
        modified=record.file.modified,
        stream_clock=header.stream_clock if header else None,
        created=header.created if header else None,
        duration_s=record.duration_s,
        jumps=reading.clock_jumps if reading else (),
        first_view=record.opening_view,
        last_view=reading.in_order[-1].last_view if reading else None,
        live=record.live,
        generation=record.generation,
        is_replaced=record.is_replaced,
        kept_start=record.kept_start,
    )
