"""Every video that a run knows of, each with its camera and time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from vad.archive.cameras_file import CamerasFile
from vad.archive.listing import natural_order
from vad.archive.placement import Clues, Placer
from vad.samplers.view import is_same_view
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store


def by_camera(records: Iterable[VideoRecord]) -> dict[str, list[VideoRecord]]:
    """Each camera's videos in the order of recording: by time, and undated ones by name."""
    cameras = defaultdict(list)
    for record in sorted(records, key=recording_order):
        cameras[record.place.camera].append(record)
    return dict(sorted(cameras.items()))


def recording_order(record: VideoRecord) -> tuple[object, ...]:
    start = record.place.start
    return start is None, start or 0.0, natural_order(record.path), record.video_id


def stored_cameras_file(store: Store, newer: CamerasFile | None = None) -> CamerasFile:
    """With the zones that were drawn in the review page, which outlast any cameras file."""

    def read(path: str) -> CamerasFile:
        with suppress(FileNotFoundError):
            return CamerasFile.parse(store.read(path), store.uri(path))
        return CamerasFile()

    return replace(newer or read(paths.CAMERAS), drawn=read(paths.DRAWN_ZONES).cameras)


class Catalogue:
    """A listed file joins the ledger only once it is opened: most may lie outside the selection."""

    def __init__(
        self, ledger: Ledger, listed: Iterable[VideoRecord], cameras: CamerasFile, store: Store
    ) -> None:
        self._ledger = ledger
        self._records = {record.video_id: record for record in (*ledger, *listed)}
        self._placer = Placer(cameras, store.zone, is_same_view)
        self.place()

    def __iter__(self) -> Iterator[VideoRecord]:
        return iter(self._records.values())

    @property
    def complaints(self) -> list[str]:
        return self._placer.complaints

    def place(self) -> None:
        """Do it again whenever more has been learnt: a header, a true duration, a pause."""
        places = self._placer.place([clues_of(record) for record in self])
        for record, place in zip(self, places, strict=True):
            if record.place != place:
                record.place = place
                if self._ledger.get(record.video_id):
                    self._ledger.put(record)


def clues_of(record: VideoRecord) -> Clues:
    header, reading = record.header, record.reading
    return Clues(
        path=record.path,
        source=record.origin.name,
        former_camera=record.former_camera,
        modified=record.file.modified,
        stream_clock=header.stream_clock if header else None,
        created=header.created if header else None,
        duration_s=record.duration_s,
        jumps=reading.clock_jumps if reading else (),
        opens_on=reading.in_order[0].first_view if reading else None,
        closes_on=reading.in_order[-1].last_view if reading else None,
        live=record.live,
    )
