"""Footage that comes late, changes or goes while it is scanned."""

import pytest

import vad
from tests.support.nights import name_of
from tests.support.scenes import clip
from vad.progress import Progress

LONG = name_of("yard", 0)


def during(stage, act):
    """Acts once, after the first result of a stage."""

    class Meddler(Progress):
        def begin(self, name, *_):
            self.is_due = name == stage

        def advance(self, _):
            if self.is_due:
                self.is_due = False
                act()

    return Meddler()


@pytest.mark.parametrize("stage", [pytest.param("Opening", marks=pytest.mark.slow), "Scanning"])
def test_a_file_replaced_in_mid_run(stage, night, footage, undisturbed, tmp_path):
    night.upload(LONG, clip(tmp_path / "draft.mp4", 130, [(20, 24)], seed=1, lane=0.2))
    first = night.scan(progress=during(stage, lambda: night.upload(LONG, footage / LONG)))
    assert [(p.path, p.kind) for p in first.problems] == [(LONG, "not finished")]
    assert LONG not in set(vad.query(night.store, "FROM videos").path)
    assert night.scan().exit_code == 0
    night.assert_equals(undisturbed)


def test_a_file_deleted_in_mid_run_leaves_no_rows_and_is_told_once(nights):
    night, without = nights(), nights()
    without.delete(LONG)
    without.scan()
    assert night.scan(progress=during("Scanning", lambda: night.delete(LONG))).exit_code == 1
    (problem,) = night.scan().problems
    assert (problem.path, problem.cause) == (LONG, "it was deleted before it had been scanned")
    night.assert_equals(without.store)
    night.delete(name_of("gate", 2))  # It was finished, and keeps its results.
    assert night.scan().problems == vad.status(night.store).problems == []
    night.assert_equals(without.store)


def test_a_late_upload_is_scanned_and_becomes_the_past_of_what_followed_it(
    night, footage, undisturbed
):
    night.delete(LONG)
    night.scan()
    night.upload(LONG, footage / LONG)
    assert night.scan().scored_videos == 3
    night.assert_equals(undisturbed)
    assert night.scan().scored_videos == 0
