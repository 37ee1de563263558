"""Matches a source's files to the videos that the store knows."""

from dataclasses import asdict, replace

from vad.archive.listing import Listing
from vad.options import digest
from vad.stages.origins import content_of, find_moved, settle_origin
from vad.storage import storage_for
from vad.storage.base import FileInfo
from vad.store import paths
from vad.store.lease import lease
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store


def take_inventory(ledger: Ledger, listing: Listing, fps: float | None) -> list[VideoRecord]:
    """Return a record for each listed video, emptied of all that no longer holds."""
    by_uri = {record.file.uri: record for record in ledger}
    moved = find_moved(ledger, listing)
    origin = settle_origin(ledger, listing, moved)
    records = []
    for video in listing.videos:
        file, path = video.file, origin.prefix + video.path
        if record := moved.get(file.uri):
            # A copy is dated when it was made, which tells nothing about the recording.
            record.file = replace(file, modified=record.file.modified)
            record.origin, record.path = origin, path
            ledger.put(record)
        elif not (record := by_uri.get(file.uri)):
            video_id = digest(origin.name, path)
            if ledger.get(video_id):  # A namesake elsewhere must keep its own results.
                video_id = digest(file.uri)
            record = VideoRecord(video_id, file, origin, path, fps=fps)
        lacks_rate = not record.header or record.header.assumed_fps
        has_new_rate = fps and fps != record.fps and lacks_rate and not record.refusal
        # A backup may renew every file's date, which must not bring pruned footage back.
        if record.pruned and record.file != file and content_of(file) == record.content:
            record.file = replace(file, modified=record.file.modified)
            ledger.put(record)
        if record.file != file or (has_new_rate and not record.pruned):
            start_over(ledger, record, file, fps)
        records.append(record)
    return records


def start_over(ledger: Ledger, record: VideoRecord, file: FileInfo, fps: float | None) -> None:
    record.stale = [*record.stale, *record.outputs()]
    record.file, record.fps = file, fps or record.fps
    record.header = record.content = record.refusal = record.pruned = None
    record.extractions, record.scorings = {}, {}
    ledger.put(record)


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
                start_over(ledger, record, record.file, None)
                vanished.append(record)
    return vanished


def drop_results(store: Store, model: str) -> None:
    """Of a model that is being replaced, and of its ensembles. Scoring makes them anew."""
    names = [n for n in store.recipe_names() if model in store.read_json(paths.recipe(n))["models"]]
    if not names:
        return
    with lease(store):
        ledger = Ledger(store)
        for record in ledger:
            if old := [record.scorings.pop(name) for name in names if name in record.scorings]:
                record.stale += [path for each in old for path in (each.path, *each.drafts)]
                ledger.put(record)
        sweep(store, ledger)
        for name in names:
            store.delete(paths.events(name))
            store.delete(paths.recipe(name))


def sweep(store: Store, ledger: Ledger) -> None:
    """Delete what was made from files that have since changed."""
    ledger.save()
    for record in ledger:
        if record.stale:
            for path in record.stale:
                store.delete(path)
            record.stale = []
            ledger.put(record)
    ledger.save()


def note_listing(store: Store, listing: Listing) -> None:
    """Keep what was passed over, for `status`. A whole listing replaces those of its subfolders."""
    own = paths.source(listing.folder)
    for name in store.children(paths.SOURCES):
        path = f"{paths.SOURCES}/{name}"
        if path != own and store.read_json(path)["folder"].startswith(f"{listing.folder}/"):
            store.delete(path)
    unlisted = [asdict(entry) for entry in listing.unlisted]
    notes = {"folder": listing.folder, "not_video": listing.not_video, "unlisted": unlisted}
    store.write_json(own, notes)
