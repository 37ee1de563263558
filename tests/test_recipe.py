import pytest

from vad.cli.main import main
from vad.errors import InputError
from vad.recipe import built_in, load_recipe
from vad.registry.upgrades import pin_recipes, pinned_recipes
from vad.stages.graph import Graph
from vad.store.store import Store


def test_the_default_has_prompts_for_the_13_crimes_and_for_fire_smoke_and_running():
    assert len(load_recipe().detector.prompts.anomalous) == 16


def test_a_file_changes_only_what_it_names_but_replaces_prompts_whole(tmp_path):
    (tmp_path / "words.yaml").write_text("anomalous: {Flood: [deep water]}\nnormal: [a dry floor]")
    path = tmp_path / "My Cellar.yaml"
    path.write_text("sampler: {keep: 2}\ndetector: {prompts: words.yaml}")
    recipe = load_recipe(path, ["events.threshold=0.7"])
    assert (recipe.name, recipe.sampler.keep, recipe.sampler.window_s) == ("my-cellar", 2, 2)
    assert recipe.detector.prompts.texts() == ["deep water", "a dry floor"]
    assert recipe.events.threshold == 0.7


@pytest.mark.parametrize(
    ("setting", "redone"),
    [
        ("chunk_s=60", []),
        ("events.threshold=0.7", ["timelines"]),
        ("detector.prompts.anomalous.Flood=[deep water]", ["timelines"]),
        ("encoder.model=someone/else", ["features", "timelines"]),
        ("encoder.revision=7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", []),  # The pinned one.
        (f"encoder.revision={'a' * 40}", ["features", "timelines"]),
        ("sampler.window_s=4", ["frames", "features", "timelines"]),
    ],
)
def test_a_setting_makes_only_what_follows_from_it_stale(setting, redone):
    before, after = (Graph(load_recipe(settings=given)).keys() for given in ([], [setting]))
    assert [t for t in ("frames", "features", "timelines") if before[t] != after[t]] == redone


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sampler.windows_s=3", "sampler.windows_s: no such key; did you mean window_s?"),
        ("sampler.window_s=-1", "sampler.window_s: .* not '-1'"),
        ("sampler.method=magic", "'absdiff' or 'lucas-kanade'"),
        ("encoder.modle=x", "encoder.modle: no such key; did you mean model?"),
        ("encoder.revision=main", "encoder.revision: should be a commit's hash .* not 'main'"),
        ("encoder.name=clip", "encoder: name should be one of siglip, timm, .* not 'clip'"),
        ("encoder.name=absent.module:Mine", "No module named 'absent'; .* PYTHONPATH"),
        ("encoder.name=os:getcwd", "os:getcwd should be a subclass of"),
        ("sampler.enhance=[clahe, sharpen]", "sampler.enhance: name should be one of 'clahe'"),
        (
            "sampler.enhance=[{name: gamma, gama: 2}]",
            "enhance.gama: no such key; did you mean gamma",
        ),
        ("encoder.name=timm", "detector: fused compares pictures with sentences, which the timm"),
        ("training.augment.flop=1", "training.augment.flop: no such key; did you mean flip?"),
        ("training.test_fold=5", "training: test_fold counts from 0"),
        ("step_s.x=1", "has no keys"),
        ("keep", "key=value"),
        ("detector.prompts=absent.yaml", "absent.yaml: No such file"),
    ],
)
def test_a_wrong_setting_is_named(setting, message):
    with pytest.raises(InputError, match=message):
        load_recipe(settings=[setting])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"step_s: 1\nstep_s: 2", "line 2: step_s is given twice"),
        (b"sampler:\n\tkeep: 2", "line 2"),
        (b"- a list", "key: value"),
        (b"# caf\xe9", "UTF-8"),
        (b"#" * 2**21, "too large"),
    ],
    ids=["twice", "tab", "list", "latin-1", "huge"],
)
def test_a_wrong_file_is_named(tmp_path, content, message):
    (tmp_path / "mine.yaml").write_bytes(content)
    with pytest.raises(InputError, match=f"mine.yaml.*{message}"):
        load_recipe(tmp_path / "mine.yaml")


def test_a_file_may_build_on_another_recipe_and_swap_a_part(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("base: vit-b16\ntraining: {learning_rate: 1e-3}")
    recipe = load_recipe(path)
    assert (recipe.encoder.name, recipe.detector.hidden) == ("timm", 1024)
    assert recipe.training.learning_rate == 0.001
    assert Graph(recipe).keys()["frames"] == Graph(load_recipe()).keys()["frames"]


@pytest.mark.parametrize("name", built_in())
def test_a_printed_recipe_reads_back_the_same(name, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["recipe", name])
    (path := tmp_path / f"{name}.yaml").write_text(capsys.readouterr().out)
    assert load_recipe(path) == load_recipe(name)


def test_a_swapped_part_keeps_its_options_whatever_their_order():
    recipe = load_recipe("translownet", ["encoder.size=64", "encoder.name=timm"])
    assert (recipe.encoder.name, recipe.encoder.size) == ("timm", 64)
    assert Graph(recipe).keys()["frames"] == Graph(load_recipe("translownet")).keys()["frames"]


@pytest.mark.parametrize("name", built_in())
def test_a_stores_own_copy_of_a_recipe_means_the_same_work(name, tmp_path):
    pin_recipes(store := Store.open(str(tmp_path / "store"), may_be_new=True), anew=False)
    (file := tmp_path / "mine.yaml").write_text(f"base: {name}\nsampler: {{longest_side: 320}}")
    for given in (name, file):
        assert load_recipe(given, (), pinned_recipes(store)) == load_recipe(given)
