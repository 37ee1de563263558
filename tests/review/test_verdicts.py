import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vad
from tests.support.scenes import clip
from tests.support.site import SETTINGS
from tests.support.tools import run_vad
from vad.detectors.reranked import shifted
from vad.review.index import ReviewIndex
from vad.review.item import item_between
from vad.store.store import Store

ALERTS = "cameras: {'*': {zones: {all: {alert: always}}}}"


def verdicts(store, **options):
    found = vad.events(store, **options).dropna(subset="verdict")
    return sorted(zip(found.camera.str[:4], found.verdict, strict=True))


def test_verdicts_outlive_a_rescore_but_a_false_one_never_hides_more(store, events, tiny, tmp_path):
    vad.mark(store, events["gate 00:07"], "false")
    vad.mark(store, events["gate 03:02"], "false")
    vad.mark(store, events["atti"], "real", label="Trespass")
    # The gate's first two events are now one, of which only a part was seen.
    vad.score(store, recipe=tiny, settings={"events.merge_gap_s": 30})
    assert verdicts(store) == [("atti", "real"), ("gate", "false")]
    (nothing := tmp_path / "cameras.yaml").write_text("cameras: {attic: loft}")
    vad.score(store, recipe=tiny, settings={"events.threshold": 1}, cameras_file=nothing)
    assert vad.events(store).empty
    assert sorted(vad.query(store, "FROM verdicts").camera) == ["gate", "gate", "loft"]
    (row,) = vad.export(store, tmp_path / "out").rows
    assert (row["camera"], row["label"], row["verdict"]) == ("loft", "Trespass", "real")


def test_two_reviewers_lose_none_of_each_others_verdicts(store, events):
    one, other = (ReviewIndex(Store.open(str(store))) for _ in range(2))
    one.mark(one.event(events["atti"]), "real")
    other.mark(other.event(events["gate 00:07"]), "real")
    one.mark(one.event(events["gate 00:07"]), "false")
    assert verdicts(store) == [("atti", "real"), ("gate", "false")]
    assert len(vad.query(store, "FROM verdicts")) == 2


def test_a_verdict_does_not_pass_to_other_footage_of_the_same_name(tiny, tmp_path):
    (cameras := tmp_path / "cameras.yaml").write_text(ALERTS)
    clip(tmp_path / "site/door/hiv00001.mp4", seed=0)
    vad.scan(tmp_path / "site", store := tmp_path / "store", recipe=tiny, cameras_file=cameras)
    (old,) = vad.events(store).event_id
    vad.mark(store, old, "false")
    clip(tmp_path / "site/door/hiv00001.mp4", seed=1)
    vad.scan(tmp_path / "site", store, recipe=tiny)
    found = vad.events(store).set_index("event_id").verdict
    assert len(found) == 2 and found.dropna().to_dict() == {old: "false"}


@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(-50, 50)), min_size=1, max_size=20),
    st.floats(0.01, 0.99),
)
def test_no_shift_takes_a_step_across_the_threshold(steps, threshold):
    scores, shifts = np.array(steps).T
    moved = shifted(scores, shifts, threshold)
    assert list(moved >= threshold) == list(scores >= threshold)
    assert ((moved - scores) * shifts >= -1e-4).all() and ((moved >= 0) & (moved <= 1)).all()
    assert shifted(scores, 0 * shifts, threshold) == pytest.approx(scores, abs=1e-5)


@pytest.mark.parametrize("real", ["lobby", "street"])
def test_the_next_night_puts_first_what_is_like_the_real_events(real, tiny, tmp_path):
    (cameras := tmp_path / "cameras.yaml").write_text(ALERTS)

    def night(day, **options):
        for seed, camera in enumerate(["lobby", "street"]):
            path = tmp_path / f"site/{camera}/202603{day}_220000.mp4"
            clip(path, 50, [(day, day + 3), (day + 20, day + 23)], seed=seed)
        vad.scan(tmp_path / "site", tmp_path / "store", cameras_file=cameras, **options)

    night(14, recipe=tiny, settings=SETTINGS)
    for event in vad.events(store := tmp_path / "store").itertuples():
        vad.mark(store, event.event_id, "real" if event.camera == real else "false")
    trained = vad.train(store, recipe="probe")
    assert trained.metrics["verdicts"] == {"real": 2, "false": 2}
    night(15, model="probe")
    vad.score(store, model="probe")
    assert list(vad.events(store).recipe) == ["probe"] * 8
    tonight = vad.events(store, model="probe", since="2026-03-15")
    assert list(tonight.camera == real) == [True, True, False, False]
    assert tonight.score[1] > tonight.score[2]


def test_training_says_which_labels_it_used(store, events):
    with pytest.raises(vad.InputError, match="no event is marked yet"):
        vad.train(store, recipe="probe")
    vad.mark(store, events["atti"], "real")
    done = run_vad("train", store, "--recipe", "probe")
    assert "1 real, 0 false" in done.stdout and "vad score" in done.stdout
    assert vad.train(store, recipe="probe").was_trained_before
    vad.mark(store, events["gate 00:07"], "false")
    with pytest.raises(vad.InputError, match="--overwrite"):
        vad.train(store, recipe="probe")
    with pytest.raises(vad.InputError, match="no folder of the footage is the normal class"):
        vad.train(store, recipe="probe", name="other", verdicts=False)


def test_a_moment_can_be_confirmed_but_not_dismissed(store, events):
    index = ReviewIndex(Store.open(str(store)))
    event = index.event(events["gate 00:07"])
    index.mark(event, "real")
    moment = item_between(
        event.timeline, event.peak_time, event.peak_time + 1, event.video_id, event.peak_s
    )
    with pytest.raises(vad.InputError, match="only an event"):
        index.mark(moment, "false")
    index.mark(moment, "real")
    assert sorted(vad.query(store, "SELECT round(end_s - start_s) AS s FROM verdicts").s) == [1, 10]
