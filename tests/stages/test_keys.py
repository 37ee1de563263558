"""A stage's key changes when its output would, and only then."""

import shutil

import pytest

from tests.support.archive import Archive
from tests.support.own_stages import Brightness
from tests.support.tools import assert_same_rows
from vad.detectors.fused import Fused
from vad.recipe import load_recipe
from vad.samplers.dfpicker import DFPicker
from vad.stages.decode import Decode
from vad.stages.detect import Detect
from vad.stages.embed import Embed
from vad.stages.graph import Graph
from vad.stages.threshold import Threshold

TABLES = ["frames", "features", "step_scores", "timelines"]
# A change here makes every store redo that work. It should come from a raised version alone.
RELEASED = {
    "bilstm": ("copy-d04455c7", "timm-783cd420", "fc7dbf43338e266e"),
    "default": ("dfpicker-d17edd7e", "siglip-52620f67", "d0b9e028ce95a9f7"),
    "efficientnet-b7": ("dfpicker-d17edd7e", "timm-9897b480", "41ac3d8b35e08531"),
    "novelty": ("copy-9af297c1", "flow-6d70c447", "4a87368699fa3d44"),
    "probe": ("dfpicker-d17edd7e", "siglip-52620f67", "4f45a6fb209fcb4f"),
    "quick": ("dfpicker-19c1d329", "siglip-a5c67629", "1e3d96e949d070de"),
    "resnet50": ("dfpicker-d17edd7e", "timm-399d4e77", "63a9ebdd13a4d035"),
    "translownet": ("copy-feed94d4", "x3d-s-d1414054", "c9fb86544eff1025"),
    "vgg19": ("dfpicker-d17edd7e", "timm-f0d217c5", "fe71992ea61fb4b0"),
    "violence-svm": ("dfpicker-f6063d97", "timm-5de2003f", "cb9f52575d964c28"),
    "vit-b16": ("dfpicker-d17edd7e", "timm-0e05cd3f", "b306c834ffc531b0"),
}


def keys(recipe):
    return Graph(recipe).keys()


@pytest.mark.parametrize("name", RELEASED)
def test_the_built_in_recipes_keep_their_released_keys(name):
    """A store of that release keeps its `default` without objects, until it is upgraded."""
    found = keys(load_recipe(name, ["objects=false"]))
    assert (found["frames"], found["features"], found["timelines"]) == RELEASED[name]


@pytest.mark.parametrize(
    ("kind", "attribute", "first_changed"),
    [
        (Decode, "version", 0),
        (DFPicker, "code_version", 0),
        (Embed, "version", 1),
        (Detect, "version", 2),
        (Fused, "code_version", 2),
        (Threshold, "version", 3),
    ],
)
def test_a_new_version_changes_its_key_and_those_after_it(
    kind, attribute, first_changed, monkeypatch
):
    before = keys(load_recipe())
    monkeypatch.setattr(kind, attribute, 2)
    after = keys(load_recipe())
    assert [table for table in TABLES if before[table] != after[table]] == TABLES[first_changed:]


def test_a_new_option_changes_no_key_while_it_has_its_default():
    class NewerPicker(DFPicker):
        sharpen: bool = False

    newer_stage = type("Brightness", (Brightness,), {"__annotations__": {"bias": int}, "bias": 0})
    recipe = load_recipe()
    before = keys(recipe)
    assert keys(recipe.model_copy(update={"sampler": NewerPicker()})) == before
    assert keys(recipe.model_copy(update={"sampler": NewerPicker(sharpen=True)})) != before
    assert newer_stage().key(before) == Brightness().key(before) != newer_stage(bias=1).key(before)


def test_another_sensitivity_runs_no_detector_and_gives_the_rows_of_a_rescore(
    tmp_path, monkeypatch
):
    site = Archive(tmp_path)
    site.cameras = "cameras: {gate: {zones: {all: {alert: 22:00-23:00}}}}"
    for name in ("gate/20260314_210000.mp4", "gate/20260314_220000.mp4"):
        site.write(name)
    site.scan()
    before = site.query("FROM timelines WHERE label != 'normal'")
    with monkeypatch.context() as patch:
        patch.delattr(Fused, "score")
        patch.delattr(Detect, "initial_state")
        assert site.score({"sensitivity": 0.99}).scored_videos == 2
    assert len(site.query("FROM timelines WHERE label != 'normal'")) > len(before)
    reused = shutil.copytree(site.store, tmp_path / "reused")
    site.score({"sensitivity": 0.99}, rescore=True)
    assert_same_rows(reused, site.store)
