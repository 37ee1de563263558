"""Revisions and `vad fetch`, with tiny models in a real cache and a hub that counts its callers."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pyarrow.parquet as pq
import pytest
import timm
from huggingface_hub import constants

import vad
from tests.support.scenes import backdrop, clip
from vad.cli.main import main
from vad.encoders.hub import Siglip
from vad.encoders.timm_model import Timm
from vad.recipe import load_recipe

PINNED, OLD, NEW = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", "a" * 40, "b" * 40
DEFAULT = "google/siglip-base-patch16-224"


@pytest.fixture
def requests(monkeypatch):
    """The paths that the hub was asked for. It has none of them."""
    paths = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(constants, "ENDPOINT", url := f"http://127.0.0.1:{server.server_port}")
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        yield paths
        server.shutdown()


@pytest.fixture
def publish(tmp_path, requests, monkeypatch):
    """Puts a folder in an empty cache as a download would, and makes it `main`."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))

    def add(name, revision, folder):
        model = tmp_path / "cache" / f"models--{name.replace('/', '--')}"
        (snapshot := model / "snapshots" / revision).mkdir(parents=True)
        for file in folder.iterdir():
            (snapshot / file.name).symlink_to(file)
        (model / "refs").mkdir(exist_ok=True)
        (model / "refs/main").write_text(revision)

    return add


def test_the_default_model_keeps_its_revision_when_main_moves(publish, tiny_model):
    publish(DEFAULT, PINNED, tiny_model)
    publish(DEFAULT, NEW, tiny_model)
    assert load_recipe().encoder.fetch().name == PINNED
    assert Siglip(revision=NEW).fetch().name == NEW


def test_a_store_keeps_the_revision_that_it_began_with_and_records_it(
    publish, tiny_model, tmp_path
):
    recording = clip(tmp_path / "gate.mp4", 1, [(0, 1)])
    for camera, revision in (("gate", OLD), ("yard", NEW)):
        publish("someone/siglip", revision, tiny_model)
        settings = {"encoder.model": "someone/siglip", "encoder.precision": "float32"}
        settings["objects"] = False
        list(vad.watch(recording, tmp_path / "store", camera=camera, settings=settings))
    first, second = (tmp_path / "store/features").rglob("*.parquet")
    for file in (first, second):
        metadata = pq.read_schema(file).metadata
        assert metadata == {b"model": b"someone/siglip", b"revision": OLD.encode()}

    pq.write_table(pq.read_table(first).replace_schema_metadata(), first)  # As format 1 began.
    rows = 2 * pq.read_metadata(first).num_rows
    assert len(vad.query(tmp_path / "store", "FROM features")) == rows
    assert len(pq.read_table(first.parent).to_pandas()) == rows


@pytest.fixture
def resnet(publish, tmp_path):
    (folder := tmp_path / "resnet").mkdir()
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    publish("timm/test_resnet.r160_in1k", OLD, folder)


@pytest.mark.parametrize("model", ["test_resnet", "hf-hub:timm/test_resnet.r160_in1k"])
def test_timm_loads_cached_weights_without_asking_the_hub(model, resnet, requests):
    cached, random = (
        Timm(model=model, weights=weights).tower().encode([backdrop()])
        for weights in ("pretrained", "random")
    )
    assert requests == [] and not np.allclose(cached, random)


@pytest.mark.parametrize(
    ("recipe", "model"),
    [("default", DEFAULT), ("default", "someone/siglip"), ("resnet50", "test_resnet")],
)
def test_a_fetched_folder_serves_a_machine_with_no_cache_and_no_network(
    recipe, model, publish, resnet, requests, tiny_model, tmp_path, monkeypatch, capsys
):
    publish(DEFAULT, PINNED, tiny_model)
    publish("someone/siglip", OLD, tiny_model)
    encoder = load_recipe(recipe, [setting := f"encoder.model={model}"]).encoder
    expected = encoder.tower().encode([backdrop()])
    with pytest.raises(SystemExit, match="0"):
        options = ["--recipe", recipe, "--set", setting, "--set", "objects=false"]
        main(["fetch", str(tmp_path / "stick"), *options])
    assert f"export HF_HUB_CACHE={tmp_path}/stick/hub" in capsys.readouterr().out
    assert not any(path.is_symlink() for path in (tmp_path / "stick").rglob("*"))

    shutil.rmtree(tmp_path / "cache")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(vad.InputError, match="no network, run `vad fetch FOLDER`"):
        encoder.tower()
    (tmp_path / "stick").rename(tmp_path / "moved")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "moved/hub"))
    assert np.array_equal(encoder.tower().encode([backdrop()]), expected)
    settings = [setting, "objects=false"]
    assert vad.fetch(tmp_path / "moved", recipe=recipe, settings=settings).models == [model]
    assert requests == []


def test_fetch_takes_x3ds_file_and_says_where_torch_must_look(tmp_path, monkeypatch):
    import torch

    from vad.encoders.networks.x3d import X3dNetwork

    torch.save(X3dNetwork().state_dict(), served := tmp_path / "X3D_S.pyth")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    settings = {"encoder.url": served.as_uri()}
    fetched = vad.fetch(tmp_path / "stick", recipe="translownet", settings=settings)
    served.unlink()
    monkeypatch.setenv("TORCH_HOME", fetched.environment["TORCH_HOME"])
    assert load_recipe("translownet", settings).encoder.tower()
