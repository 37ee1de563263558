"""Reads the `events` table, whichever version of vad wrote its files."""

from collections.abc import Iterable

import pyarrow as pa

from vad.events.kinds import kind_of
from vad.store import paths
from vad.store.schemas import EVENTS
from vad.store.store import Store


def stored_events(store: Store, recipes: Iterable[str]) -> pa.Table:
    """The published events of these recipes, with every column that the table has now."""
    files = (paths.events(name) for name in recipes)
    tables = [_with_all_columns(store.read_table(path)) for path in files if store.has(path)]
    return pa.concat_tables(tables) if tables else EVENTS.empty_table()


def _with_all_columns(table: pa.Table) -> pa.Table:
    if "kind" in table.column_names:
        return table
    columns = {field.name: pa.nulls(len(table), field.type) for field in EVENTS}
    columns |= {name: table[name] for name in table.column_names}
    columns["kind"] = [kind_of([reason]) for reason in table["reason"].to_pylist()]
    columns["objects"] = [[]] * len(table)
    return pa.table(columns, schema=EVENTS)
