"""bilstm, translownet, violence-svm and novelty, from footage to events."""

import shutil

import av
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import vad
from tests.support.scenes import backdrop, clip, crossing, encode, save
from tests.support.tools import assert_same_rows
from vad.errors import InputError

PICTURES, CLIPS = (f"tests.support.own_encoders:{name}" for name in ("Colours", "ClipMeans"))
SMALL = {"encoder.size": 32, "encoder.precision": "float32"}
QUICK = {"training.epochs": 10, "training.head_learning_rate": 0.01}
# Its tests use one CPU: on pictures this small, a second thread costs more than it saves.
RESNET = SMALL | {"encoder.model": "resnet18.a1_in1k", "sum_of": 5}


def scores(store, path):
    sql = f"SELECT score FROM timelines JOIN videos USING (video_id) WHERE path = '{path}'"
    return vad.query(store, f"{sql} ORDER BY start_s").score.to_numpy()


def barred_if_odd(number, duration_s, span_s):
    """A box crosses during the span. In an odd-numbered clip, orange bars then fill the view.

    The incident of `classes` is only the box's place. A ResNet's average over the picture all but
    loses that, so the processor's rounding would decide a test.
    """
    bars = np.zeros((120, 160, 3), np.uint8)
    bars[:, np.arange(160) % 32 < 16] = (0, 75, 190)
    pictures = list(crossing(duration_s, [span_s], (160, 120), 5, lane=0.3 + number // 2 / 100))
    if number % 2:
        span = slice(5 * span_s[0], 5 * span_s[1])
        pictures[span] = [picture // 4 + bars for picture in pictures[span]]
    return encode(pictures, fps=5)


@pytest.fixture(scope="module")
def small_copies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("barred")
    for number in range(20):
        label = ["Normal", "Climbing"][number % 2]
        save(folder / label / f"{number}.mp4", barred_if_odd(number, 8, (2, 6)))
    vad.extract(folder, store := tmp_path_factory.mktemp("copies"), recipe="bilstm")
    return store


def test_bilstm_learns_from_folders_and_finds_the_moment(small_copies, tmp_path):
    store = shutil.copytree(small_copies, tmp_path / "store")
    vad.train(store, recipe="bilstm", settings=RESNET | QUICK, cpus=1)
    assert vad.evaluate(store, cpus=1).results[0].metrics["video_auc"].value == 1
    # The clips share a view, so they count as one recording, whose events would be merged.
    vad.score(store, model="bilstm", settings={"events.merge_gap_s": 1, "events.pad_s": 0})
    events = vad.events(store)
    assert set(events.camera) == set(events.label) == {"Climbing"} and len(events) == 10
    assert events.peak_s.between(2, 5).all()


def test_the_small_copies_can_be_kept_as_files(small_copies, classes, tmp_path):
    copies = vad.copies(small_copies, tmp_path / "small", camera="Climbing")
    with av.open(tmp_path / "small/Climbing/1.mp4") as file:
        frames = list(file.decode(video=0))
    assert (len(copies), len(frames), frames[0].width, frames[0].height) == (10, 40, 80, 60)
    with pytest.raises(InputError, match="is not empty"):
        vad.copies(small_copies, classes)


def test_translownet_is_causal_with_a_users_encoder_and_boxes_the_mover(classes, tmp_path):
    store, settings = tmp_path / "store", {"sampler.every": 2, "encoder.name": CLIPS}
    vad.extract(classes, store, recipe="translownet", settings=settings)
    vad.train(store, recipe="translownet", settings=settings | QUICK)
    for name, later in (("calm", []), ("busy", [(16, 20)])):
        clip(tmp_path / f"new/{name}.mp4", 24, [(4, 10), *later], lane=0.05)
    clip(tmp_path / "new/one-frame.mp4", 0.2)
    vad.scan(tmp_path / "new", other := tmp_path / "other", model=store / "models/translownet")
    calm, busy = scores(other, "calm.mp4"), scores(other, "busy.mp4")
    assert np.array_equal(calm[:16], busy[:16]) and busy[16:20].max() > calm[16:20].max() + 0.3
    assert len(vad.query(other, "SELECT DISTINCT video_id FROM features")) == 3
    box = vad.events(other).box[0]
    assert (box["y0"], box["y1"]) == pytest.approx((0.05, 0.3), abs=0.04)


def test_violence_svm_is_stored_as_arrays_and_scores(tmp_path):
    rows = ["video,label,start_s,end_s,group"]
    for number in range(20):
        label, times = [("Normal", ","), ("Arson", "0,4")][number % 2]
        save(tmp_path / f"site/{number}.mp4", barred_if_odd(number, 4, (0, 4)))
        rows.append(f"{number}.mp4,{label},{times},site{number // 2}")
    store, labels = tmp_path / "store", save(tmp_path / "labels.csv", "\n".join(rows).encode())
    vad.extract(tmp_path / "site", store, recipe="violence-svm")
    vad.train(store, recipe="violence-svm", labels=labels, settings=RESNET | {"sum_of": 1}, cpus=1)
    assert "support" in load_file(store / "models/violence-svm/head.safetensors")
    assert vad.evaluate(store, labels=labels).results[0].metrics["frame_auc"].value > 0.95
    vad.score(store, model="violence-svm")
    normal, arson = ([scores(store, f"{n}.mp4").max() for n in range(r, 20, 2)] for r in (0, 1))
    assert min(arson) > max(normal) + 0.3


@pytest.mark.parametrize("recipe", ["probe", "resnet50"])
def test_a_key_frame_recipe_takes_a_users_encoder_too(store, recipe):
    vad.train(store, recipe=recipe, settings={"encoder.name": PICTURES, "encoder.bands": 8} | QUICK)
    assert vad.evaluate(store).results[0].metrics["video_auc"].value == 1


def street(duration_s, odd=(), seed=0):
    """A patterned band slides along the bottom; at the odd times, a box crosses high and fast."""
    still, band = backdrop(96, 64, seed), backdrop(96, 64, seed=9)[46:60]
    routine = (
        np.vstack([still[:46], np.roll(band, number, axis=1), still[60:]])
        for number in range(5 * duration_s)
    )
    boxes = (picture == 255 for picture in crossing(duration_s, odd, (96, 64), 5, seed, 0.2))
    return encode(
        (np.maximum(p, box * np.uint8(255)) for p, box in zip(routine, boxes, strict=True)), fps=5
    )


def test_novelty_starts_from_nothing_however_the_file_is_cut(tmp_path):
    save(tmp_path / "street/gate.mp4", street(190, [(165, 168)]))
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    vad.scan(tmp_path / "street", whole, recipe="novelty")
    vad.scan(tmp_path / "street", cut, recipe="novelty", settings={"chunk_s": 60})
    assert_same_rows(whole, cut, ignoring=["heat"])
    (event,) = vad.events(whole).itertuples()
    heat = np.stack(event.heat)
    assert 164 <= event.peak_s <= 168 and event.box["y1"] < 0.7
    assert heat.shape == (20, 30) and heat[3:10].max() == heat.max() > 127


def test_novelty_learns_each_view_from_normal_footage_and_is_measured_on_masks(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        save(tmp_path / f"site/Train/{name}.mp4", street(36, seed=seed))
    for name, seed in (("known", 1), ("unknown", 4)):
        save(tmp_path / f"site/Test/{name}.mp4", street(12, [(6, 9)], seed))
    masks = np.array([p[..., 0] == 255 for p in crossing(12, [(6, 9)], (96, 64), 5, lane=0.2)])
    np.savez(tmp_path / "masks.npz", known=masks)
    vad.extract(tmp_path / "site", store := tmp_path / "store", recipe="novelty")
    trained = vad.train(store, recipe="novelty", name="site")
    assert trained.metrics["views"] == 2
    (problem,) = vad.score(store, model="site", camera="Test").problems
    assert problem.path == "Test/unknown.mp4" and "not trained on this view" in problem.cause
    assert "only 24 s of footage" in problem.cause
    with pytest.raises(InputError, match=r"It has frames made with --set step_s=1\.0"):
        vad.train(store, recipe="novelty", name="other", settings=["step_s=0.5"])
    assert vad.events(store).path.tolist() == ["Test/known.mp4"]  # The other has no past yet.
    figures = vad.evaluate(store, masks=tmp_path / "masks.npz").results[0].metrics
    assert figures["frame_auc"].value > 0.95
    assert figures["pixel_auc"].value > 0.6  # Only the edges of a plain box are seen to move.


def test_decord_finds_the_same_and_leaves_what_it_refuses_to_pyav(tiny, tmp_path):
    pytest.importorskip("decord", reason="decord has no wheel for this machine")
    save(tmp_path / "site/a.mp4", encode())
    save(tmp_path / "site/b.avi", encode(form="avi"))
    source, store = tmp_path / "site", tmp_path / "store"
    summary = vad.extract(source, store, settings=["decoder=decord"])
    assert [(p.path, p.kind) for p in summary.problems] == [("b.avi", "not finished")]
    assert vad.extract(source, store).exit_code == 0
    sql = "SELECT list(start_s ORDER BY start_s) AS steps FROM motion GROUP BY sampler, video_id"
    steps = pd.Series(map(tuple, vad.query(store, sql).steps))
    assert len(steps) == 3 and steps.nunique() == 1
