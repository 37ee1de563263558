"""`vad evaluate --tracks`, on a scan of a drawn scene."""

import json
import shutil
import time
from dataclasses import asdict
from pathlib import Path

import pytest

import vad
from tests.support.objects import Actor, objects_recipe, render_scene
from vad.cli.main import main
from vad.errors import InputError

WIDTH, HEIGHT, FPS, DURATION_S = 320, 240, 10, 12
WALKER = Actor("person", [(3, 0.1, 0.9), (10, 0.9, 0.9)])
PARKED = Actor("car", [(0, 0.8, 0.2), (DURATION_S, 0.8, 0.2)])
DRIVING = Actor("car", [(4, 0.15, 0.45), (9, 0.85, 0.45)])
ACTORS = [WALKER, PARKED, DRIVING]


def write_truth(path, actors):
    rows = []
    for frame in range(DURATION_S * FPS):
        for number, actor in enumerate(actors):
            if box := actor.box(frame / FPS):
                left, top, right, bottom = box
                place = left * WIDTH, top * HEIGHT, (right - left) * WIDTH, (bottom - top) * HEIGHT
                rows.append(",".join(map(str, [frame + 1, number, *place, 1, actor.kind])))
    path.write_text("\n".join(rows))
    return path


@pytest.fixture(scope="module")
def site(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracks")
    (folder / "archive").mkdir()
    render_scene(folder / "archive/gate.mp4", ACTORS, DURATION_S)
    vad.scan(folder / "archive", folder / "store", recipe=objects_recipe(folder, tiny_model))
    write_truth(folder / "gate.txt", ACTORS)
    return folder


def test_a_scan_is_measured_by_kind_with_and_without_what_never_moves(site):
    evaluation = vad.evaluate(site / "store", tracks=site / "gate.txt")
    overall = {(r.object, r.truth): r.metrics for r in evaluation.results if r.video is None}
    assert list(overall) == [("person", "all"), ("vehicle", "all"), ("vehicle", "moving")]
    for metrics in (overall["person", "all"], overall["vehicle", "moving"]):
        assert (metrics.true_tracks, metrics.tracked_share, metrics.id_switches) == (1, 1, 0)
        assert metrics.idf1 > 0.8
    assert overall["vehicle", "all"].tracked_share == 0.5
    assert json.loads(Path(evaluation.folder, "metrics.json").read_text()) == asdict(evaluation)


def test_a_track_of_another_kind_is_no_match(site, tmp_path):
    truth = write_truth(tmp_path / "gate.txt", [Actor("cat", WALKER.path, (0.08, 0.3))])
    metrics = vad.evaluate(site / "store", tracks=truth).results[0].metrics
    assert (metrics.recall, metrics.found_tracks) == (0, 0)


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_the_command_prints_the_chosen_kind_and_frames(site, form, capsys):
    options = ["--object", "People", "--frames", "50-80", "--format", form]
    with pytest.raises(SystemExit) as stop:
        main(["evaluate", str(site / "store"), "--tracks", str(site / "gate.txt"), *options])
    printed = capsys.readouterr().out
    assert stop.value.code == 0 and "idf1" in printed.lower() and "gate.mp4" in printed
    assert "vehicle" not in printed


def test_what_cannot_be_measured_is_an_error(site, tiny, tmp_path):
    truth, plain = site / "gate.txt", tmp_path / "plain"
    with pytest.raises(InputError, match="quick: has no objects in this store"):
        vad.evaluate(site / "store", tracks=truth, recipe="quick")
    with pytest.raises(InputError, match=r"--object: .*unicorn"):
        vad.evaluate(site / "store", tracks=truth, object="unicorn")
    with pytest.raises(InputError, match="separate commands"):
        vad.evaluate(site / "store", tracks=truth, labels="labels.csv")
    with pytest.raises(InputError, match="need --tracks"):
        vad.evaluate(site / "store", object="person")
    vad.scan(site / "archive", plain, recipe=tiny, settings={"objects": False})
    with pytest.raises(InputError, match="has no objects to measure"):
        vad.evaluate(plain, tracks=truth)


def test_a_video_that_was_only_extracted_is_an_error_and_not_a_miss(site, tmp_path):
    store = shutil.copytree(site / "store", tmp_path / "store")
    (tmp_path / "more").mkdir()
    render_scene(tmp_path / "more/yard.mp4", [], 1)
    vad.extract(tmp_path / "more", store, recipe=site / "objects.yaml")
    (truth := tmp_path / "yard.txt").write_text("1,1,10,10,20,20")
    with pytest.raises(InputError, match=r"yard\.mp4: has no objects of objects"):
        vad.evaluate(store, tracks=truth)


def test_a_video_is_still_measured_once_its_pictures_are_pruned(site, tmp_path):
    store, truth = shutil.copytree(site / "store", tmp_path / "store"), site / "gate.txt"
    before = vad.evaluate(store, tracks=truth).results
    time.sleep(1)  # Ages are counted in whole seconds.
    vad.prune(store, older_than="0", yes=True)
    assert not list(store.glob("crops/**/*.parquet"))
    assert vad.evaluate(store, tracks=truth).results == before
