"""Matches a source's files to the videos that the store knows."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from posixpath import dirname

from vad.archive.listing import Listing
from vad.catalog.changes import Change, change_of, content_digest
from vad.catalog.origins import find_moved, resolve_origin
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
class _ListedFile:
    """A listed file, and the known video that it turns out to hold."""

    file: FileInfo
    path: str
    namesakes: list[VideoRecord]  # The videos that have had its address or path, the latest first.
    record: VideoRecord | None = None
    change: Change | None = None  # None until the file has been compared in full.
    failure: str | None = None  # Why it could not be compared.
    content: str = ""  # The digest of its size and two ends.


class Inventory:
    """Finds or creates a record for each listed video.

    It never drops a result. If other footage takes a file's name, that is a new video.
    """

    def __init__(self, ledger: Ledger, listing: Listing, fps: float | None) -> None:
        self._ledger, self._fps = ledger, fps
        self.rereads: dict[str, FileInfo] = {}  # By video id: the files that have grown.
        self.reused_names: list[VideoRecord] = []
        moved = find_moved(ledger, listing)
        self._origin = resolve_origin(ledger, listing, moved)
        self._listed = self._with_namesakes(listing, moved)
        self._match(self._listed, _compare_quickly)

    @property
    def records(self) -> list[VideoRecord]:
        return [each.record for each in self._listed if each.record]

    @property
    def failures(self) -> list[tuple[VideoRecord, str]]:
        """Each video whose file has changed and could not be compared, with the cause."""
        return [(each.namesakes[0], each.failure) for each in self._listed if each.failure]

    def verify(self, is_selected: Callable[[VideoRecord], bool]) -> bool:
        """Read in full the selected files that seem only touched. Return whether there were any."""
        unverified = [
            e for e in self._listed if not e.change and e.record and is_selected(e.record)
        ]
        self._match(unverified, _compare_fully)
        return bool(unverified)

    def _with_namesakes(self, listing: Listing, moved: dict[str, VideoRecord]) -> list[_ListedFile]:
        """Pair each listed file with the known videos that have had its address or path."""
        addresses = {video.file.uri for video in listing.videos}
        moved_ids = {record.video_id for record in moved.values()}
        by_address, by_path = defaultdict(list), defaultdict(list)
        for record in self._ledger:
            if record.video_id in moved_ids:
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
            listed.append(each := _ListedFile(file, path, namesakes))
            same = (record for record in namesakes if record.file == file)
            if known := moved.get(file.uri) or next(same, None):
                each.record, each.change = known, "touched"
            elif not namesakes:
                each.change = "replaced"
        return listed

    def _match(self, listed: list[_ListedFile], compare: Callable[[_ListedFile], None]) -> None:
        """Compare the files with their namesakes, and give each file its record."""

        def attempt(each: _ListedFile) -> None:
            try:
                each.failure = None
                compare(each)
            except VadError as error:
                each.failure = str(error).removeprefix(f"{each.file.uri}: ")

        list(map_in_threads(attempt, [each for each in listed if not each.change]))
        generations: dict[str, int] = defaultdict(int)  # The last file's, by folder.
        for each in listed:
            if each.change == "replaced":
                each.record = self._new_record(each, generations[dirname(each.path)])
            if each.change and each.record:
                self._assign_file(each, each.record)
                generations[dirname(each.path)] = each.record.generation

    def _new_record(self, each: _ListedFile, generation: int) -> VideoRecord:
        """Return a record for footage that the store has not seen."""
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

    def _assign_file(self, each: _ListedFile, record: VideoRecord) -> None:
        """Point the record at the file, and retire the other videos that had its name."""
        for other in each.namesakes:
            if other is not record and not other.is_replaced:
                self._retire(other)
        before = record.file, record.is_replaced
        if record.file.uri != each.file.uri:
            record.origin, record.path = self._origin, each.path
        if each.change == "extended":
            record.file = replace(record.file, uri=each.file.uri)
            self.rereads[record.video_id] = each.file
        else:  # A copy is dated when it was made, so the earlier date is kept.
            record.file = replace(each.file, modified=record.file.modified)
        record.is_replaced = False
        if (record.file, record.is_replaced) != before:
            self._ledger.put(record)

    def _retire(self, record: VideoRecord) -> None:
        """Mark a video whose file now holds other footage. It keeps its results."""
        record.is_replaced, record.postponed = True, None
        if record.place.time_source == "manual":
            record.kept_start = record.place.start
        if not record.holds_footage:
            record.is_wanted = False
            schedule_reread(self._ledger, record, record.file, None)
        self._ledger.put(record)


def _compare_quickly(each: _ListedFile) -> None:
    """Compare a file with its namesakes by its size and two ends.

    If those match a known video's, `change` stays None, because only a full read can tell.
    """
    each.content = content_digest(each.file)
    each.record = next((r for r in each.namesakes if r.content == each.content), None)
    if not each.record:
        _compare_fully(each)


def _compare_fully(each: _ListedFile) -> None:
    for record in _likeliest_first(each.namesakes, each.content):
        if (change := change_of(record, each.file, each.content)) != "replaced":
            each.record, each.change = record, change
            return
    each.change = "replaced"


def _likeliest_first(namesakes: list[VideoRecord], content: str) -> list[VideoRecord]:
    """Return the namesakes worth comparing: those with the same ends, then the latest two.

    A recorder that reuses its file names leaves too many to compare them all.
    """
    same_ends = [record for record in namesakes if record.content == content]
    latest = [r for r in namesakes if r.holds_footage and r.content != content][:2]
    return same_ends + latest


def forget_vanished(ledger: Ledger, listing: Listing) -> list[VideoRecord]:
    """Give up on the unfinished videos whose files have left the source, and return them."""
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
    """Store which files were skipped, for `vad status`. This replaces subfolders' lists."""
    own = paths.source(listing.folder)
    for name in store.children(paths.SOURCES):
        path = f"{paths.SOURCES}/{name}"
        if path != own and store.read_json(path)["folder"].startswith(f"{listing.folder}/"):
            store.delete(path)
    unlisted = [asdict(entry) for entry in listing.unlisted]
    notes = {"folder": listing.folder, "not_video": listing.not_video, "unlisted": unlisted}
    store.write_json(own, notes)
