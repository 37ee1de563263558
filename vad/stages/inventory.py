"""Matches a source's files to the videos that the store knows."""

from dataclasses import asdict, replace

from vad.archive.cameras import camera_of
from vad.archive.listing import Listing, SourceVideo
from vad.errors import VadError
from vad.options import digest
from vad.storage.source_file import PEEK_BLOCK_BYTES, SourceFile
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store


def take_inventory(
    store: Store, ledger: Ledger, listing: Listing, fps: float | None, retry_unreadable: bool
) -> list[VideoRecord]:
    """Return a record for each listed video, emptied of all that no longer holds."""
    by_uri = {record.file.uri: record for record in ledger}
    records = []
    for video in listing.videos:
        record = by_uri.get(video.file.uri) or _adopt(ledger, listing, video)
        is_retried = retry_unreadable and record.status in ("partial", "unreadable")
        if record.file != video.file or is_retried:
            record = _start_over(ledger, record, video, fps or record.fps)
        elif fps and fps != record.fps and _assumes_a_rate(record):
            record = _start_over(ledger, record, video, fps)
        elif fps and not record.extractions and not record.refusal:
            record.fps = fps
        records.append(record)
    unlisted = [asdict(entry) for entry in listing.unlisted]
    notes = {"root": listing.root, "not_video": listing.not_video, "unlisted": unlisted}
    store.write_json(paths.source(listing.root), notes)
    ledger.save()
    return records


def _adopt(ledger: Ledger, listing: Listing, video: SourceVideo) -> VideoRecord:
    """Give a file at a new address its record: an old one if it only moved, else a new one."""
    video_id = digest(listing.name, video.path)
    camera = camera_of(video.path, listing.name)
    if namesake := ledger.get(video_id):
        if _has_content_of(video, namesake):
            ledger.put(moved := replace(namesake, file=video.file))
            return moved
        # Another archive of the same name must not overwrite the first one's results.
        video_id = digest(video.file.uri)
    ledger.put(record := VideoRecord(video_id, video.file, video.path, camera))
    return record


def _has_content_of(video: SourceVideo, record: VideoRecord) -> bool:
    if video.file.size != record.file.size:
        return False
    if record.content is None:
        return True  # It was never read, so there is nothing to lose.
    try:
        with SourceFile(video.file, PEEK_BLOCK_BYTES) as file:
            return file.content_digest() == record.content
    except VadError as error:
        raise VadError(f"{video.path}: cannot tell whether it only moved: {error}") from error


def _assumes_a_rate(record: VideoRecord) -> bool:
    return any(extraction.plan.assumed_fps for extraction in record.extractions.values())


def _start_over(
    ledger: Ledger, record: VideoRecord, video: SourceVideo, fps: float | None
) -> VideoRecord:
    fresh = VideoRecord(record.video_id, video.file, record.path, record.camera, fps=fps)
    fresh.stale = [*record.stale, *record.outputs()]
    ledger.put(fresh)
    return fresh


def sweep(store: Store, ledger: Ledger) -> None:
    """Delete what was made from files that have since changed."""
    for record in ledger:
        if record.stale:
            for path in record.stale:
                store.delete(path)
            record.stale = []
            ledger.put(record)
    ledger.save()
