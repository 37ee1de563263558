"""Training, scoring with and evaluating models. test_ray_train.py has the distributed runs."""

import json
import shutil
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

import vad
from tests.support.scenes import clip
from tests.support.tools import snapshot
from vad.cli.main import main
from vad.detectors.fitting.dataset import FitResult
from vad.detectors.learnt import Learnt
from vad.errors import InputError
from vad.parts import PARTS
from vad.training.fine_tuning import FineTuner


@pytest.fixture(scope="module")
def labels(classes):
    return classes.parent / "labels.csv"


@pytest.fixture(scope="module")
def probe(tiny, tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "small-probe.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(tiny.read_text()) | {"base": "probe"}))
    return path


@pytest.fixture(scope="module")
def trained(extracted, labels, probe, tmp_path_factory):
    store = shutil.copytree(extracted, tmp_path_factory.mktemp("trained") / "store")
    vad.train(store, recipe=probe, name="one", labels=labels)
    vad.score(store, model="one")
    return store


@pytest.fixture
def own(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "own")


@pytest.fixture
def without_ray_train(running_ray, monkeypatch, tmp_path):
    """The same loop in this process, which saves each test most of a minute.

    The driver still asks Ray what it has, so the tests share one Ray and start none of their own.
    """

    class Alone:
        rank, world_size, device = 0, 1, torch.device("cpu")

        def __init__(self, frame_index, callback):
            self.read_frames = lambda samples: (
                frame_index.read(s.video_id, s.frames) for s in samples
            )
            self.report, self.save_checkpoint = callback, lambda write: write(folder)

    @contextmanager
    def last_checkpoint(plan, task, scaling, callback):
        FineTuner(task, Alone(plan.frame_index, callback)).run()
        yield folder

    (folder := tmp_path / "checkpoint").mkdir()
    monkeypatch.setattr("vad.pipeline.ray_train.last_checkpoint", last_checkpoint)
    yield
    shutil.rmtree(folder)


def card_of(store, name):
    return json.loads((store / "models" / name / "model.json").read_text())


def scores(store, name):
    sql = f"""SELECT path, start_s, score FROM timelines JOIN videos USING (video_id)
              WHERE recipe = '{name}' ORDER BY ALL"""
    return vad.query(store, sql)


@pytest.mark.parametrize(
    ("recipe", "weights"),
    [
        ("resnet50", "pretrained"),
        pytest.param("vit-b16", "pretrained", marks=pytest.mark.slow),
        pytest.param("vgg19", "random", marks=pytest.mark.slow),
        pytest.param("efficientnet-b7", "random", marks=pytest.mark.slow),
    ],
)
def test_each_backbone_trains_saves_loads_and_scores(store, recipe, weights, without_ray_train):
    settings = {"encoder.weights": weights, "encoder.size": 32, "training.epochs": 1}
    settings |= {"encoder.precision": "float32", "training.precision": "float32"}
    model = vad.train(store, recipe=recipe, settings=settings | {"training.top_k": 1})
    files = {path.name for path in (store / "models" / recipe).iterdir()}
    assert files == {"model.json", "encoder.safetensors", "head.safetensors", "logs"}
    assert vad.score(store, model=recipe).scored_videos == 20

    # The saved model gives the validation videos the very scores that training saw.
    peaks = scores(store, recipe).groupby("path").score.max()
    split = [entry for entry in card_of(store, recipe)["split"] if entry["side"] == "validation"]
    right = [peaks[e["path"]] if e["label"] == "Climbing" else 1 - peaks[e["path"]] for e in split]
    assert -np.log(right).mean() == pytest.approx(model.metrics["validation"]["loss"], rel=1e-3)
    shutil.rmtree(store)


def test_fine_tuning_learns_and_stops_early(store, labels, without_ray_train):
    settings = ["encoder.model=resnet18.a1_in1k", "encoder.size=64", "training.epochs=40"]
    settings += ["training.patience=1", "training.head_learning_rate=0.01", "training.batch_size=4"]
    metrics = vad.train(store, recipe="resnet50", labels=labels, settings=settings).metrics
    assert len(metrics["epochs"]) == metrics["best_epoch"] + 1 < 40
    result = vad.evaluate(store, labels=labels).results[0]
    assert result.metrics["frame_auc"].value > 0.9


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_follows_full_precision(store, dtype, without_ray_train, monkeypatch):
    """A CPU without these types emulates them, which exercises the loss scaling too."""
    settings = ["encoder.model=test_vit", "encoder.weights=random", "encoder.size=32"]
    settings += ["training.epochs=3", "training.batch_size=4", "detector.dropout=0"]
    monkeypatch.setattr("vad.encoders.devices.fastest_dtype", lambda device: dtype)

    def losses(precision):
        chosen = [*settings, f"training.precision={precision}"]
        model = vad.train(store, recipe="vit-b16", name=precision, settings=chosen)
        return [epoch["loss"] for epoch in model.metrics["epochs"]]

    mixed, full = losses("auto"), losses("float32")
    assert full != mixed == pytest.approx(full, rel=0.05)


def test_a_probe_finds_the_incidents_of_videos_that_it_never_saw(trained, own, labels, tmp_path):
    # The model's own threshold is its weakest validation incident's score, so rounding decides
    # whether a like incident passes it. This one lies midway between the two kinds.
    vad.score(own, model="one", settings=["events.threshold=0.62"])
    evaluation = vad.evaluate(own, labels=labels, out=tmp_path)
    unseen = {e["path"] for e in card_of(trained, "one")["split"] if e["side"] == "test"}
    model, *trivial = evaluation.results
    assert set(model.peaks) == unseen
    assert (evaluation.videos, evaluation.left_out_as_trained_on) == (4, 16)
    assert model.metrics["video_auc"].value == 1
    assert model.metrics["false_events_per_hour"].value == 0
    assert model.metrics["event_recall"].value == 1
    assert [result.metrics["video_auc"].value for result in trivial] == [0.5, 0.5, 0.5, 1]
    assert json.loads((tmp_path / "metrics.json").read_text())["results"][0]["name"] == "one"
    assert {p.stem for p in tmp_path.glob("*.png")} == {
        "roc",
        "precision-recall",
        "events",
        "confusion",
    }
    assert set(vad.events(trained, label="climbing").reason) == {
        "resembles the examples of Climbing"
    }


class NearestMean(Learnt):
    name: str = "nearest-mean"

    def fit(self, dataset, options):
        by_class = [[] for _ in self.classes]
        for segment, rows in zip(dataset.train, dataset.read(dataset.train), strict=True):
            by_class[segment.label].append(rows[:])
        return FitResult({"means": np.array([np.vstack(rows).mean(axis=0) for rows in by_class])})

    def logits(self, arrays, inputs):
        return -np.linalg.norm(inputs[:][:, None] - arrays["means"], axis=2)


def test_a_method_that_learns_is_one_class_and_its_line_in_parts(store, labels, monkeypatch):
    monkeypatch.setitem(PARTS["detector"], "nearest-mean", NearestMean)
    settings = {"encoder.name": "tests.support.own_encoders:Colours", "encoder.bands": 8}
    settings["detector.name"] = "nearest-mean"
    model = vad.train(store, recipe="probe", labels=labels, settings=settings)
    assert model.metrics["validation"]["auc"] > 0.5
    assert vad.score(store, model="probe").scored_videos == 20


def test_the_test_videos_sway_nothing_in_a_model(own, labels, probe):
    tests = [e["path"] for e in card_of(own, "one")["split"] if e["side"] == "test"]
    ids = vad.query(own, "FROM videos").set_index("path").video_id[tests]
    for path in [path for video_id in ids for path in own.glob(f"[fm]*/*/{video_id}-*")]:
        path.unlink()
    vad.train(own, recipe=probe, name="two", labels=labels)
    assert card_of(own, "two") == card_of(own, "one")


def test_a_model_is_neither_trained_twice_nor_lost_unasked(own, labels, probe):
    before = snapshot(own)
    assert vad.train(own, recipe=probe, name="one", labels=labels).was_trained_before
    with pytest.raises(InputError, match="other data or with other settings"):
        vad.train(own, recipe=probe, name="one")
    assert snapshot(own) == before
    events = vad.events(own)
    vad.train(own, recipe=probe, name="one", overwrite=True)
    assert vad.events(own).equals(events) and len(events)
    assert vad.score(own, model="one").scored_videos == 20


def test_evaluating_keeps_the_settings_that_a_model_scored_with(own, labels):
    vad.score(own, model="one", settings=["events.threshold=0.123"])
    before = snapshot(own / "timelines")
    assert vad.evaluate(own, labels=labels).results[0].threshold == 0.123
    assert snapshot(own / "timelines") == before


def test_the_list_says_when_it_mixes_earlier_settings_in(own, capsys):
    vad.score(own, model="one", settings=["events.threshold=0.1"], camera="Normal")
    with pytest.raises(SystemExit):
        main(["events", str(own), "--model", "one"])
    assert "Scored with earlier settings: 10 videos" in capsys.readouterr().out


def test_an_ensemble_is_the_mean_of_its_models(own, labels, probe):
    vad.train(
        own,
        recipe=probe,
        name="two",
        labels=labels,
        settings=["training.pooling=frames", "training.balance=no"],
    )
    assert vad.score(own, model=["two", "one"]).recipe == "one-and-two"
    one, two, both = (scores(own, name).score for name in ("one", "two", "one-and-two"))
    assert not np.allclose(one, two, atol=1e-3)
    assert np.allclose(both, (one + two) / 2, atol=1e-6)
    assert set(vad.events(own, model=["two", own / "models/one"]).recipe) == {"one-and-two"}
    names = [result.name for result in vad.evaluate(own, labels=labels).results[:3]]
    assert names == ["one", "one-and-two", "two"]


def test_a_model_scores_another_store_and_knows_its_training_videos_there(
    trained, classes, tmp_path
):
    model = shutil.copytree(trained / "models/one", tmp_path / "Sent Over")
    source, other = shutil.copytree(classes, tmp_path / "renamed"), tmp_path / "other"
    for path in list(source.glob("*/*")):
        path.rename(path.with_stem(f"{path.stem}-copy"))
    vad.extract(source / "Normal/0-copy.mp4", other, settings=["sampler.window_s=4"])
    with pytest.raises(
        InputError, match=r"no frames .* the model sent-over needs; run `vad extract"
    ):
        vad.score(other, model=model)
    vad.scan(source, other, model=model)
    theirs = scores(other, "sent-over").assign(path=lambda t: t.path.str.replace("-copy", ""))
    pd.testing.assert_frame_equal(theirs, scores(trained, "one"), atol=1e-3)
    assert vad.evaluate(other).left_out_as_trained_on == 16


def test_a_class_folders_history_does_not_reach_the_figures(tiny, tmp_path):
    for name in ("Normal/1", "Normal/2", "Climbing/1", "Climbing/2"):
        clip(tmp_path / f"classes/{name}.mp4", 12, [(1, 5)])
    vad.scan(tmp_path / "classes", store := tmp_path / "store", recipe=tiny)
    with_history = scores(store, "tiny").groupby("path").score.max()
    evaluation = vad.evaluate(store, recipe="tiny")
    peaks = pd.Series(evaluation.results[0].peaks)
    is_same = np.isclose(peaks, with_history[peaks.index], rtol=1e-3)
    assert set(peaks.index[is_same]) == {"Normal/1.mp4", "Climbing/1.mp4"}  # They have no past.
    assert any("4 videos in class folders got no camera history" in n for n in evaluation.notes)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda card: card | {"format_version": 2}, "has model format 2.*upgrade vad"),
        (lambda card: {}, "not a model of vad"),
        (lambda card: card | {"encoder_identity": "other"}, "not that encoder"),
    ],
)
def test_a_model_that_cannot_be_trusted_is_refused(own, damage, message):
    (own / "models/one/model.json").write_text(json.dumps(damage(card_of(own, "one"))))
    with pytest.raises(InputError, match=message):
        vad.score(own, model="one")


def test_damaged_weights_are_refused_before_any_work(own):
    (own / "models/one/head.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"head\.safetensors: is damaged"):
        vad.score(own, model="one", rescore=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --recipe default", "needs no training"),
        ("train --recipe probe --name My.Model", "such as my-model"),
        ("train --recipe probe --name default", "name of a recipe's results"),
        ("train --recipe probe --labels absent.csv", "absent.csv: no such file"),
        ("train --recipe probe --set sampler.keep=2", "holds no frames of Climbing/"),
        ("train --recipe resnet50 --workers 0", "should be 1 or more"),
        ("train --recipe resnet50 --workers 9999", "--workers 9999: this machine has"),
        ("train --recipe resnet50 --gpus 9999", "--gpus 9999: this machine has"),
        (
            "train --recipe vgg19 --workers 2 --cpus 2 --gpus 0 --set training.batch_size=1",
            "raise it",
        ),
        ("score --recipe resnet50", "learns from labels"),
        ("score --model none", "no such model, by name or folder; the store has one"),
        ("score --model one --set detector.classes=[a,b]", "are fixed"),
    ],
)
def test_bad_input_gets_one_line_before_ray_starts(
    trained, arguments, message, monkeypatch, capsys
):
    monkeypatch.setitem(sys.modules, "ray", None)  # Any use of it would fail.
    command, *options = arguments.split()
    with pytest.raises(SystemExit) as stop:
        main([command, str(trained), *options])
    (line,) = capsys.readouterr().err.splitlines()
    assert (stop.value.code, message in line) == (2, True), line


def test_the_table_says_what_was_left_out(trained, labels, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["evaluate", str(trained), "--labels", str(labels), "--out", str(tmp_path)])
    text = capsys.readouterr().out
    for words in ("Left out: 16 videos that a model trained", "anomaly-only AUC", "video length"):
        assert words in text
