"""A query reads, and changes nothing."""

from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

import vad
from tests.support.tools import snapshot
from vad.store.store import Store

WRITING = [
    "COPY (FROM videos) TO 'nvr' (FORMAT parquet, PARTITION_BY camera, OVERWRITE)",
    "FROM videos; /* ; */ copy videos TO 'nvr/gate.mp4'",
    "WITH saved AS (COPY videos TO 'nvr/gate.mp4') FROM saved",
    "WITH \"中庭\" AS (\u00a0COPY videos TO 'nvr/gate.mp4') SELECT 1",
    "EXPLAIN ANALYZE COPY videos TO 'store/videos/a.parquet'",
    "EXPLAIN (ANALYZE) EXPORT DATABASE 'nvr'",
    "EXPORT DATABASE 'nvr'",
    "IMPORT DATABASE 'nvr'",
    "ATTACH 'nvr/new.db'",
    "SET log_query_path = 'nvr/gate.mp4'; SELECT 1",
    "PRAGMA enable_profiling; PRAGMA profiling_output = 'nvr/gate.mp4'; SELECT 1",
    "CALL enable_logging(storage = 'file', storage_path = 'nvr')",
    "FROM main.\"Enable_Logging\" /* */ (storage = 'file', storage_path = 'nvr'); SELECT 1",
    "FROM query('WITH saved AS (CO' || 'PY videos TO ''nvr/gate.mp4'') FROM saved')",
    "FROM json_execute_serialized_sql(json_serialize_sql('FROM enable_logging()'))",
]
READING = [
    "SELECT 'Copy of 中庭; set', 1 AS \"copy\", 2 AS query FROM videos; -- copy",
    "/* the last counts */ SELECT 1 WHERE false; (FROM videos)",
    "WITH a AS (FROM videos) FROM a, range(2), unnest([1]) WHERE repeat('a', 2) = 'aa'",
    "DESCRIBE videos",
    "SUMMARIZE videos",
    "SHOW videos",
    "PIVOT videos ON camera USING count(*)",
    "EXPLAIN FROM videos",
    "EXPLAIN (ANALYZE, FORMAT json) FROM videos",
    "FROM videos JOIN 'mine.csv' USING (camera) JOIN read_csv('mine.csv') USING (camera)",
]


def store_of_one_video(root):
    (store := Store(root, ZoneInfo("UTC"))).create()
    store.write_table("videos/a.parquet", pa.table({"video_id": ["a"], "camera": ["gate"]}))
    return root


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nvr").mkdir()
    (tmp_path / "nvr/gate.mp4").write_bytes(b"footage")
    (tmp_path / "mine.csv").write_text("camera,floor\ngate,1\n")
    return store_of_one_video(str(tmp_path / "store"))


@pytest.mark.parametrize("sql", WRITING)
def test_a_query_changes_neither_the_source_nor_the_store(sql, store, tmp_path):
    before = snapshot(tmp_path)
    with pytest.raises(vad.InputError, match=r"can only read.*--format csv"):
        vad.query(store, sql)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("sql", READING)
def test_every_way_of_reading_is_allowed(sql, store):
    assert not vad.query(store, sql).empty


def test_a_large_sort_does_not_spill_into_the_working_directory(store, tmp_path):
    folder = vad.query(store, "SELECT current_setting('temp_directory')").iloc[0, 0]
    assert not (tmp_path / folder).is_relative_to(tmp_path)


def test_a_query_does_not_change_a_store_in_s3(new_bucket):
    store = store_of_one_video(f"s3://{new_bucket()}")
    with pytest.raises(vad.InputError, match="can only read"):
        vad.query(store, f"COPY (SELECT 1 AS video_id) TO '{store}/videos/a.parquet'")
    assert list(vad.query(store, "FROM videos").video_id) == ["a"]
