"""A recipe names the parts of a run and holds their options."""

import copy
import difflib
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from inspect import isclass
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import yaml
from pydantic import (
    BaseModel,
    Field,
    SerializeAsAny,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from vad.detectors.base import Detector
from vad.detectors.fitting.options import Training
from vad.encoders.base import Encoder
from vad.errors import InputError
from vad.events.bursts import EventRules
from vad.objects.options import ObjectOptions
from vad.options import Options
from vad.parts import PARTS, part_named
from vad.samplers.base import Sampler, Seconds
from vad.yaml_file import parse_mapping, read_bytes

# The wheel carries the recipes inside the package; a checkout has them beside it.
PACKAGE = Path(__file__).parent
CONFIGS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
# It is a folder name in the store, and readers would take a leading digit for a number.
NAME = r"^[a-z][a-z0-9_-]{0,63}$"

Settings = Mapping[str, Any] | Iterable[str]


class Recipe(Options):
    name: Annotated[str, StringConstraints(pattern=NAME)]
    step_s: Seconds
    chunk_s: Annotated[float, Field(ge=1, le=3600)]
    decoder: Literal["pyav", "decord"] = "pyav"
    skip_up_to_s: Annotated[float, Field(ge=0, le=60)] = 0.0  # Between keyframes that look alike.
    on_gpu: tuple[Literal["decoding", "differences"], ...] = ()
    sampler: SerializeAsAny[Sampler]
    encoder: SerializeAsAny[Encoder]
    sum_of: Annotated[int, Field(ge=1, le=1000)] = 1  # Vectors of single pictures, for a sample.
    objects: ObjectOptions | None = None
    detector: SerializeAsAny[Detector]
    sensitivity: Annotated[float, Field(gt=0, lt=1)] = 0.5
    events: EventRules
    stages: tuple[dict[str, Any], ...] = ()  # Extra ones: each is its `name` and its options.
    training: Training | None = None

    @field_validator(*PARTS, mode="before")
    @classmethod
    def _by_name(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict):
            return given
        return part_named(info.field_name or "", given.get("name")).model_validate(given)

    @field_validator("on_gpu", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        if given is None or isinstance(given, list | tuple):
            return given or ()
        return [step for step in re.findall(r"[^,\s]+", str(given).lower()) if step != "none"]

    @field_validator("objects", mode="before")
    @classmethod
    def _on_or_off(cls, given: Any) -> Any:
        if isinstance(given, bool):
            return {} if given else None
        return given

    @field_validator("stages", mode="before")
    @classmethod
    def _with_names(cls, given: Any) -> Any:
        listed = [given] if isinstance(given, str | dict) else given or ()
        if not isinstance(listed, list | tuple):
            return given
        return [{"name": stage} if isinstance(stage, str) else stage for stage in listed]

    @field_validator("detector")
    @classmethod
    def _parts_fit(cls, detector: Detector, info: ValidationInfo) -> Detector:
        return detector.suited_to(info.data["encoder"]) if "encoder" in info.data else detector

    @property
    def rules(self) -> EventRules:
        return self.events.at(self.sensitivity)


def load_recipe(
    recipe: str | Path = "default", settings: Settings = (), pinned: Mapping[str, Any] | None = None
) -> Recipe:
    """Read a recipe by name or path. What a file leaves out comes from its `base`.

    `pinned` holds built-in recipes to use in place of this version's.
    """
    path, pinned = _find(str(recipe)), pinned or {}
    is_pinned = str(recipe) in pinned and str(recipe) in built_in()
    changes = {"base": str(recipe)} if is_pinned else _read_recipe(path)
    if (base := str(changes.pop("base", "default"))) not in built_in():
        raise InputError(f"{recipe}: base: should be one of {', '.join(built_in())}, not {base!r}")
    if not (tree := copy.deepcopy(pinned.get(base))):
        _overlay(tree := _read_recipe(CONFIGS / "default.yaml"), _read_recipe(built_in()[base]))
    tree["name"] = name_from(path.stem)
    _overlay(tree, changes)
    return _anchored(with_settings(parse_recipe(tree, str(recipe)), settings), path.parent)


def with_settings(recipe: Recipe, settings: Settings) -> Recipe:
    tree = recipe.model_dump(exclude_none=True)
    # Another part starts from its own defaults, so its name goes before its options.
    for key, value in sorted(as_pairs(settings).items(), key=lambda s: not s[0].endswith(".name")):
        _set(tree, key, value)
    _load_prompts(tree, Path.cwd())
    return _anchored(parse_recipe(tree, "--set"), Path.cwd())


def _anchored(recipe: Recipe, base: Path) -> Recipe:
    """The recipe with the paths of its models made absolute."""
    objects = recipe.objects and recipe.objects.anchored(base)
    return recipe.model_copy(update={"encoder": recipe.encoder.anchored(base), "objects": objects})


def as_pairs(settings: Settings) -> dict[str, Any]:
    pairs = settings.items() if isinstance(settings, Mapping) else map(_split_setting, settings)
    return {key: str(value) if isinstance(value, Path) else value for key, value in pairs}


def name_from(text: str) -> str:
    return re.sub(r"^(?![a-z])", "recipe-", re.sub(r"[^a-z0-9_-]", "-", text.lower()))[:64]


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIGS.glob("*.yaml"))}


def _find(recipe: str) -> Path:
    path = built_in().get(recipe) or Path(recipe).expanduser()
    if not path.is_file():
        is_near = Path(f"{path}.yaml").is_file()
        hint = f"did you mean {recipe}.yaml?" if is_near else f"built in: {', '.join(built_in())}"
        raise InputError(f"{recipe}: no such recipe file; {hint}")
    return path


def _read_recipe(path: Path) -> dict[str, Any]:
    if not (tree := _read_yaml(path)):
        raise InputError(f"{path}: is empty")
    _load_prompts(tree, path.parent)
    return tree


def _load_prompts(tree: dict[str, Any], base: Path) -> None:
    detector = tree.get("detector")
    if isinstance(detector, dict) and isinstance(detector.get("prompts"), str | Path):
        detector["prompts"] = _read_yaml(base / Path(detector["prompts"]).expanduser())


def _read_yaml(path: Path) -> dict[str, Any]:
    return copy.deepcopy(_parsed(read_bytes(path), path))


_parsed = lru_cache(maxsize=32)(parse_mapping)  # Every recipe reads the default and its prompts.


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        old = base.get(key)
        # Prompts are replaced whole, or no class could ever be dropped. So is one part by another.
        if isinstance(value, dict) and isinstance(old, dict) and key != "prompts":
            if key in PARTS and value.get("name", old["name"]) != old["name"]:
                old.clear()
            _overlay(old, value)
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
        if parent == "objects" and isinstance(tree.get(parent), bool):
            del tree[parent]
        if not isinstance(tree := tree.setdefault(parent, {}), dict):
            raise InputError(f"--set {key}: {parent} has no keys of its own")
    if key in (f"{part}.name" for part in PARTS) and value != tree.get("name"):
        tree.clear()
    tree[leaf] = value


def parse_recipe(tree: dict[str, Any], origin: str) -> Recipe:
    try:
        return Recipe.model_validate(tree)
    except ValidationError as error:
        problems = error.errors()
        problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
        path, known = _follow([str(step) for step in problem["loc"]], tree)
        if problem["type"] in ("extra_forbidden", "invalid_key"):
            close = difflib.get_close_matches(path[-1].lower(), known, n=1)
            hint = f"the keys there are {', '.join(known)}"
            cause = f"no such key; {f'did you mean {close[0]}?' if close else hint}"
        elif problem["type"] == "missing":
            cause = "is missing"
        elif problem["type"] == "union_tag_invalid":
            names = problem["ctx"]
            cause = f"name should be one of {names['expected_tags']}, not {names['tag']!r}"
        else:
            cause, given = problem["msg"].removeprefix("Value error, "), problem["input"]
            if not isinstance(given, dict | Options) and str(given):
                cause += f", not {str(given)[:60]!r}"
        raise InputError(": ".join(filter(None, [origin, ".".join(path), cause]))) from error


def _follow(location: list[str], tree: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The recipe keys that lead to a fault, and the keys that may stand in the last one's place.

    Pydantic's names for the members of a union are left out.
    """
    path: list[str] = []
    known: list[str] = []
    kinds: list[Any] = [Recipe]
    for step in location:
        if len(path) == 1 and path[0] in PARTS and isinstance(part := tree.get(path[0]), dict):
            kinds = [part_named(path[0], part.get("name"))]
        models = [kind for kind in kinds if isclass(kind) and issubclass(kind, BaseModel)]
        if step.isdecimal() and path:  # A place in a list.
            continue
        if len(models) > 1:
            kinds = [model for model in models if model.model_fields["name"].default == step]
        elif len([kind for kind in kinds if kind is not type(None)]) > 1:
            break
        else:
            path.append(step)
            fields = models[0].model_fields if models else {}
            known, kinds = list(fields), _members(fields[step].annotation) if step in fields else []
    return path, known


def _members(kind: Any) -> list[Any]:
    """The types within a union, or within a list of one."""
    if get_origin(kind) in (Union, UnionType):
        return [member for option in get_args(kind) for member in _members(option)]
    return _members(get_args(kind)[0]) if get_origin(kind) in (tuple, Annotated) else [kind]
