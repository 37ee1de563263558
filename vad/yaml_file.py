"""Reads the YAML files that users write, with errors that name the file and the line."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml

from vad.errors import InputError, first_line

MAX_BYTES = 2**20
# Web pages and word processors put these where a space was typed. YAML takes them for letters.
FALSE_SPACE = "(?P<space>[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000])"
INDENT = r"^ *(?:- +)*"
KEY = r"""(?:"[^"]*"|'[^']*'|[^\s#"':][^#:]*?)"""
FALSE_SPACE_IN_SYNTAX = [
    re.compile(rf"^[ -]*{FALSE_SPACE}"),
    re.compile(rf"{INDENT}{KEY}:{FALSE_SPACE}"),
    re.compile(rf"{INDENT}{KEY}: +{FALSE_SPACE}\s*$"),
    re.compile(rf"""^[^#"'{{]*\{{[^#"']*:{FALSE_SPACE}"""),
]
FALSE_SPACE_IN_KEY = re.compile(rf"{INDENT}{KEY}{FALSE_SPACE}:(?:\s|$)")


def read_bytes(path: Path) -> bytes:
    """Return a settings file's bytes, or raise InputError if it is unreadable or too large."""
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {first_line(error)}") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: over 1 MiB, which is too large for a file of settings")
    return data


def parse_mapping(data: bytes, origin: object, as_text: bool = False) -> dict[str, Any]:
    """Parse a file whose top level is a mapping. `origin` names the file in an InputError.

    With `as_text` every value stays a string. Otherwise YAML reads 001 as 1, and 1:30 as 90.
    """
    # The readers of text values ignore spaces around a key, so there these do no harm.
    patterns = FALSE_SPACE_IN_SYNTAX if as_text else [*FALSE_SPACE_IN_SYNTAX, FALSE_SPACE_IN_KEY]
    _refuse_false_spaces(data, origin, patterns)
    try:
        top = yaml.compose(data, yaml.SafeLoader)
        if _expanded_size(top, {}) > MAX_BYTES:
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


def _refuse_false_spaces(data: bytes, origin: object, patterns: list[re.Pattern[str]]) -> None:
    """Raise InputError for an invisible character that stands where YAML needs a space."""
    for number, line in enumerate(data.decode("utf-8-sig", "replace").split("\n"), 1):
        if not re.search(FALSE_SPACE, line):
            continue
        for pattern in patterns:
            if found := pattern.search(line):
                space, column = found["space"], found.start("space") + 1
                raise InputError(
                    f"{origin}, line {number}: column {column} holds an invisible character, "
                    f"U+{ord(space):04X} {unicodedata.name(space).lower()}; "
                    "replace it with an ordinary space"
                )


def _expanded_size(node: yaml.Node | None, sizes: dict[int, int]) -> int:
    """Count the values under a node once its YAML aliases are expanded. `sizes` is a cache."""
    if not isinstance(node, yaml.CollectionNode):
        return 1
    if id(node) not in sizes:
        is_mapping = isinstance(node, yaml.MappingNode)
        children = [n for pair in node.value for n in pair] if is_mapping else node.value
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes) for child in children)
    return sizes[id(node)]


def _refuse_repeats(node: yaml.Node | None, visited: set[int]) -> None:
    """Raise an error for a key that is given twice, of which YAML would silently keep the last."""
    if not isinstance(node, yaml.MappingNode) or id(node) in visited:
        return
    visited.add(id(node))
    seen = set()
    for key, value in node.value:
        if str(key.value) in seen:
            raise yaml.MarkedYAMLError(None, None, f"{key.value} is given twice", key.start_mark)
        seen.add(str(key.value))
        _refuse_repeats(value, visited)
