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
def scanned(archive, tiny, shared_ray, tmp_path_factory):
    store = tmp_path_factory.mktemp("scanned")
    vad.scan(archive, store, recipe=tiny)
    return store
