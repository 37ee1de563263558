import shutil

import pytest

import vad
from tests.support.site import make_site, scan_site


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
