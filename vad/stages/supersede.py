"""Sets a video's outputs aside when its file is read again, and deletes them once replaced."""

from posixpath import dirname

from vad.storage.base import FileInfo
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store


def start_over(ledger: Ledger, record: VideoRecord, file: FileInfo, fps: float | None) -> None:
    """Have the file read again. Any results and verdicts stand meanwhile."""
    if record.holds_footage:
        record.former_reading = record.reading
        record.superseded = sorted({*record.superseded, *record.chunk_outputs()})
        if record.content and record.content not in record.former_contents:
            record.former_contents.append(record.content)
        record.mark_outdated()
    else:
        record.stale = [*record.stale, *record.outputs()]
        record.header = record.content = record.view = None
        record.scorings = {}
    record.file, record.fps, record.extractions = file, fps or record.fps, {}
    record.refusal = record.pruned = record.checksum = None
    ledger.put(record)


def sweep(store: Store, ledger: Ledger) -> None:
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
    """Call stale what a finished pass did not overwrite, and say if anything was replaced."""
    row_counts: dict[str, int] = {}
    for sampler, extraction in record.extractions.items():
        if not extraction.is_complete or not extraction.frame_count:
            continue
        record.former_reading = None
        for index, chunk in extraction.chunks.items():
            counts = {
                ("frames", sampler): chunk.kept_frames,
                ("motion", sampler): chunk.moving_steps,
                ("views", sampler): int(chunk.first_view is not None),
            }
            for encoder, encoded in extraction.encoded.items():
                if len(encoded) == len(extraction.chunks):
                    counts["features", encoder] = encoded[index]
            for (table, key), count in counts.items():
                row_counts[paths.chunk(table, key, record.video_id, index)] = count
    finished = set(map(dirname, row_counts))
    replaced = {path for path in record.superseded if dirname(path) in finished}
    record.stale += sorted(path for path in replaced if not row_counts.get(path))
    record.superseded = [path for path in record.superseded if path not in replaced]
    return bool(replaced)
