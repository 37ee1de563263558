"""A recipe names the parts of a run and holds their options."""

import difflib
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import Field, StringConstraints, ValidationError

from vad.detectors.fused import Fused
from vad.encoders.siglip import Siglip
from vad.errors import InputError
from vad.events.bursts import EventRules
from vad.options import Options, digest
from vad.samplers.dfpicker import DFPicker, Seconds
from vad.yaml_file import parse_mapping, read_bytes

# The wheel carries the recipes inside the package; a checkout has them beside it.
PACKAGE = Path(__file__).parent
CONFIGS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"

Settings = Mapping[str, Any] | Iterable[str]


class Recipe(Options):
    # It is a folder name in the store, and readers would take a leading digit for a number.
    name: Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_-]{0,63}$")]
    step_s: Seconds
    chunk_s: Annotated[float, Field(ge=1, le=3600)]
    sampler: DFPicker
    encoder: Siglip
    detector: Fused
    events: EventRules

    @property
    def cut_every_s(self) -> float:
        """`chunk_s`, rounded up to where both the sampler and the timeline start afresh."""
        grid_us = math.lcm(round(self.sampler.period_s * 1e6), round(self.step_s * 1e6))
        return math.ceil(self.chunk_s * 1e6 / grid_us) * grid_us / 1e6

    def keys(self) -> "Keys":
        sampler = f"{self.sampler.name}-{digest(self.sampler, self.step_s, length=8)}"
        weights = (self.encoder.identity(), self.encoder.precision)
        encoder = f"{self.encoder.name}-{digest(sampler, *weights, length=8)}"
        return Keys(
            sampler=sampler, encoder=encoder, scores=digest(encoder, self.detector, self.events)
        )


class Keys(Options):
    """Fingerprints of the settings behind each output; each covers the one before."""

    sampler: str
    encoder: str
    scores: str


def load_recipe(recipe: str | Path = "default", settings: Settings = ()) -> Recipe:
    """Read a recipe by name or path. What a file leaves out comes from `default`."""
    path = _find(str(recipe))
    tree = _read_recipe(CONFIGS / "default.yaml")
    tree["name"] = re.sub(r"^(?![a-z])", "recipe-", re.sub(r"[^a-z0-9_-]", "-", path.stem.lower()))
    _overlay(tree, _read_recipe(path))
    _validate(tree, str(recipe))
    pairs = settings.items() if isinstance(settings, Mapping) else map(_split_setting, settings)
    for key, value in pairs:
        _set(tree, key, value)
    _load_prompts(tree, Path.cwd())
    loaded = _validate(tree, "--set")
    encoder = loaded.encoder.anchored(Path.cwd()).anchored(path.parent)
    return loaded.model_copy(update={"encoder": encoder})


def _find(recipe: str) -> Path:
    built_in = {path.stem: path for path in CONFIGS.glob("*.yaml")}
    path = built_in.get(recipe) or Path(recipe).expanduser()
    if not path.is_file():
        is_near = Path(f"{path}.yaml").is_file()
        hint = f"did you mean {recipe}.yaml?" if is_near else f"built in: {', '.join(built_in)}"
        raise InputError(f"{recipe}: no such recipe file; {hint}")
    return path


def _read_recipe(path: Path) -> dict[str, Any]:
    tree = _read_yaml(path)
    _load_prompts(tree, path.parent)
    return tree


def _load_prompts(tree: dict[str, Any], base: Path) -> None:
    detector = tree.get("detector")
    if isinstance(detector, dict) and isinstance(detector.get("prompts"), str | Path):
        detector["prompts"] = _read_yaml(base / Path(detector["prompts"]).expanduser())


def _read_yaml(path: Path) -> dict[str, Any]:
    return parse_mapping(read_bytes(path), path)


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        # Prompts are replaced whole, or no class could ever be dropped.
        if isinstance(value, dict) and isinstance(base.get(key), dict) and key != "prompts":
            _overlay(base[key], value)
        else:
            base[key] = value


def _split_setting(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise InputError(f"--set {setting}: write it as key=value")
    try:
        return key.strip(), yaml.safe_load(text)
    except yaml.YAMLError:
        return key.strip(), text


def _set(tree: dict[str, Any], key: str, value: Any) -> None:
    *parents, leaf = key.split(".")
    for parent in parents:
        if not isinstance(tree := tree.setdefault(parent, {}), dict):
            raise InputError(f"--set {key}: {parent} has no keys of its own")
    tree[leaf] = str(value) if isinstance(value, Path) else value


def _validate(tree: dict[str, Any], origin: str) -> Recipe:
    try:
        return Recipe.model_validate(tree)
    except ValidationError as error:
        problems = error.errors()
        problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
        path = [str(part) for part in problem["loc"]]
        if problem["type"] == "extra_forbidden":
            cause = f"no such key; {_suggest(path)}"
        elif problem["type"] == "missing":
            cause = "is missing"
        else:
            cause = f"{problem['msg']}, not {str(problem['input'])[:60]!r}"
        raise InputError(f"{origin}: {'.'.join(path)}: {cause}") from error


def _suggest(path: list[str]) -> str:
    model: Any = Recipe
    for part in path[:-1]:
        model = model.model_fields[part].annotation
    known = list(model.model_fields)
    close = difflib.get_close_matches(path[-1].lower(), known, n=1)
    return f"did you mean {close[0]}?" if close else f"the keys there are {', '.join(known)}"
