"""What a run starts from: its source's videos among the store's, each with its camera and time."""

import math
from collections.abc import Iterable

from vad.catalog.catalog import Catalog
from vad.catalog.inventory import Inventory
from vad.catalog.selection import SelectedVideos, choose
from vad.catalog.streams import lacking_a_view
from vad.results.problems import Problem, postponement
from vad.scan.request import Request
from vad.stages.tasks import FileTask
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store

REUSED_NAME = "other footage has taken this name; the earlier video keeps its results"


class RunVideos:
    def __init__(self, store: Store, ledger: Ledger, request: Request) -> None:
        self.request, self.ledger = request, ledger
        inventory = Inventory(ledger, request.listing, request.fps) if request.listing else None
        self.listed = inventory.records if inventory else []
        self.catalog = Catalog(ledger, self.listed, request.cameras, store)
        self._name_cameras()
        if inventory and inventory.verify(
            lambda record: self.is_selected(record, record.duration_s)
        ):
            self.listed = inventory.records
            self.catalog = Catalog(ledger, self.listed, request.cameras, store)
        self._listed_ids = {record.video_id for record in self.listed}
        self._grown = inventory.rereads if inventory else {}
        self.problems: list[Problem] = []
        if inventory:
            for record, cause in inventory.failures:
                if self.is_selected(record, None):
                    self.problems.append(postponement(record, cause))
            for record in inventory.reused_names:
                self.problems.append(Problem(record.path, "warning", REUSED_NAME))

    def is_listed(self, record: VideoRecord) -> bool:
        """Whether the video's file is in the run's source."""
        return record.video_id in self._listed_ids

    def place(self) -> None:
        """Settle cameras and times again, with what has been learnt since."""
        self.catalog.place()
        self._name_cameras()

    def _name_cameras(self) -> None:
        self._cameras = self.request.selection.camera_names([r.place for r in self.catalog])

    def choose(self, records: Iterable[VideoRecord]) -> SelectedVideos:
        return choose(records, self.request.selection, self._cameras)

    def is_selected(self, record: VideoRecord, duration_s: float | None) -> bool:
        """Whether the selection may hold the video, given its length. None means unknown."""
        is_in_range = self.request.selection.may_hold(record.place, duration_s or math.inf)
        return record.place.camera in self._cameras and is_in_range is not False

    def to_read_again(self) -> dict[str, FileTask]:
        """The known files that have grown, have a new frame rate or are to be retried, by id."""
        request, again = self.request, {}
        for record in self.listed:
            has_failed = record.status in ("partial", "unreadable")
            lacks_rate = record.header and record.header.assumed_fps
            has_new_rate = lacks_rate and request.fps not in (None, record.fps)
            is_asked = (
                has_new_rate or (has_failed and request.retry_unreadable)
            ) and not record.pruned
            if (is_asked or record.video_id in self._grown) and self.is_selected(record, None):
                file = self._grown.get(record.video_id, record.file)
                again[record.video_id] = FileTask(record.video_id, file, request.fps or record.fps)
        return again

    def unopened(self) -> list[VideoRecord]:
        """The listed videos that may be selected, and whose header has not been read."""
        choice = self.choose(self.listed)
        possible = choice.chosen + choice.undated
        return [r for r in possible if not r.header and not r.refusal and not r.pruned]

    def lacking_a_view(self) -> list[VideoRecord]:
        """The selected videos whose first picture decides whether they, or others, are scanned."""
        lacking = lacking_a_view(self.catalog)
        return [record for record in self.choose(self.listed).chosen if record.video_id in lacking]
