import shutil

import pytest

import vad
from tests.support.objects import Actor, objects_recipe, render_scene
from tests.support.site import make_site, scan_site

RULES = """
cameras:
  door:
    zones:
      <b>step: {alert: always, objects: [person]}
      gate: {line: [[0.5, 0], [0.5, 1]]}
  hall:
    zones:
      floor: {polygon: [[0.2, 0.5], [0.8, 1]], use: watch}
"""


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("footage") / "site")


@pytest.fixture(scope="package")
def reviewed(site, tiny, tmp_path_factory):
    scan_site(site, store := tmp_path_factory.mktemp("scanned") / "store", tiny)
    return store


@pytest.fixture
def store(reviewed, tmp_path):
    return shutil.copytree(reviewed, tmp_path / "store")


@pytest.fixture
def events(reviewed):
    """Each event's id, by its camera and the minute and second of its start."""
    found = vad.events(reviewed)
    names = [
        e.camera[:4] + (f" {e.starts_at:%M:%S}" if e.camera != "attic" else "")
        for e in found.itertuples()
    ]
    return dict(zip(names, found.event_id, strict=True))


@pytest.fixture(scope="package")
def objects(tiny_model, tmp_path_factory):
    return objects_recipe(tmp_path_factory.mktemp("recipe"), tiny_model)


@pytest.fixture(scope="package")
def visited(objects, tmp_path_factory):
    """A store with objects, which no test may change.

    At the door two people pass together, a third walks from one file into the next, and a car
    follows. In the hall a person passes, and a suitcase appears between the two files.
    """
    folder = tmp_path_factory.mktemp("visited")
    scenes = {
        "door": [
            Actor("person", [(2, 0.1, 0.4), (9, 0.9, 0.4)]),
            Actor("person", [(3, 0.9, 0.9), (8, 0.1, 0.9)]),
            Actor("person", [(15, 0.1, 0.7), (20, 0.97, 0.7), (22, 0.99, 0.7)]),
            Actor("car", [(30, 0.15, 0.6), (36, 0.85, 0.6)]),
        ],
        "hall": [
            Actor("person", [(2, 0.1, 0.4), (9, 0.9, 0.4)]),
            Actor("suitcase", [(3600, 0.5, 0.8), (3700, 0.5, 0.8)], (0.15, 0.2)),
        ],
    }
    files = [("door", "220000", 0, 20), ("door", "220020", 20, 20)]
    files += [("hall", "220000", 0, 25), ("hall", "230000", 3600, 25)]
    for camera, time, start_s, duration_s in files:
        path = folder / f"site/{camera}/20260314_{time}.mp4"
        render_scene(path, scenes[camera], duration_s, start_s=start_s, fps=5)
    (cameras := folder / "cameras.yaml").write_text(RULES)
    store = folder / "store"
    vad.scan(folder / "site", store, recipe=objects, cameras_file=cameras, timezone="UTC")
    return store


@pytest.fixture
def visits(visited, tmp_path):
    """A copy of `visited`."""
    return shutil.copytree(visited, tmp_path / "visits")
