"""Pruning a store with objects."""

from datetime import UTC, datetime

import pyarrow.parquet as pq

import vad


def prune_until(store, minute, second, **options):
    """Prune the videos that ended before that time past 22:00."""
    age = datetime.now(UTC) - datetime(2026, 3, 14, 22, minute, second, tzinfo=UTC)
    return vad.prune(store, older_than=age, trust_clocks=True, yes=True, **options)


def times_s(store, table):
    return list(vad.query(store, f"SELECT time_s FROM {table}").time_s)


def test_pictures_of_people_go_but_tracks_search_and_new_rules_stay(visits, objects, tmp_path):
    first = vad.events(visits, object="person", sort="time").iloc[0]
    vad.mark(visits, first.event_id, "real")
    before, events = vad.search(visits, object="person"), vad.events(visits, kind="rule")
    vad.prune(visits, older_than="30d", trust_clocks=True, yes=True)
    for table in ("crops", "object_frames"):
        kept = times_s(visits, table)
        assert kept and all(first.start_s <= time_s <= first.end_s for time_s in kept)
    after = vad.search(visits, object="person")
    assert after.drop(columns="crop").equals(before.drop(columns="crop"))
    assert list(after[after.camera == "door"].crop.notna()) == [True, True, False]
    assert len(vad.search(visits, track=after.track_id[3])) >= 4
    assert vad.report(visits, tmp_path / "night.html", kind="rule").events == len(events)
    cameras = tmp_path / "cameras.yaml"
    cameras.write_text((visits / "cameras.yaml").read_text().replace("[person]", "[vehicle]"))
    assert vad.score(visits, recipe=objects, cameras_file=cameras).exit_code == 0
    assert len(vad.events(visits, object="vehicle")) == len(vad.events(visits, zone="floor")) == 1
    assert len(times_s(visits, "crossings")) == 4


def test_a_change_keeps_its_pictures_while_it_is_recent_or_confirmed(visits, tmp_path):
    def has_pictures(name):
        (row,) = vad.export(visits, tmp_path / name, zone="floor").rows
        return bool(row["before"] and row["after"])

    (change,) = vad.events(visits, zone="floor").event_id
    prune_until(visits, 30, 0)
    assert has_pictures("recent")
    vad.mark(visits, change, "real")
    vad.prune(visits, older_than="30d", trust_clocks=True, everything=True, yes=True)
    assert has_pictures("confirmed")
    vad.mark(visits, change, None)
    vad.prune(visits, older_than="30d", trust_clocks=True, yes=True)
    assert not has_pictures("old") and not times_s(visits, "frames")


def test_everything_leaves_nothing_of_a_video_in_a_later_videos_rows(visits, tmp_path):
    videos = vad.query(visits, "FROM videos")
    gone = set(videos[videos.path.str.endswith("220000.mp4")].video_id)
    third = vad.search(visits, object="person", camera="door").iloc[2]
    assert third.video_id in gone  # Its best picture is in the first file, its row in the second.
    prune_until(visits, 0, 30, everything=True)
    for file in visits.rglob("*.parquet"):
        if "_state" not in file.parts:
            text = f"{file.name} {pq.ParquetFile(file).read().to_pylist()}"
            assert not any(video_id in text for video_id in gone), file
    (rest,) = vad.search(visits, object="person").itertuples()
    assert (rest.track_id, rest.starts_at.second, rest.crop) == (third.track_id, 20, None)
    assert third.track_id not in set(vad.search(visits, "a yard").track_id)
    assert not vad.export(visits, tmp_path / "out", track=third.track_id, pad=0).failures
    assert vad.report(visits, tmp_path / "night.html", kind="rule").events == 2
