"""The files under cluster/, against the schemas of those who read them."""

import shlex
from pathlib import Path

import kubernetes_validate
import pytest
import typer.main
import yaml

from vad.cli.main import app

CLUSTER = Path(__file__).parents[1] / "cluster"
KUBERNETES = "1.33"


def test_the_nightly_resources_are_valid_kubernetes():
    for resource in yaml.safe_load_all((CLUSTER / "kuberay/nightly.yaml").read_text()):
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)


@pytest.mark.parametrize("name", ["scan", "train"])
def test_a_ray_job_has_valid_pods_and_a_command_that_vad_takes(name):
    job = yaml.safe_load((CLUSTER / f"kuberay/{name}.yaml").read_text())["spec"]
    cluster = job["rayClusterSpec"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}} | group["template"]
        kubernetes_validate.validate(pod, KUBERNETES, strict=True)
    _, script, *arguments = shlex.split(job["entrypoint"])
    assert (CLUSTER.parent / script.removeprefix("/app/")).is_file()
    given = typer.main.get_command(app).commands[name].make_context(name, arguments).params
    assert given["gpus"] == cluster["workerGroupSpecs"][-1]["maxReplicas"]


def test_rays_own_loader_takes_the_launcher_file():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((CLUSTER / "aws/cluster.yaml").read_text()))
    validate_config(config)
    assert set(config["available_node_types"]) == {"head", "decode", "encode"}
