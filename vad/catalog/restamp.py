"""Moves finished timelines to a corrected camera or time, whichever recipe made them."""

from contextlib import suppress
from dataclasses import replace

from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.records import OUTDATED, Scoring, VideoRecord
from vad.store.rows import times_digest, with_times
from vad.store.store import Store
from vad.threads import map_in_threads


def restamp(store: Store, ledger: Ledger) -> None:
    """Rewrite each timeline whose path or times no longer match its video's place."""
    moves = []
    for record in ledger:
        for recipe, scoring in record.scorings.items():
            path = paths.timeline(recipe, record.place, record.video_id)
            is_current = scoring.path == path and scoring.times == times_digest(record.place)
            if scoring.drafts or not is_current:
                record.scorings[recipe] = replace(scoring, drafts=[*scoring.drafts, path])
                ledger.put(record)
                moves.append((record, recipe))
    ledger.save()  # The new paths are recorded first, so that a crash leaves no unknown file.
    results = map_in_threads(lambda move: _move(store, *move), moves)
    for (record, recipe), scoring in zip(moves, results, strict=True):
        record.scorings[recipe] = scoring
        ledger.put(record)
    ledger.save()


def _move(store: Store, record: VideoRecord, recipe: str) -> Scoring:
    """Write one timeline at its new path with its new times, and delete its other copies."""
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
