"""A real head and worker nodes, with jobs submitted as the docs say."""

import json
import os
import shlex
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load

import vad
from cluster.local import LocalCluster
from tests.support.cameras import wait_for
from tests.support.nights import Night, name_of, read_until, running
from tests.support.scenes import clip
from tests.support.tools import command

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
TRAINING = ["encoder.model=test_resnet", "encoder.weights=random", "encoder.size=48"]
TRAINING += ["detector.hidden=16", "detector.dropout=0", "training.precision=float32"]
TRAINING += ["training.batch_size=4", "training.epochs=3", "training.checkpoint_steps=2"]


@pytest.fixture
def cluster(tmp_path):
    (cluster := LocalCluster(tmp_path / "cluster")).start()
    yield cluster
    cluster.stop()


def submit(cluster, script, *arguments):
    """The submitter has no AWS settings: they must come from the nodes."""
    own = {
        name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "AWS_"))
    }
    ray = Path(sys.executable).with_name("ray")
    words = [ray, "job", "submit", "--working-dir", ".", "--", "python", f"jobs/{script}.py"]
    environment = own | cluster.environment | {"PYTHONUNBUFFERED": "1"}
    return running([*map(str, [*words, *arguments])], env=environment, cwd=ROOT)


def finish(job):
    output = job.communicate()[0]
    assert job.returncode == 0, output
    return output


def test_the_script_starts_a_private_cluster_and_stops_all_of_it(tmp_path):
    script = [sys.executable, ROOT / "cluster/local.py", "--folder", tmp_path]
    exports = subprocess.check_output([*script, "start", "--workers=2"], text=True)
    try:
        processes = [p for number in range(3) for p in LocalCluster(tmp_path).processes(number)]
        listeners = {
            c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"
        }
        assert listeners <= {"127.0.0.1", "::ffff:127.0.0.1"}
        address = dict(line.split("=") for line in shlex.split(exports)[1::2])[
            "RAY_API_SERVER_ADDRESS"
        ]
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(f"{address}/api/jobs/")
        assert (tmp_path / "token").read_text() not in exports
    finally:
        subprocess.check_call([*script, "stop"])
    wait_for(lambda: not any(p.is_running() and p.status() != "zombie" for p in processes), 10)


def test_a_node_killed_during_extract_and_during_score(cluster, night, undisturbed):
    source, store, *options, zone = night.arguments
    for script, arguments, folder in (
        ("extract", [source, store, *options, zone], "frames"),
        ("score", [store, *options], "features"),
    ):
        victim = cluster.add()
        with submit(cluster, script, *arguments) as job:
            wait_for(lambda folder=folder: night.has(folder), 180)
            cluster.kill(victim)
            latecomer = cluster.add()  # With no other node left, it must be this one that finishes.
            finish(job)
        cluster.kill(latecomer)
    night.assert_equals(undisturbed)


def test_decoding_feeds_a_gpu_node_that_joins_late(
    cluster, night, footage, undisturbed, s3, tmp_path
):
    """Ray is told of a GPU, and that node is made to use its CPU instead."""

    def objects(table):
        return s3.list_objects_v2(Bucket=night.bucket, Prefix=f"store-large/{table}/")["KeyCount"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "99")
        cluster.add()
        with submit(cluster, "scan", *night.arguments, "--gpus=1") as job:
            read_until(job, "Scanning")
            assert not night.has("features")
            no_gpu = "import vad.encoders.base as base; base.gpu_kind = lambda: None"
            (tmp_path / "sitecustomize.py").write_text(no_gpu)
            patch.setenv("PYTHONPATH", str(tmp_path))
            cluster.add(cpus=0, gpus=1)
            finish(job)
    night.assert_equals(undisturbed)

    # With enough footage to outlast the loading of the model, the two stages overlap.
    for number in range(30):
        night.upload(f"dock/part{number}.mp4", footage / name_of("gate", 0))
    night.store += "-large"
    with submit(cluster, "scan", *night.arguments) as job:
        wait_for(lambda: objects("features"), 300)
        decoded = objects("frames")
        wait_for(lambda: objects("frames") > decoded + 4)


def test_paths_that_workers_cannot_see_are_refused(cluster, night, footage, tiny, tmp_path):
    cluster.add()
    with submit(cluster, "scan", night.source, "results") as job:
        assert "results: would lie in the job's copy of --working-dir" in job.communicate()[0]
    # This path is another folder in each process, as a local path is on each machine.
    own, environment = "/proc/self/cwd", os.environ | cluster.environment
    environment.pop("RAY_AUTH_TOKEN", None)  # That of the tests' own Ray.
    for cwd, source, store, cause in (
        (footage, f"{own}/gate", night.store, "cannot see this folder; use S3"),
        (tmp_path, night.source, f"{own}/store", "cannot see this store; use S3"),
    ):
        with running(command("extract", source, store), env=environment, cwd=cwd) as run:
            output = run.communicate()[0]
        assert run.returncode == 2 and cause in output and "Opening" not in output, output


def test_a_node_killed_during_training(cluster, s3, tiny, tmp_path):
    for number in range(20):
        label, lane = [("Normal", 0.72), ("Climbing", 0.05)][number % 2]
        clip(tmp_path / "classes" / label / f"{number}.mp4", 12, [(4, 10)], seed=number, lane=lane)
    night = Night(s3, tiny).with_footage(tmp_path / "classes")
    vad.extract(night.source, night.store)
    vad.train(night.store, recipe="resnet50", name="calm", settings=TRAINING, workers=1)
    victim, _ = cluster.add(), cluster.add()
    options = [
        "--recipe=resnet50",
        "--name=troubled",
        "--workers=2",
        *(f"--set={s}" for s in TRAINING),
    ]
    with submit(cluster, "train", night.store, *options) as job:
        wait_for(lambda: night.has("models/troubled/logs"), 300)
        cluster.kill(victim)
        cluster.add()
        assert "A worker was lost" in finish(job)

    def read(model, file):
        return s3.get_object(Bucket=night.bucket, Key=f"store/models/{model}/{file}")["Body"].read()

    calm, troubled = (json.loads(read(m, "model.json"))["metrics"] for m in ("calm", "troubled"))
    assert troubled["validation"] == pytest.approx(calm["validation"], abs=1e-4)
    for file in ("encoder.safetensors", "head.safetensors"):
        one, other = load(read("calm", file)), load(read("troubled", file))
        assert max(np.abs(one[name] - other[name]).max() for name in one) < 1e-4
