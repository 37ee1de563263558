"""The files in the store that a video's record stands for."""

import math
from collections.abc import Iterator

from vad.store import paths
from vad.store.extraction import Extraction
from vad.store.records import VideoRecord
from vad.store.tables import FRAMES, MOTION, VIEWS, Table

DECODED_TABLES = [FRAMES.name, MOTION.name, VIEWS.name]


def chunk_files(video_id: str, extraction: Extraction, table: str, key: str) -> dict[int, str]:
    """By chunk, in order, the committed files of a table that the stage with this key wrote."""
    if table in DECODED_TABLES:
        counts = {index: chunk.counts[table] for index, chunk in extraction.chunks.items()}
    else:
        counts = extraction.derived.get(key, {})
    return {i: paths.chunk(table, key, video_id, i) for i in sorted(counts) if counts[i]}


def files_of(record: VideoRecord, table: Table, key: str) -> dict[int, str]:
    """The `chunk_files` of whichever of a video's passes has the stage with this key."""
    for pass_key, extraction in record.extractions.items():
        if key == pass_key or key in extraction.derived:
            return chunk_files(record.video_id, extraction, table.name, key)
    return {}


def keyed_tables(pass_key: str, extraction: Extraction) -> Iterator[tuple[str, str]]:
    """Each table that a pass or a stage after it may have written, with the writer's key."""
    yield from ((table, pass_key) for table in DECODED_TABLES)
    for key in extraction.derived:
        yield from ((table, key) for table in extraction.tables_of(key))


def chunk_outputs(record: VideoRecord) -> dict[str, tuple[float, float]]:
    """Every file that chunk stages may have written, with the span of the video that it covers."""
    return {
        paths.chunk(table, key, record.video_id, index): (chunk.start_s, chunk.end_s or math.inf)
        for pass_key, extraction in record.extractions.items()
        for table, key in keyed_tables(pass_key, extraction)
        for index, chunk in enumerate(extraction.plan.chunks)
    }


def all_outputs(record: VideoRecord) -> list[str]:
    """Every file that may have been written for a video."""
    files = [*record.superseded, *chunk_outputs(record)]
    for recipe, scoring in record.scorings.items():
        files += [scoring.path, *scoring.drafts]
        files += [paths.video_file(table, recipe, record.video_id) for table in scoring.tables]
    return list(dict.fromkeys(files))
