import shutil

import pytest

import vad
from tests.support.scenes import clip


@pytest.fixture(scope="package")
def archive(tmp_path_factory):
    """The gate sees the box every 20 s. The yard sees it once, across the join of two files."""
    folder = tmp_path_factory.mktemp("footage") / "site"
    clip(folder / "gate/long.mp4", 400, [(start, start + 4) for start in range(5, 400, 20)], seed=1)
    clip(folder / "yard/part9.mp4", 300, [])
    clip(folder / "yard/part10.mp4", 100, [(97, 103)])
    clip(folder / "yard/part11.mp4", 30, [(-3, 3)])
    return folder


@pytest.fixture(scope="package")
def scanned(archive, tiny, tmp_path_factory):
    store = tmp_path_factory.mktemp("scanned")
    vad.scan(archive, store, recipe=tiny)
    return store


@pytest.fixture(scope="package")
def classes(tmp_path_factory):
    """Class folders. The box crosses low in a calm clip, and high in the middle of an incident."""
    folder = tmp_path_factory.mktemp("footage") / "classes"
    rows = ["video,label,start_s,end_s,group"]
    for number in range(20):
        label, lane, times = [("Normal", 0.72, ","), ("Climbing", 0.05, "4,10")][number % 2]
        clip(folder / label / f"{number}.mp4", 12, [(4, 10)], seed=number, lane=lane)
        rows.append(f"{label}/{number}.mp4,{label},{times},site{number // 2}")
    (folder.parent / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="package")
def extracted(classes, tmp_path_factory):
    store = tmp_path_factory.mktemp("extracted")
    vad.extract(classes, store)
    return store


@pytest.fixture
def store(extracted, tmp_path):
    return shutil.copytree(extracted, tmp_path / "store")
