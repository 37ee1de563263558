"""Reads the YAML files that users write, with errors that name the file and the line."""

from pathlib import Path
from typing import Any

import yaml

from vad.errors import InputError, first_line

MAX_BYTES = 2**20


def read_bytes(path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {first_line(error)}") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: over 1 MiB, which is too large for a file of settings")
    return data


def parse_mapping(data: bytes, origin: object, as_text: bool = False) -> dict[str, Any]:
    """`as_text` keeps every value as typed: YAML would make 001 a number and 1:30 ninety."""
    try:
        if _unfolded(top := yaml.compose(data, yaml.SafeLoader), {}) > MAX_BYTES:
            raise InputError(f"{origin}: its aliases unfold to over a million values")
        _refuse_repeats(top, set())
        tree = yaml.load(data, yaml.BaseLoader if as_text else yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "indent with spaces, and quote a value that starts with { % or *"
        cause = error.problem if "twice" in str(error.problem) else f"{error.problem}; {hint}"
        raise InputError(f"{origin}, line {line}: {cause}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{origin}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise InputError(f"{origin}: is nested too deeply") from error
    if not isinstance(tree, dict | None):
        raise InputError(f"{origin}: should hold `key: value` lines")
    return tree or {}


def _unfolded(node: yaml.Node | None, sizes: dict[int, int]) -> int:
    if not isinstance(node, yaml.CollectionNode):
        return 1
    if id(node) not in sizes:
        is_mapping = isinstance(node, yaml.MappingNode)
        children = [n for pair in node.value for n in pair] if is_mapping else node.value
        sizes[id(node)] = 1 + sum(_unfolded(child, sizes) for child in children)
    return sizes[id(node)]


def _refuse_repeats(node: yaml.Node | None, visited: set[int]) -> None:
    """YAML would silently keep the last of two equal keys."""
    if not isinstance(node, yaml.MappingNode) or id(node) in visited:
        return
    visited.add(id(node))
    seen = set()
    for key, value in node.value:
        if str(key.value) in seen:
            raise yaml.MarkedYAMLError(None, None, f"{key.value} is given twice", key.start_mark)
        seen.add(str(key.value))
        _refuse_repeats(value, visited)
