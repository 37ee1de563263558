"""Sets a video's outputs aside when its file is read again, and deletes them once replaced."""

from posixpath import dirname

from vad.fs.base import FileInfo
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.outputs import all_outputs, chunk_files, chunk_outputs, keyed_tables
from vad.store.records import VideoRecord
from vad.store.store import Store


def schedule_reread(ledger: Ledger, record: VideoRecord, file: FileInfo, fps: float | None) -> None:
    """Mark a file to be read again. Its results and verdicts stay until they are replaced."""
    if record.holds_footage:
        record.former_reading = record.reading
        record.superseded = sorted({*record.superseded, *chunk_outputs(record)})
        if record.content and record.content not in record.former_contents:
            record.former_contents.append(record.content)
        record.mark_outdated()
    else:
        record.stale = [*record.stale, *all_outputs(record)]
        record.header = record.content = record.view = None
        record.scorings = {}
    record.file, record.fps, record.extractions = file, fps or record.fps, {}
    record.refusal = record.pruned = record.checksum = None
    ledger.put(record)


def delete_stale_outputs(store: Store, ledger: Ledger) -> None:
    """Delete the outputs that are pruned, or whose replacements are committed."""
    for record in ledger:
        if record.superseded and _release_replaced(record):
            ledger.put(record)
    ledger.save()
    for record in ledger:
        if record.stale:
            for path in record.stale:
                store.delete(path)
            record.stale = []
            ledger.put(record)
    ledger.save()


def _release_replaced(record: VideoRecord) -> bool:
    """Mark as stale the old outputs that a finished pass replaced but did not overwrite.

    Returns whether the pass replaced any.
    """
    finished: set[str] = set()  # Folders: one for each table and key.
    current: set[str] = set()
    for pass_key, extraction in record.extractions.items():
        if not extraction.is_complete or not extraction.frame_count:
            continue
        record.former_reading = None
        for table, key in keyed_tables(pass_key, extraction):
            if key == pass_key or extraction.has_finished(key):
                finished.add(dirname(paths.chunk(table, key, record.video_id, 0)))
                current.update(chunk_files(record.video_id, extraction, table, key).values())
    replaced = {path for path in record.superseded if dirname(path) in finished}
    record.stale += sorted(replaced - current)
    record.superseded = [path for path in record.superseded if path not in replaced]
    return bool(replaced)
