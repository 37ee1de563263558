"""Two workers, one of them killed and then the whole run, against one undisturbed worker."""

import json
import shutil
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import vad
from tests.support.tools import command
from vad.fs.s3 import filesystem
from vad.learn.label_request import LabelRequest
from vad.learn.training_plan import plan_training
from vad.progress import Progress
from vad.recipe import load_recipe
from vad.store.store import Store
from vad.training.classifier import Classifier

# Twelve bags in batches of five: workers get unequal shares, and the last batch is short.
SETTINGS = [
    "encoder.model=test_resnet",
    "encoder.weights=random",
    "encoder.size=48",
    "detector.hidden=16",
    "detector.dropout=0",
    "training.precision=float32",
    "training.batch_size=5",
    "training.top_k=2",
    "training.epochs=3",
    "training.checkpoint_steps=4",
]


class RecordedProgress(Progress):
    def __init__(self):
        self.lines = []
        self.say = self.lines.append


def plan_of(store, *settings, labels=()):
    recipe = load_recipe("resnet50", [*SETTINGS, *settings])
    return plan_training(Store.open(str(store)), recipe, "resnet50", LabelRequest(labels))


@pytest.fixture(scope="module")
def alone(extracted, s3, running_ray, tmp_path_factory):
    """Trained from a bucket, and into it."""
    s3.create_bucket(Bucket="training")
    filesystem("s3://training").put(f"{extracted}/", "training/store", recursive=True)
    vad.train("s3://training/store", recipe="resnet50", settings=SETTINGS, workers=1)
    folder = tmp_path_factory.mktemp("alone")
    filesystem("s3://training").get("training/store/models/resnet50/", str(folder), recursive=True)
    return folder


@pytest.fixture(scope="module")
def troubled(extracted, running_ray, tmp_path_factory):
    store = shutil.copytree(extracted, tmp_path_factory.mktemp("troubled") / "store")
    arguments = ["train", store, "--recipe=resnet50", "--workers=2", "--cpus=2", "--gpus=0"]
    arguments += [f"--set={setting}" for setting in SETTINGS]
    driver = psutil.Popen(command(*arguments), stderr=subprocess.PIPE, text=True)
    lines, listeners, family = [], set(), []

    def read_until(words):
        while not (lines and lines[-1].startswith(words)):
            lines.append(driver.stderr.readline())
            assert lines[-1], lines

    try:
        read_until("Epoch 1:")
        for member in (family := driver.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                listeners |= {c.laddr.ip for c in member.net_connections() if c.status == "LISTEN"}
                if "RayTrainWorker" in " ".join(member.cmdline()):
                    victim = member
        victim.kill()
        read_until("A worker was lost")
        family = driver.children(recursive=True)
    finally:
        for process in (driver, *family):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        driver.communicate()
    assert not (store / "models/resnet50/model.json").exists()
    vad.train(
        store,
        recipe="resnet50",
        settings=SETTINGS,
        workers=2,
        progress=(shown := RecordedProgress()),
    )
    model = store / "models/resnet50"
    return SimpleNamespace(
        store=store, model=model, before=lines, after=shown.lines, listeners=listeners
    )


def logged(model, tag):
    (run,) = (model / "logs").iterdir()
    return {event.step: event.value for event in EventAccumulator(str(run)).Reload().Scalars(tag)}


def test_two_workers_take_the_steps_of_one(alone, troubled):
    for tag in ("train/loss", "train/gradient_norm", "train/learning_rate"):
        expected = logged(alone, tag)
        assert list(expected) == list(range(1, 10))
        found = logged(troubled.model, tag)
        assert {1, 2, 3, 9} <= set(found)
        assert found == pytest.approx({step: expected[step] for step in found}, rel=1e-4)

    plan = plan_of(troubled.store)
    start = Classifier(plan.job.recipe.encoder, plan.job.recipe.detector, plan.options)
    for file, part in (("encoder", start.backbone.network), ("head", start.head)):
        one, two = (load_file(m / f"{file}.safetensors") for m in (alone, troubled.model))
        moved = sum(np.abs(one[name] - t.numpy()).sum() for name, t in part.state_dict().items())
        apart = sum(np.abs(one[name] - two[name]).sum() for name in one)
        assert apart < 1e-3 * moved


def test_every_validation_frame_counts_once(alone, troubled):
    one, two = (json.loads((model / "model.json").read_text()) for model in (alone, troubled.model))
    paths = [entry["path"] for entry in one["split"] if entry["side"] == "validation"]
    sql = f"SELECT count(*) FROM frames JOIN videos USING (video_id) WHERE path IN {paths}"
    assert one["metrics"]["validation"]["frames"] == vad.query(troubled.store, sql).iloc[0, 0]
    assert two["metrics"]["validation"] == pytest.approx(one["metrics"]["validation"], rel=1e-4)


def test_a_killed_worker_and_a_killed_run_both_resume(troubled):
    resumed = [line for line in troubled.before + troubled.after if "Resuming after" in line]
    assert [3 <= int(line.split()[-2]) < 9 for line in resumed] == [True, True]
    assert not any(line.startswith("Epoch 1:") for line in troubled.after)


def test_no_checkpoint_is_left_behind(alone, troubled):
    assert not list((troubled.store / "_state/training").iterdir())
    assert not [
        f for f in filesystem("s3://training").find("training/store/_state/training") if "." in f
    ]


def test_training_listens_on_loopback_alone_and_is_quiet(troubled):
    assert {"127.0.0.1"} <= troubled.listeners <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    openings = {line.split()[0] for line in troubled.before}
    assert openings == {"Loading", "Starting", "Using", "Training", "Epoch", "A"}


def test_changed_data_or_settings_are_another_run(extracted, classes, tmp_path):
    labels = classes.parent / "labels.csv"
    (changed := tmp_path / "labels.csv").write_text(labels.read_text().replace("4,10", "4,9", 1))
    runs = [
        plan_of(extracted),
        plan_of(extracted, "training.learning_rate=0.01"),
        plan_of(extracted, "encoder.size=64"),
        plan_of(extracted, labels=[str(labels)]),
        plan_of(extracted, labels=[str(changed)]),
    ]
    assert len({plan.run for plan in runs}) == len(runs)
    assert plan_of(extracted).run == runs[0].run


def test_training_asks_a_cluster_for_what_it_lacks_and_gives_up_in_time(
    store, running_ray, monkeypatch
):
    """To a run, the tests' Ray is a cluster that might add nodes."""
    monkeypatch.setattr("vad.pipeline.shortage.LONGEST_WAIT_S", 1.0)
    with pytest.raises(vad.VadError, match=r"did not add nodes for 2 workers on GPU.* in 1 s"):
        vad.train(
            store,
            recipe="resnet50",
            settings=SETTINGS,
            gpus=2,
            progress=(shown := RecordedProgress()),
        )
    assert shown.lines[-1].startswith("Waiting up to 1 s for the cluster to add nodes")


@pytest.mark.parametrize(("platform", "backend"), [("linux", "nccl"), ("win32", "gloo")])
def test_gpus_talk_over_nccl_except_on_windows(platform, backend, shared_ray, monkeypatch):
    from vad.pipeline import process_group

    monkeypatch.setattr(process_group, "sys", SimpleNamespace(platform=platform))
    assert process_group.torch_config("scratch", has_gpus=True).backend == backend


@pytest.mark.slow
@pytest.mark.parametrize("kind", [KeyError, RuntimeError], ids=["at once", "after restarts"])
def test_a_bug_in_training_fails_the_run_with_its_traceback(kind, store, running_ray, monkeypatch):
    class Broken:
        """Stands for the task, and fails when a worker first uses it."""

        def __init__(self, *_):
            pass

        @property
        def options(self):
            raise kind("a bug")

    monkeypatch.setattr("vad.pipeline.fine_tune.FineTuningTask", Broken)
    monkeypatch.setattr("vad.pipeline.ray_train.RESTARTS", 1)
    with pytest.raises(Exception, match=r'(?s)Traceback.*raise kind\("a bug"\)') as caught:
        vad.train(store, recipe="resnet50", settings=SETTINGS)
    assert not isinstance(caught.value, vad.VadError)
