"""The ranked events that a reader asks for."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from vad.detectors.fused import UNUSUAL
from vad.errors import InputError
from vad.stages.summary import read_events
from vad.store import paths
from vad.store.ledger import Ledger
from vad.store.store import Store


@dataclass(frozen=True)
class Selection:
    events: pa.Table
    remaining: int  # That match too, beyond the limit.


def select_events(
    store: Store,
    recipe: str | None,
    cameras: Sequence[str],
    labels: Sequence[str],
    min_score: float,
    limit: int | None,
) -> Selection:
    """A misspelt name is an error, since an empty list would read as a quiet night."""
    table = read_events(store, recipe)
    if cameras:
        known = {record.camera for record in Ledger(store)}
        table = table.filter(pc.field("camera").isin(_spelt_right(cameras, known, "camera")))
    if labels:
        known = {UNUSUAL, *table["label"].to_pylist()}
        for name in store.recipe_names():
            known |= set(store.read_json(paths.recipe(name))["detector"]["prompts"]["anomalous"])
        table = table.filter(pc.field("label").isin(_spelt_right(labels, known, "label")))
    table = table.filter(pc.field("score") >= pa.scalar(min_score, pa.float32()))
    shown = table.slice(0, limit or None)
    return Selection(shown, len(table) - len(shown))


def _spelt_right(wanted: Sequence[str], known: set[str], noun: str) -> list[str]:
    found = []
    for name in wanted:
        matches = [other for other in known if other.casefold() == name.casefold().rstrip("/")]
        if not matches:
            close = difflib.get_close_matches(name, known, n=1)
            listed = ", ".join(sorted(known)[:20])
            hint = f"did you mean {close[0]!r}?" if close else f"the store has {listed}"
            raise InputError(f"no {noun} named {name!r}; {hint}")
        found += [name] if name in known else matches
    return found
