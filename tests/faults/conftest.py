"""Every case must end, by itself or after one rerun, with the rows of an undisturbed run."""

import pytest

import vad
from tests.support.nights import Night, make_archive


@pytest.fixture(autouse=True)
def always_on_ray(shared_ray):
    pass


@pytest.fixture(scope="package")
def footage(tmp_path_factory):
    return make_archive(tmp_path_factory.mktemp("footage"))


@pytest.fixture(scope="package")
def nights(footage, tiny, s3):
    """Makes a bucket with the footage in it, and a place for a store beside it."""
    return lambda: Night(s3, tiny).with_footage(footage)


@pytest.fixture(scope="package")
def undisturbed(nights, tiny):
    (night := nights()).scan()
    assert len(vad.events(night.store)) >= 2
    return night.store


@pytest.fixture
def night(nights):
    return nights()
