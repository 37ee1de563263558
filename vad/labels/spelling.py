"""The many ways in which people and datasets write one name."""

import re
import unicodedata
from collections.abc import Collection

from vad.labels.records import Side

SIDES: dict[str, Side] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
CALM = {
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


def plain(text: str) -> str:
    """Without case, spaces and punctuation, so that Road Accidents is RoadAccidents."""
    return re.sub(r"[\s_.()\[\]/-]+", "", unicodedata.normalize("NFKC", text).casefold())


def is_normal(name: str, named: Collection[str] = ()) -> bool:
    """By the user's own names for the normal class, if there are any."""
    if named:
        return plain(name) in map(plain, named)
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    says_normal = {"normal", "normals"} & set(words) and not {"ab", "no", "non", "not"} & set(words)
    return bool(says_normal or plain(name) in CALM or NO_INCIDENT.fullmatch(plain(name)))
