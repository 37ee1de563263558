"""Matches a source's files to the videos that the store knows."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from posixpath import dirname

from vad.archive.listing import Listing
from vad.catalog.changes import Change, change_of, content_digest
from vad.catalog.origins import find_moved, settle_origin
from vad.catalog.supersede import schedule_reread
from vad.errors import VadError
from vad.fs import storage_for
from vad.fs.base import FileInfo
from vad.options import digest
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.threads import map_in_threads


@dataclass
class _Listed:
    file: FileInfo
    path: str
    namesakes: list[VideoRecord]  # The videos that have had its address or path, the latest first.
    record: VideoRecord | None = None
    change: Change | None = None  # None while it is in doubt.
    failure: str | None = None  # Why it could not be compared.
    content: str = ""


class Inventory:
    """A record for each listed video. It never drops a result: other footage is another video."""

    def __init__(self, ledger: Ledger, listing: Listing, fps: float | None) -> None:
        self._ledger, self._fps = ledger, fps
        self.rereads: dict[str, FileInfo] = {}  # By video id: the files that have grown.
        self.reused_names: list[VideoRecord] = []
        moved = find_moved(ledger, listing)
        self._origin = settle_origin(ledger, listing, moved)
        self._listed = self._with_namesakes(listing, moved)
        self._take_in(self._listed, _compare_quickly)

    @property
    def records(self) -> list[VideoRecord]:
        return [each.record for each in self._listed if each.record]

    @property
    def failures(self) -> list[tuple[VideoRecord, str]]:
        """Each video whose file has changed and could not be looked at, with the cause."""
        return [(each.namesakes[0], each.failure) for each in self._listed if each.failure]

    def verify(self, is_selected: Callable[[VideoRecord], bool]) -> bool:
        """Read the selected files that seem only touched, and say whether there were any."""
        doubtful = [e for e in self._listed if not e.change and e.record and is_selected(e.record)]
        self._take_in(doubtful, _compare_fully)
        return bool(doubtful)

    def _with_namesakes(self, listing: Listing, moved: dict[str, VideoRecord]) -> list[_Listed]:
        addresses = {video.file.uri for video in listing.videos}
        gone_elsewhere = {record.video_id for record in moved.values()}
        by_address, by_path = defaultdict(list), defaultdict(list)
        for record in self._ledger:
            if record.video_id in gone_elsewhere:
                continue
            if record.file.uri in addresses:
                by_address[record.file.uri].append(record)
            elif not record.live and record.origin.name == self._origin.name:
                by_path[record.path].append(record)
        listed = []
        for video in listing.videos:
            file, path = video.file, self._origin.prefix + video.path
            namesakes = by_address.get(file.uri, []) + by_path.get(path, [])
            namesakes.sort(key=lambda record: (record.is_replaced, -record.generation))
            listed.append(each := _Listed(file, path, namesakes))
            same = (record for record in namesakes if record.file == file)
            if known := moved.get(file.uri) or next(same, None):
                each.record, each.change = known, "touched"
            elif not namesakes:
                each.change = "replaced"
        return listed

    def _take_in(self, listed: list[_Listed], compare: Callable[[_Listed], None]) -> None:
        def attempt(each: _Listed) -> None:
            try:
                each.failure = None
                compare(each)
            except VadError as error:
                each.failure = str(error).removeprefix(f"{each.file.uri}: ")

        list(map_in_threads(attempt, [each for each in listed if not each.change]))
        generations: dict[str, int] = defaultdict(int)  # By folder, of the file before.
        for each in listed:
            if each.change == "replaced":
                each.record = self._new_record(each, generations[dirname(each.path)])
            if each.change and each.record:
                self._give_name(each, each.record)
                generations[dirname(each.path)] = each.record.generation

    def _new_record(self, each: _Listed, generation: int) -> VideoRecord:
        footage = [record for record in each.namesakes if record.holds_footage]
        generation = max([generation, *(record.generation + 1 for record in footage)])
        if record := next((r for r in each.namesakes if not r.holds_footage), None):
            record.generation = generation
            schedule_reread(self._ledger, record, each.file, self._fps)
        else:
            video_id = digest(self._origin.name, each.path)
            while self._ledger.get(video_id):  # A namesake must keep its own results.
                video_id = digest(video_id, each.file.uri)
            record = VideoRecord(
                video_id, each.file, self._origin, each.path, fps=self._fps, generation=generation
            )
        if any(not other.is_replaced for other in footage):
            self.reused_names.append(record)
        return record

    def _give_name(self, each: _Listed, record: VideoRecord) -> None:
        for other in each.namesakes:
            if other is not record and not other.is_replaced:
                self._retire(other)
        before = record.file, record.is_replaced
        if record.file.uri != each.file.uri:
            record.origin, record.path = self._origin, each.path
        if each.change == "extended":
            record.file = replace(record.file, uri=each.file.uri)
            self.rereads[record.video_id] = each.file
        else:  # A copy is dated when it was made, which tells nothing about the recording.
            record.file = replace(each.file, modified=record.file.modified)
        record.is_replaced = False
        if (record.file, record.is_replaced) != before:
            self._ledger.put(record)

    def _retire(self, record: VideoRecord) -> None:
        record.is_replaced, record.postponed = True, None
        if record.place.time_source == "manual":
            record.kept_start = record.place.start
        if not record.holds_footage:
            record.is_wanted = False
            schedule_reread(self._ledger, record, record.file, None)
        self._ledger.put(record)


def _compare_quickly(each: _Listed) -> None:
    """One whose ends are a known video's stays in doubt, since only a full read can settle it."""
    each.content = content_digest(each.file)
    each.record = next((r for r in each.namesakes if r.content == each.content), None)
    if not each.record:
        _compare_fully(each)


def _compare_fully(each: _Listed) -> None:
    for record in _likeliest_first(each.namesakes, each.content):
        if (change := change_of(record, each.file, each.content)) != "replaced":
            each.record, each.change = record, change
            return
    each.change = "replaced"


def _likeliest_first(namesakes: list[VideoRecord], content: str) -> list[VideoRecord]:
    """Those with the same ends, then the latest two, of a loop recorder's many."""
    same_ends = [record for record in namesakes if record.content == content]
    latest = [r for r in namesakes if r.holds_footage and r.content != content][:2]
    return same_ends + latest


def forget_vanished(ledger: Ledger, listing: Listing) -> list[VideoRecord]:
    """Those that left the source before they were read to the end, and so never will be."""
    listed, vanished = {video.file.uri for video in listing.videos}, []
    for record in ledger:
        uri = record.file.uri
        is_open = not record.status and not record.pruned and (record.is_wanted or record.postponed)
        if (
            is_open
            and uri not in listed
            and uri.startswith(f"{listing.folder}/")
            and not record.live
        ):
            storage = storage_for(uri)
            if not (storage.children if record.file.is_folder else storage.stat)(uri):
                record.is_wanted, record.postponed = False, None
                schedule_reread(ledger, record, record.file, None)
                vanished.append(record)
    return vanished


def save_listing(store: Store, listing: Listing) -> None:
    """Keep what was passed over, for `status`. A whole listing replaces those of its subfolders."""
    own = paths.source(listing.folder)
    for name in store.children(paths.SOURCES):
        path = f"{paths.SOURCES}/{name}"
        if path != own and store.read_json(path)["folder"].startswith(f"{listing.folder}/"):
            store.delete(path)
    unlisted = [asdict(entry) for entry in listing.unlisted]
    notes = {"folder": listing.folder, "not_video": listing.not_video, "unlisted": unlisted}
    store.write_json(own, notes)
