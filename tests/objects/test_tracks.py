"""Tracks, through whole scans of drawn scenes."""

from itertools import pairwise

import numpy as np
import pytest

import vad
from tests.support.objects import Actor, objects_recipe, render_scene

WALKER = Actor("person", [(2, -0.05, 0.6), (10, 1.05, 0.6)])


@pytest.fixture(scope="module")
def recipe(tiny_model, tmp_path_factory):
    return objects_recipe(tmp_path_factory.mktemp("recipe"), tiny_model)


def named(second):
    return f"2026-06-10_02-{second // 60:02}-{second % 60:02}.mp4"


def scan(folder, recipe, actors, cuts, name=named, fps=5, **settings):
    """Scan a scene that is cut into files at these seconds, and return its store."""
    (archive := folder / "archive" / "yard").mkdir(parents=True, exist_ok=True)
    for start, end in pairwise(cuts):
        render_scene(archive / name(start), actors, end - start, start_s=start, fps=fps)
    vad.scan(archive.parent, folder / "store", recipe=recipe, timezone="UTC", settings=settings)
    return folder / "store"


def tracks(store):
    return vad.query(store, "FROM tracks ORDER BY starts_at, label")


def test_each_visit_is_one_row_with_its_label_picture_and_vector(tmp_path, recipe):
    car = Actor("car", [(6, 1.15, 0.95), (11, -0.15, 0.95)])
    stranger = Actor("unknown", [(13, 0.1, 0.5), (17, 0.9, 0.5)])
    store = scan(tmp_path, recipe, [WALKER, car, stranger], [0, 20])

    found = tracks(store)
    assert list(found.label) == ["person", "vehicle", "unknown"]
    assert list(found.detail[:2]) == ["person", "car"]
    assert list(found.start_s) == pytest.approx([2, 6, 13], abs=0.7)
    assert list(found.end_s) == pytest.approx([10, 11, 17], abs=0.7)
    assert [np.linalg.norm(vector) for vector in found.vector] == pytest.approx([1] * 3, abs=1e-3)
    pictured = vad.query(store, "SELECT jpeg FROM tracks JOIN crops USING (video_id, tracklet_id)")
    assert len(pictured) == 3
    boxes = vad.query(store, "FROM objects WHERE label = 'person' AND time_s BETWEEN 3 AND 9")
    assert len(boxes) >= 25
    for row in boxes.itertuples():
        assert list(row.box.values()) == pytest.approx(WALKER.box(row.time_s), abs=0.03)


@pytest.mark.parametrize("name", [named, "part{:02}.mp4".format], ids=["dated", "undated"])
def test_a_visit_across_files_is_one_track(tmp_path, recipe, name):
    store = scan(tmp_path, recipe, [WALKER], [0, 4, 7, 12], name)

    (track,) = tracks(store).itertuples()
    assert (track.label, len(track.spans)) == ("person", 3)
    assert track.duration_s == pytest.approx(8, abs=1)
    assert set(vad.query(store, "SELECT track_id FROM objects").track_id) == {track.track_id}


@pytest.mark.parametrize("name", [named, "part{:02}.mp4".format], ids=["dated", "undated"])
def test_a_file_that_arrives_later_carries_a_track_on(tmp_path, recipe, name):
    scan(tmp_path, recipe, [WALKER], [0, 6], name)
    store = scan(tmp_path, recipe, [WALKER], [6, 12], name)

    rows = vad.query(store, f"FROM '{store}/tracks/*/*.parquet'")
    assert list(rows.duration_s) == pytest.approx([8], abs=1)


def test_someone_who_stands_still_for_minutes_is_still_there(tmp_path, recipe):
    waits = Actor("person", [(2, -0.05, 0.7), (6, 0.5, 0.7), (190, 0.5, 0.7), (194, 1.05, 0.7)])
    store = scan(tmp_path, recipe, [waits], [0, 100, 200])

    (track,) = tracks(store).itertuples()
    assert track.duration_s == pytest.approx(192, abs=1.5)
    gaps = "SELECT time_s - lag(time_s) OVER (PARTITION BY video_id ORDER BY time_s) AS s"
    assert vad.query(store, f"{gaps} FROM objects").s.max() < 1.1


def test_a_parked_car_is_no_visit_and_takes_no_track_from_a_passer_by(tmp_path, recipe):
    parked = Actor("car", [(0, 0.5, 0.62), (12, 0.5, 0.62)])
    found = tracks(scan(tmp_path, recipe, [parked, WALKER], [0, 12]))
    assert list(found.label) == ["person"]


def test_two_who_pass_each_other_keep_their_tracks(tmp_path, recipe):
    other = Actor("person", [(2, 1.05, 0.7), (10, -0.05, 0.7)])
    store = scan(tmp_path, recipe, [WALKER, other], [0, 12])

    ends = "SELECT arg_max(box.x0, time_s) - arg_min(box.x0, time_s) AS x FROM objects"
    assert sorted(vad.query(store, f"{ends} GROUP BY track_id").x) == pytest.approx(
        [-1, 1], abs=0.15
    )


@pytest.mark.parametrize("pause_s", [0.4, 2])
def test_one_who_comes_in_where_another_went_out_is_a_second_visit(tmp_path, recipe, pause_s):
    leaves = Actor("person", [(1, 0.3, 0.6), (5, 1.05, 0.6)])
    enters = Actor("person", [(5 + pause_s, 1.05, 0.6), (11, 0.3, 0.6)])
    assert len(tracks(scan(tmp_path, recipe, [leaves, enters], [0, 12]))) == 2


def test_a_time_lapse_gives_one_track(tmp_path, recipe):
    slow = Actor("person", [(3, 0.1, 0.6), (9, 0.9, 0.6)])
    assert list(tracks(scan(tmp_path, recipe, [slow], [0, 16], fps=1)).label) == ["person"]


@pytest.mark.parametrize("seed", [0])
def test_any_chunk_length_gives_the_same_tracks(tmp_path, recipe, seed):
    rng = np.random.default_rng(seed)
    actors = [
        Actor(kind, [(start, x, y), (start + rng.uniform(3, 9), 1 - x, y)])
        for kind in ("person", "person", "car", "cat", "unknown")
        for start, x, y in [(rng.uniform(0, 22), rng.choice([0, 1]), rng.uniform(0.4, 1))]
    ]
    rows = []
    for chunk_s in (240, 6):
        settings = {"chunk_s": chunk_s, "sampler.still_every_s": 6}
        store = scan(tmp_path / str(chunk_s), recipe, actors, [0, 30], **settings)
        rows.append(
            vad.query(store, "SELECT time_s, track_id, label, box FROM objects ORDER BY ALL")
        )
    assert rows[0].track_id.nunique() >= 4
    assert rows[0].equals(rows[1])


def test_a_small_mover_is_shown_to_the_model_as_a_crop(tmp_path, recipe):
    far = Actor("person", [(1, 0.2, 0.5), (7, 0.5, 0.5)], size=(0.025, 0.08))
    store = scan(tmp_path, recipe, [far], [0, 8])

    first = vad.query(store, "FROM object_frames ORDER BY time_s").iloc[0]
    left, top, right, bottom = far.box(first.time_s)
    region = first.region
    assert region["x0"] < left < right < region["x1"] < region["x0"] + 0.5
    assert region["y0"] < top < bottom < region["y1"]
    assert list(tracks(store).label) == ["person"]


def test_the_model_looks_more_often_at_a_new_mover_and_never_at_a_still_view(tmp_path, recipe):
    slow = Actor("person", [(10, 0.2, 0.6), (24, 0.9, 0.6)])
    looks_s = vad.query(scan(tmp_path, recipe, [slow], [0, 40]), "FROM object_frames").time_s
    assert looks_s.min() >= 10 and looks_s.max() <= 28
    assert list(np.diff(looks_s)[:3]) == pytest.approx([1, 3, 3], abs=0.25)
