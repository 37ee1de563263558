"""DuckDB over a store's tables."""

import glob
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import duckdb
import pyarrow as pa

from vad.errors import InputError, StorageError, first_line
from vad.store.schemas import TABLES
from vad.store.store import Store

# DuckDB would otherwise download extensions as a query needs them.
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
PARTITIONS = {"recipe": "VARCHAR", "camera": "VARCHAR", "date": "VARCHAR"}


@dataclass(frozen=True)
class Scope:
    """The rows that a query may see."""

    video_ids: list[str]
    event_ids: list[str]
    since: datetime | None
    until: datetime | None

    def condition(self, table: str) -> str:
        if table == "runs":
            return "true"
        if table == "events":
            return "event_id IN (FROM selected_events)"
        tests = ["video_id IN (FROM selected_videos)"]
        if table == "timelines":
            for bound, sign in ((self.since, ">="), (self.until, "<")):
                if bound:
                    tests.append(f"coalesce(starts_at {sign} '{bound.isoformat()}', true)")
        return " AND ".join(tests)


def run_sql(store: Store, sql: str, scope: Scope | None = None) -> pa.Table:
    with duckdb.connect(config=OFFLINE) as connection:
        connection.execute("SET TimeZone = ?", [store.zone.key])
        if scope:
            for name, ids in (("videos", scope.video_ids), ("events", scope.event_ids)):
                connection.register(
                    f"selected_{name}", pa.table({"id": pa.array(ids, pa.string())})
                )
        if store.root.startswith("s3://"):
            from vad.storage.s3 import filesystem

            connection.register_filesystem(filesystem(store.root))
        try:
            # A view lists its files when it is made, so make only those that may be used.
            for name in set(re.findall(r"\w+", sql.lower())) & set(TABLES):
                _add_view(connection, store, name, scope.condition(name) if scope else "true")
        except duckdb.Error as error:
            raise StorageError(f"{store.root}: {first_line(error)}") from error
        try:
            result = connection.sql(sql)
            return pa.table({}) if result is None else pa.table(result)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            message = first_line(error)
            if isinstance(error, duckdb.CatalogException) and "Table" in message:
                message += f" The tables are {', '.join(TABLES)}."
            raise InputError(message) from error


def _add_view(
    connection: duckdb.DuckDBPyConnection, store: Store, name: str, condition: str
) -> None:
    files = f"{glob.escape(store.root)}/{name}/**/*.parquet"
    is_partitioned = name == "timelines"
    if not connection.execute("SELECT 1 FROM glob(?) LIMIT 1", [files]).fetchall():
        empty = connection.from_arrow(TABLES[name].empty_table())
        extra = ", NULL::VARCHAR AS camera, NULL::VARCHAR AS date" if is_partitioned else ""
        empty.project(f"*{extra}").create_view(name)
        return
    literal = files.replace("'", "''")
    hive = f"true, hive_types = {PARTITIONS}" if is_partitioned else "false"
    rows = f"read_parquet('{literal}', hive_partitioning = {hive})"
    connection.execute(f"CREATE VIEW {name} AS FROM {rows} WHERE {condition}")
