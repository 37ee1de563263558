"""DuckDB over a store's tables."""

import glob
import re
import tempfile
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

import duckdb
import pyarrow as pa

from vad.errors import InputError, StorageError, first_line
from vad.store.events import stored_events
from vad.store.schemas import PUBLISHED, SECONDS, TEXT
from vad.store.store import Store
from vad.store.tables import BUILT_IN, CHANGES, CROSSINGS, OBJECTS, TRACKS, VISITS, stored_tables

# DuckDB would otherwise download extensions as a query needs them.
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
PARTITIONS = {"recipe": "VARCHAR", "camera": "VARCHAR", "date": "VARCHAR"}
# The tables whose rows a range of time selects by their offsets: the columns of the start and end.
OFFSET_COLUMNS = {
    **dict.fromkeys([OBJECTS.name, CROSSINGS.name], ("time_s", "time_s")),
    **dict.fromkeys([VISITS.name, CHANGES.name], ("start_s", "end_s")),
}
# A run that was not asked for a track's earlier file leaves that file's older, shorter row.
LONGEST_OF_TRACK = "row_number() OVER (PARTITION BY recipe, track_id ORDER BY duration_s DESC) = 1"

ONLY_READS = "a query can only read; to save its rows, add `--format csv > FILE`"
# How a statement that reads begins, once its tokens are joined with spaces.
READING_STATEMENT = re.compile(
    r"(explain (analy[sz]e |\( [^()]* \) )?)?(\( )*"
    r"(select|from|with|values|table|describe|desc|summarize|show|pivot|unpivot)\b"
)
# Other table functions write logs or profiles, or run SQL that they are given as text.
READING_FUNCTION = re.compile(
    r"(read|parquet|duckdb|pragma|icu|pg)_\w+|sniff_csv|glob|json_each|json_tree"
    r"|range|generate_series|unnest|repeat|repeat_row|summary|query_table"
)
# DuckDB's parser takes these for spaces, and its tokenizer for letters.
UNICODE_SPACE = re.compile("[\u00a0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]")


@dataclass(frozen=True)
class _View:
    name: str
    schema: pa.Schema
    is_partitioned: bool = False
    # A stage of the user's may have had other columns in another version.
    has_one_schema: bool = True


@dataclass(frozen=True)
class Scope:
    """The rows that a query may see."""

    offsets_s: dict[str, tuple[float, float]]  # By video id, the start and end of what is selected.
    event_ids: list[str]
    since: datetime | None
    until: datetime | None

    def register(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Give the connection the tables that `condition` refers to."""
        videos = [{"id": i, "since_s": a, "until_s": b} for i, (a, b) in self.offsets_s.items()]
        schema = pa.schema({"id": TEXT, "since_s": SECONDS, "until_s": SECONDS})
        connection.register("selected_videos", pa.Table.from_pylist(videos, schema))
        connection.register("selected_events", pa.table({"id": pa.array(self.event_ids, TEXT)}))

    def condition(self, view: _View) -> str:
        if "video_id" not in view.schema.names:
            return "true"
        if "event_id" in view.schema.names:
            return "event_id IN (FROM selected_events)"
        if view.name == TRACKS.name:  # Its `video_id` is only that of its best picture.
            seen = "EXISTS (FROM unnest(spans) t(span) JOIN selected_videos ON id = span.video_id)"
            return " AND ".join([seen, *self._in_range("starts_at", "ends_at")])
        if view.name in OFFSET_COLUMNS:
            start, end = OFFSET_COLUMNS[view.name]
            is_within = f"id = video_id AND {end} >= since_s AND {start} < until_s"
            return f"EXISTS (FROM selected_videos WHERE {is_within})"
        tests = ["video_id IN (SELECT id FROM selected_videos)"]
        if view.is_partitioned:
            tests += self._in_range("starts_at", "starts_at")
        return " AND ".join(tests)

    def _in_range(self, start: str, end: str) -> list[str]:
        """The tests that a row with these columns of times overlaps the range, or is undated."""
        bounds = (end, ">=", self.since), (start, "<", self.until)
        return [f"coalesce({c} {sign} '{at.isoformat()}', true)" for c, sign, at in bounds if at]


def run_sql(store: Store, sql: str, scope: Scope | None = None) -> pa.Table:
    """Return the rows of a query. One that could write anywhere is refused."""
    with (
        # A large sort would otherwise spill into the working directory, which may be the source.
        tempfile.TemporaryDirectory(prefix="vad-query-") as spill,
        duckdb.connect(config=OFFLINE | {"temp_directory": spill}) as connection,
    ):
        connection.execute("SET TimeZone = ?", [store.zone.key])
        connection.execute("SET lock_configuration = true")
        _refuse_writing(connection, sql)
        if scope:
            scope.register(connection)
        if store.root.startswith("s3://"):
            from vad.fs.s3 import filesystem

            connection.register_filesystem(filesystem(store.root))
        views = _views(store)
        try:
            # A view lists its files when it is made, so make only those that may be used.
            for name in set(re.findall(r"\w+", sql.lower())) & set(views):
                condition = scope.condition(views[name]) if scope else "true"
                _add_view(connection, store, views[name], condition)
        except duckdb.Error as error:
            raise StorageError(f"{store.root}: {first_line(error)}") from error
        try:
            result = connection.sql(sql)
            return pa.table({}) if result is None else pa.table(result)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            message = first_line(error)
            if isinstance(error, duckdb.CatalogException) and "Table" in message:
                message += f" The tables are {', '.join(views)}."
            raise InputError(message) from error


def _views(store: Store) -> dict[str, _View]:
    views = {name: _View(name, schema) for name, schema in PUBLISHED.items()}
    for name, table in stored_tables(store).items():
        views[name] = _View(name, table.schema, table.is_partitioned, name in BUILT_IN)
    return views


def _refuse_writing(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    """Raise InputError unless every statement only reads.

    No setting of DuckDB lets files be read but not written. Nor do its statement types tell:
    a SELECT may hold a COPY in its WITH clause, or call a function that writes.
    """
    tokens = _tokens(sql)
    for statement in " ".join(tokens).split(";"):
        if statement.strip() and not READING_STATEMENT.match(statement.strip()):
            raise InputError(f"{statement.split()[0].upper()}: {ONLY_READS}")
    if "copy" in tokens:
        raise InputError(f'COPY: {ONLY_READS}. As a name, write "copy"')
    table_functions = "SELECT function_name FROM duckdb_functions() WHERE function_type = 'table'"
    called = {name.strip('"`') for name, after in pairwise(tokens) if after == "("}
    for (name,) in connection.execute(table_functions).fetchall():
        if name in called and not READING_FUNCTION.fullmatch(name):
            raise InputError(f"{name}(): {ONLY_READS}")


def _tokens(sql: str) -> list[str]:
    """The first word or sign of each of DuckDB's tokens, in lower case and without comments."""
    sql = UNICODE_SPACE.sub(" ", sql)
    data = sql.encode()
    starts = [at for at, kind in duckdb.tokenize(sql) if kind != duckdb.token_type.comment]
    texts = (data[start:end].decode().lower() for start, end in pairwise([*starts, len(data)]))
    return [re.findall(r'["`]?\w+|\S', text)[0] for text in texts]


def _add_view(
    connection: duckdb.DuckDBPyConnection, store: Store, view: _View, condition: str
) -> None:
    name, is_partitioned = view.name, view.is_partitioned
    if name == "events":  # An older file lacks some columns.
        connection.register("stored_events", stored_events(store, store.recipe_names()))
        connection.execute(f"CREATE VIEW events AS FROM stored_events WHERE {condition}")
        return
    files = f"{glob.escape(store.root)}/{name}/**/*.parquet"
    if not connection.execute("SELECT 1 FROM glob(?) LIMIT 1", [files]).fetchall():
        empty = connection.from_arrow(view.schema.empty_table())
        extra = ", NULL::VARCHAR AS camera, NULL::VARCHAR AS date" if is_partitioned else ""
        empty.project(f"*{extra}").create_view(name)
        return
    literal = files.replace("'", "''")
    hive = f"true, hive_types = {PARTITIONS}" if is_partitioned else "false"
    options = f"union_by_name = {not view.has_one_schema}, hive_partitioning = {hive}"
    rows = f"read_parquet('{literal}', {options})"
    if name == TRACKS.name:
        rows = f"(FROM {rows} QUALIFY {LONGEST_OF_TRACK})"
    connection.execute(f'CREATE VIEW "{name}" AS FROM {rows} WHERE {condition}')
