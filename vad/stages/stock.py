"""What a run starts from: its source's videos among the store's, each with its camera and time."""

import math
from collections.abc import Iterable

from vad.stages.catalogue import Catalogue
from vad.stages.choose import Choice, choose
from vad.stages.extract import FileWork
from vad.stages.inventory import Inventory
from vad.stages.request import Request
from vad.stages.streams import lacking_a_view
from vad.stages.summary import Problem, postponement
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store

REUSED_NAME = "other footage has taken this name; the earlier video keeps its results"


class Stock:
    def __init__(self, store: Store, ledger: Ledger, request: Request) -> None:
        self._request = request
        inventory = Inventory(ledger, request.listing, request.fps) if request.listing else None
        self.listed = inventory.records if inventory else []
        self.catalogue = Catalogue(ledger, self.listed, request.cameras, store)
        self._name_cameras()
        if inventory and inventory.verify(
            lambda record: self.is_selected(record, record.duration_s)
        ):
            self.listed = inventory.records
            self.catalogue = Catalogue(ledger, self.listed, request.cameras, store)
        self._grown = inventory.rereads if inventory else {}
        self.problems: list[Problem] = []
        if inventory:
            for record, cause in inventory.failures:
                if self.is_selected(record, None):
                    self.problems.append(postponement(record, cause))
            for record in inventory.reused_names:
                self.problems.append(Problem(record.path, "warning", REUSED_NAME))

    def place(self) -> None:
        """Settle cameras and times again, with what has been learnt since."""
        self.catalogue.place()
        self._name_cameras()

    def _name_cameras(self) -> None:
        self._cameras = self._request.selection.camera_names([r.place for r in self.catalogue])

    def choose(self, records: Iterable[VideoRecord]) -> Choice:
        return choose(records, self._request.selection, self._cameras)

    def is_selected(self, record: VideoRecord, duration_s: float | None) -> bool:
        """Whether the video may be asked for, if it lasts so long. None is any length."""
        is_in_range = self._request.selection.may_hold(record.place, duration_s or math.inf)
        return record.place.camera in self._cameras and is_in_range is not False

    def to_read_again(self) -> dict[str, FileWork]:
        """By video id, the known files that have grown, have a new rate or are to be retried."""
        request, again = self._request, {}
        for record in self.listed:
            has_failed = record.status in ("partial", "unreadable")
            lacks_rate = record.header and record.header.assumed_fps
            has_new_rate = lacks_rate and request.fps not in (None, record.fps)
            is_asked = (
                has_new_rate or (has_failed and request.retry_unreadable)
            ) and not record.pruned
            if (is_asked or record.video_id in self._grown) and self.is_selected(record, None):
                file = self._grown.get(record.video_id, record.file)
                again[record.video_id] = FileWork(record.video_id, file, request.fps or record.fps)
        return again

    def to_glance_at(self) -> list[VideoRecord]:
        """The selected videos whose first picture decides whether they, or others, are scanned."""
        lacking = lacking_a_view(self.catalogue)
        return [record for record in self.choose(self.listed).chosen if record.video_id in lacking]
