"""The many ways in which people and datasets write one name."""

import re
import unicodedata
from collections.abc import Collection

from vad.labels.records import Split

SPLITS: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
NORMAL_NAMES = {
    "0",
    "background",
    "benign",
    "false",
    "neg",
    "negative",
    "neutral",
    "no",
    "none",
    "ordinary",
}
# Only these may be negated: `no_helmet` and `NoParking` are incidents.
NO_INCIDENT = re.compile(
    r"no[nt]?(violen(ce|t)|fight(s|ing)?|anomal(y|ies|ous)|(event|incident|accident|crime)s?)"
)


def canonical(text: str) -> str:
    """The text without case, spaces or punctuation: Road Accidents equals RoadAccidents."""
    return re.sub(r"[\s_.()\[\]/-]+", "", unicodedata.normalize("NFKC", text).casefold())


def words_in(name: str) -> list[str]:
    """The lower-case words of a name, which may be in CamelCase."""
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_normal(name: str, named: Collection[str] = ()) -> bool:
    """Whether a name means the normal class. If the user `named` that class, only those count."""
    if named:
        return canonical(name) in map(canonical, named)
    words = words_in(name)
    says_normal = {"normal", "normals"} & set(words) and not {"ab", "no", "non", "not"} & set(words)
    return bool(
        says_normal or canonical(name) in NORMAL_NAMES or NO_INCIDENT.fullmatch(canonical(name))
    )
