"""Rules about objects, through the commands."""

import shutil

import pyarrow.parquet as pq
import pytest
import yaml

import vad
from tests.support.objects import Actor, objects_recipe, render_scene
from tests.support.tools import snapshot
from vad.errors import InputError

ZONES = """
      Back Door: {polygon: [[0.4, 0.5], [0.6, 1]], objects: People}
      gate: {line: [[0.5, 0.1], [0.5, 0.95]]}
"""
# The second visitor is in the zone when the recorder starts a new file.
ACTORS = [
    Actor("person", [(2, -0.05, 0.8), (8, 1.05, 0.8)]),
    Actor("car", [(10, -0.1, 0.9), (15, 1.1, 0.9)]),
    Actor("person", [(17, 1.05, 0.8), (23, -0.05, 0.8)]),
]
NEW_COLUMNS = ["kind", "zone", "objects", "track_id", "description", "run_id"]


def cameras_file(folder, zones=ZONES):
    (path := folder / "cameras.yaml").write_text(f"cameras:\n  yard:\n    zones:{zones}")
    return path


@pytest.fixture(scope="module")
def scanned(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    render_scene(folder / "site/yard/20260314_220000.mp4", ACTORS, 20)
    render_scene(folder / "site/yard/20260314_220020.mp4", ACTORS, 6, start_s=20)
    options = {"recipe": objects_recipe(folder, tiny_model), "cameras_file": cameras_file(folder)}
    vad.scan(folder / "site", folder / "store", timezone="UTC", **options)
    return folder


@pytest.fixture
def store(scanned, tmp_path):
    return shutil.copytree(scanned / "store", tmp_path / "store")


def test_an_investigator_gets_one_event_for_each_visitor(store):
    events = vad.events(store, object="people", zone="back  door", kind="Rules", sort="time")
    assert [list(objects) for objects in events.objects] == [["person"]] * 2
    assert [len(spans) for spans in events.spans] == [1, 2]
    assert events.track_id.nunique() == 2
    assert set(events.run_id) == set(vad.query(store, "FROM runs").run_id)
    assert len(vad.events(store, object="person", new=True)) == 2
    vad.mark(store, events.event_id[1], "real")
    assert list(vad.events(store, verdict="real").event_id) == [events.event_id[1]]
    assert vad.status(store).cameras[0].zones == "Back Door (person), gate (line)"


def test_a_query_sees_only_the_selected_times(store):
    sql = "SELECT label, direction FROM crossings ORDER BY crossed_at"
    crossings = [["person", "right"], ["vehicle", "right"], ["person", "left"]]
    assert vad.query(store, sql).to_numpy().tolist() == crossings
    between = {"since": "2026-03-14 22:00:10", "until": "2026-03-14 22:00:16"}
    assert vad.query(store, sql, **between).to_numpy().tolist() == crossings[1:2]
    for table in ("tracks", "objects"):
        assert set(vad.query(store, f"FROM {table}", **between).label) == {"vehicle"}
    assert vad.query(store, "FROM visits", **between).empty
    assert len(vad.query(store, "FROM tracks", until="2026-03-14 22:00:19")) == 3


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ({"object": "persn"}, "did you mean 'person'"),
        ({"zone": "Back Dor"}, "did you mean 'Back Door'"),
        ({"zone": "gate"}, "has no alert, .* `crossings`"),
        ({"kind": "visit"}, "there are anomaly, camera, rule"),
        ({"verdict": "true"}, "should be real, false"),
        ({"sort": "date"}, "should be score or time"),
    ],
)
def test_a_misspelt_filter_is_refused(scanned, wanted, cause):
    with pytest.raises(InputError, match=cause):
        vad.events(scanned / "store", **wanted)


def test_a_recipe_with_no_objects_never_drops_a_rule_silently(scanned, store, tiny, tmp_path):
    off = {"recipe": tiny, "settings": {"objects": False}}
    refusal = 'yard: the zone "Back Door" needs objects.*--set objects=true'
    given = {"cameras_file": scanned / "cameras.yaml", **off}
    with pytest.raises(InputError, match=refusal):
        vad.scan(scanned / "site", tmp_path / "new", **given)
    with pytest.raises(InputError, match=refusal):
        vad.watch(next(scanned.glob("site/*/*")), tmp_path / "new", camera="yard", **given)
    assert not (tmp_path / "new").exists()

    before = snapshot(store)
    with pytest.raises(InputError, match="needs objects"):
        vad.score(store, cameras_file=cameras_file(tmp_path, " {till: {dwell: 5s}}"), **off)
    assert snapshot(store) == before

    assert any("needs objects" in problem.cause for problem in vad.score(store, **off).problems)
    with pytest.raises(InputError, match=r"--object: .* scored without objects"):
        vad.events(store, recipe="tiny", object="person")
    render_scene(tmp_path / "more/hall/20260314_220000.mp4", [], 2)
    vad.scan(tmp_path / "more", store, **off)
    with pytest.warns(UserWarning, match="Not searched for objects: 1 video"):
        assert len(vad.events(store, zone="back door")) == 2


def test_a_recipe_that_looks_more_often_stands_in_for_the_same_visits(scanned, store, tmp_path):
    recipe = yaml.safe_load((scanned / "objects.yaml").read_text())
    recipe["objects"]["known_every_s"] = 1
    (often := tmp_path / "often.yaml").write_text(yaml.safe_dump(recipe))
    vad.scan(scanned / "site", store, recipe=often)
    assert list(vad.events(store, zone="back door").recipe) == ["often"] * 2


def test_an_events_file_without_the_newer_columns_reads_beside_one_with_them(store):
    table = pq.read_table(store / "events/objects.parquet")
    pq.write_table(table.drop(NEW_COLUMNS), store / "events/old.parquet")
    shutil.copy(store / "recipes/objects.json", store / "recipes/old.json")
    assert set(vad.events(store, recipe="old").kind) == {"anomaly"}
    counts = vad.query(store, "SELECT count(*) AS n, count(kind) AS kinds FROM events")
    assert counts.to_numpy().tolist() == [[2 * len(table)] * 2]
