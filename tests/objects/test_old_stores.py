"""A store that was scanned without objects gains them, with its source or without."""

import json
import tarfile
from pathlib import Path

import pytest

import vad
from tests.support.archive import Archive
from tests.support.objects import Actor, colour_detector, render_scene
from vad.errors import UnreadableVideo
from vad.stages import chunk_worker

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1.tar.xz"
WALKER = Actor("person", [(1, -0.05, 0.7), (9, 1.05, 0.7)])
STRANGER = Actor("unknown", [(1, 0.1, 0.5), (6, 0.9, 0.5)])
TRACKS = "SELECT label, start_s, end_s FROM tracks JOIN videos USING (video_id) ORDER BY path"
OLD = {"older_than": "30d", "trust_clocks": True, "yes": True}


def warnings(summary):
    causes = (problem.cause for problem in summary.problems if "objects" in problem.cause)
    return [cause.partition(",")[0] for cause in causes]


@pytest.fixture
def objects(tmp_path):
    return {"objects.model": colour_detector(tmp_path / "colours.onnx")}


def site_with(folder, *actors):
    site = Archive(folder)
    for hour, actor in enumerate(actors):
        render_scene(site.source / f"gate/20200314_0{hour}0000.mp4", [actor], 10, fps=5)
    return site


def test_a_store_of_format_1_gains_objects_from_its_stored_frames(tmp_path, objects):
    with tarfile.open(FORMAT_1) as archive:
        archive.extractall(tmp_path, filter="data")
    # This normalisation turns the fixture's white box red, which the detector calls a person.
    reddening = {"image_mean": [0.625, 0, 0], "image_std": [0.25, 1, 1]}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(reddening))
    store = tmp_path / "store"

    summary = vad.score(store, upgrade=True, settings=objects)
    assert (summary.exit_code, summary.scored_videos) == (0, 6)
    assert warnings(summary) == ["6 videos got objects from stored frames"]
    assert vad.query(store, "FROM tracks WHERE label = 'person'").video_id.nunique() == 6
    assert sorted(vad.events(store, recipe="default").verdict.dropna()) == ["false", "real"]


def test_alerts_outlast_an_upgrade_in_which_the_model_names_nothing(tmp_path, objects):
    site = site_with(tmp_path, STRANGER, WALKER)
    site.scan()
    assert len(site.events()) == 2
    site.score(objects)
    assert list(site.events().objects.map(list)) == [[], ["person"]]


def test_objects_from_stored_frames_are_redone_once_the_source_is_back(tmp_path, objects):
    fresh = site_with(tmp_path / "fresh", WALKER, STRANGER)
    fresh.scan(settings=objects)
    site = site_with(tmp_path / "old", WALKER, STRANGER)
    site.scan()

    assert warnings(site.score(objects)) == ["2 videos got objects from stored frames"]
    assert list(site.query(TRACKS).label) == ["person"]
    assert site.score(objects).scored_videos == 0

    gone = next(site.source.glob("gate/*_000000.mp4")).rename(tmp_path / "gone")
    site.scan(settings=objects)
    assert list(site.query(TRACKS).label) == ["person", "unknown"]
    assert warnings(site.score(objects)) == ["1 video got objects from stored frames"]

    gone.rename(site.source / "gate/20200314_000000.mp4")
    vad.extract(site.source, site.store, **site.options(objects))
    assert warnings(site.score(objects)) == []
    assert site.query(TRACKS).equals(fresh.query(TRACKS))
    assert site.scan(settings=objects).scored_videos == 0


def test_a_scan_tells_of_a_file_that_is_gone_and_got_objects_from_stored_frames(tmp_path, objects):
    site = site_with(tmp_path, WALKER, WALKER)
    site.scan()
    next(site.source.glob("gate/*.mp4")).unlink()
    assert warnings(site.scan(settings=objects)) == ["1 video got objects from stored frames"]
    assert list(site.query(TRACKS).label) == ["person"] * 2


def test_a_pruned_video_keeps_its_events_and_can_still_be_scored(tmp_path, objects):
    site = site_with(tmp_path, WALKER)
    site.scan()
    vad.prune(site.store, **OLD)
    before = site.events()[["start_s", "end_s"]]

    summary = site.score(objects)
    assert (summary.exit_code, summary.scored_videos) == (0, 1)
    assert warnings(summary) == ["1 video could get no objects"]
    assert len(before) == 1 and site.events()[["start_s", "end_s"]].equals(before)


def test_another_model_does_not_take_a_pruned_videos_tracks_away(tmp_path, objects):
    site = site_with(tmp_path, WALKER)
    site.scan(settings=objects)
    vad.prune(site.store, **OLD)
    summary = site.score({"objects.model": colour_detector(tmp_path / "b.onnx", size=(64, 64))})
    assert [problem.kind for problem in summary.problems] == ["left out"]
    assert list(site.query(TRACKS).label) == ["person"]


def test_a_crash_while_a_file_is_decoded_again_is_not_taken_for_an_empty_scene(
    tmp_path, objects, monkeypatch
):
    def crash(task):
        raise UnreadableVideo("the decoder crashed")

    site = site_with(tmp_path, WALKER)
    site.scan()
    with monkeypatch.context() as patch:
        patch.setattr(chunk_worker.thread_decoder(), "run", crash)
        (problem,) = site.scan(settings=objects).unfinished
    assert problem.cause == "it could not be decoded again: the decoder crashed"
    assert site.scan(settings=objects).exit_code == 0
    assert list(site.query(TRACKS).label) == ["person"]


def test_a_small_video_copy_serves_as_stored_frames_too(tmp_path, objects):
    site, small = site_with(tmp_path, WALKER), {"sampler.name": "copy"}
    site.scan(settings=small)
    assert site.score(small | objects).exit_code == 0
    assert list(site.query("SELECT time_s FROM detections ORDER BY 1").time_s) == [2, 4, 6, 8]
