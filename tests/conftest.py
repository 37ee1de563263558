import os
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import settings

from tests.support.s3_server import SeaweedFS, client_environment, free_ports
from vad.pipeline.ray_session import ray_session
from vad.scan import executor
from vad.video.decoder_process import thread_decoder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Set before Ray starts, so that its workers inherit it, and so that no test can reach real S3.
(S3_PORT,) = free_ports(1)
os.environ.update(client_environment(S3_PORT))
for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "RAY_ADDRESS"):
    os.environ.pop(name, None)
# Scans run in the test's own process, unless it uses `on_ray` or `shared_ray`.
os.environ["VAD_EXECUTOR"] = "in-process"


@pytest.fixture(scope="session", autouse=True)
def one_decoder_for_many_scans():
    """Saves most of a second for each scan. Only a change of environment replaces the decoder."""
    started_with = {}

    def start(self, workload):
        environment = os.environ | {"PYTEST_CURRENT_TEST": "", "cwd": str(Path.cwd())}
        if started_with != environment:
            thread_decoder().close()
            started_with.clear()
            started_with.update(environment)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(executor, "thread_decoder", lambda: SimpleNamespace(close=lambda: None))
        patch.setattr(executor.InProcessExecutor, "start", start)
        yield


@pytest.fixture(scope="session")
def running_ray():
    with ray_session(cpus=2, use_gpus=False):
        yield


@pytest.fixture
def on_ray(monkeypatch):
    """Every scan uses Ray, however small it is. A command then starts a Ray of its own."""
    monkeypatch.setenv("VAD_EXECUTOR", "ray")


@pytest.fixture
def shared_ray(running_ray, on_ray):
    """Every scan in this process uses the one Ray that the tests share."""


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with SeaweedFS(tmp_path_factory.mktemp("s3"), S3_PORT) as server:
        yield server


@pytest.fixture(scope="session")
def s3(s3_server):
    return s3_server.client()


@pytest.fixture
def new_bucket(s3):
    def create():
        s3.create_bucket(Bucket=(name := f"bucket-{uuid.uuid4().hex[:8]}"))
        return name

    return create


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A real SigLIP, very small and with random weights."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    folder = tmp_path_factory.mktemp("tiny-siglip")
    size = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    text = size | {"vocab_size": 8, "bos_token_id": None, "eos_token_id": None}
    torch.manual_seed(0)
    config = transformers.SiglipConfig(text_config=text, vision_config=size | {"image_size": 32})
    transformers.SiglipModel(config).save_pretrained(folder)
    words = ["?", "<pad>", "a", "yard", "fire", "calm"]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>")
    fast.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny(tiny_model, tmp_path_factory):
    """A recipe whose prompts cancel out, so that motion alone makes events."""
    path = tmp_path_factory.mktemp("recipe") / "tiny.yaml"
    prompts = {"anomalous": {"Arson": ["a yard"]}, "normal": ["a yard"]}
    recipe = {"encoder": {"model": str(tiny_model)}, "detector": {"prompts": prompts}}
    recipe["objects"] = False  # The tests of objects have a tiny detector of their own.
    path.write_text(yaml.safe_dump(recipe))
    return path
