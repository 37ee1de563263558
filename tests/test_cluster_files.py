"""The files under cluster/, against the schemas of those who read them."""

import json
import re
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
    head, submitter = cluster["headGroupSpec"]["template"], job["submitterPodTemplate"]
    for template in (head, submitter, *(g["template"] for g in cluster["workerGroupSpecs"])):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}} | template
        kubernetes_validate.validate(pod, KUBERNETES, strict=True)
    for template in (head, submitter):  # The job does not outlive either.
        annotations = template["metadata"]["annotations"]
        assert annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
        assert annotations["karpenter.sh/do-not-disrupt"] == "true"
        assert template["spec"]["nodeSelector"] == {"eks.amazonaws.com/capacityType": "ON_DEMAND"}
    assert submitter["spec"]["restartPolicy"] == "Never"  # A Job refuses the default, Always.
    _, script, *arguments = shlex.split(job["entrypoint"])
    assert (CLUSTER.parent / script.removeprefix("/app/")).is_file()
    given = typer.main.get_command(app).commands[name].make_context(name, arguments).params
    assert given["gpus"] == cluster["workerGroupSpecs"][-1]["maxReplicas"]


def test_rays_own_loader_takes_the_launcher_file():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((CLUSTER / "aws/cluster.yaml").read_text()))
    validate_config(config)
    assert set(config["available_node_types"]) == {"head", "decode", "encode"}
    # For a node type without a group, the launcher makes one that admits SSH from anywhere.
    for node_type in config["available_node_types"].values():
        assert node_type["node_config"]["SecurityGroupIds"]


def test_the_image_has_what_rays_launcher_needs_and_the_locked_versions():
    text = (CLUSTER / "Dockerfile").read_text()
    assert "ENV HOME=/home/ray" in text and "openssh-client" in text
    assert all("-c requirements.lock" in line for line in re.findall("pip install.*", text))
    sent = re.findall("!(.+)", (CLUSTER / "Dockerfile.dockerignore").read_text())
    for names in re.findall(r"^COPY (.+) \S+$", text, re.MULTILINE):
        assert all(name in sent and (CLUSTER.parent / name).exists() for name in names.split())


def test_the_policy_allows_the_keys_of_encrypted_buckets():
    policy = json.loads((CLUSTER / "aws/s3-policy.json").read_text())
    on_keys = [each["Action"] for each in policy["Statement"] if ":kms:" in each["Resource"]]
    assert on_keys == ["kms:Decrypt", ["kms:Decrypt", "kms:GenerateDataKey"]]
