"""Moves finished timelines to a corrected camera or time, whichever recipe made them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from vad.archive.placement import Place
from vad.options import digest
from vad.store import paths, schemas
from vad.store.ledger import Ledger
from vad.store.records import OUTDATED, Scoring, VideoRecord
from vad.store.store import Store

THREADS = 8


def times_digest(place: Place) -> str:
    return digest(place.anchors, length=8)


def with_times(timeline: pa.Table, place: Place) -> pa.Table:
    times = pa.nulls(len(timeline), schemas.INSTANT)
    if place.anchors:
        microseconds = np.rint(place.times_at(timeline["start_s"].to_numpy()) * 1e6).astype(
            np.int64
        )
        times = pa.array(microseconds, schemas.INSTANT)
    return timeline.set_column(timeline.column_names.index("starts_at"), "starts_at", times)


def restamp(store: Store, ledger: Ledger) -> None:
    moves = []
    for record in ledger:
        for recipe, scoring in record.scorings.items():
            path = paths.timeline(recipe, record.place, record.video_id)
            if (path, times_digest(record.place), []) != (
                scoring.path,
                scoring.times,
                scoring.drafts,
            ):
                record.scorings[recipe] = replace(scoring, drafts=[*scoring.drafts, path])
                ledger.put(record)
                moves.append((record, recipe))
    ledger.save()
    with ThreadPoolExecutor(THREADS) as threads:
        results = threads.map(lambda move: _move(store, *move), moves)
        for (record, recipe), scoring in zip(moves, results, strict=True):
            record.scorings[recipe] = scoring
            ledger.put(record)
    ledger.save()


def _move(store: Store, record: VideoRecord, recipe: str) -> Scoring:
    scoring = record.scorings[recipe]
    copies, path = [scoring.path, *scoring.drafts], scoring.drafts[-1]
    settings = None
    for copy in copies:
        with suppress(FileNotFoundError):
            table = with_times(store.read_table(copy), record.place)
            # Where letter case is ignored, two paths that differ in it are one file.
            for other in set(copies) - {path}:
                if other.casefold() == path.casefold():
                    store.delete(other)
            store.write_table(path, table)
            settings = scoring.settings and OUTDATED
            break
    for other in copies:
        if other.casefold() != path.casefold():
            store.delete(other)
    return replace(
        scoring, path=path, settings=settings, times=times_digest(record.place), drafts=[]
    )
