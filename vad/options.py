"""The base of every part's and stage's options, and the digest that keys are made of."""

import hashlib
import json
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

# The keys in format 1 stores cover these options even at their defaults. Never add to them.
_ALWAYS_KEYED = """
    anomalous anomalous_template base boxes classes clip_limit close_ups codec context crf
    dilation_s drift_every_s dropout enhance every examples gamma hidden history_hours
    jpeg_quality keep key learn_after_s longest_side loss members merge_gap_s method most_fps
    name needs neighbours normal normal_template novelty pad_s place_weight prompts quantile
    query scale sha256 still_every_s stride_s threshold tiles uri weights window_s
"""
ALWAYS_KEYED = frozenset(_ALWAYS_KEYED.split())


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Raise it when a change to a part's code, or to a default, changes the part's output.
    code_version: ClassVar[int] = 1

    def keyed_options(self) -> dict[str, Any]:
        """The options that go into a key. A new option is left out while it has its default."""
        fields = type(self).model_fields
        return {
            name: value
            for name, value in self
            if name in ALWAYS_KEYED or value != fields[name].get_default(call_default_factory=True)
        }


def digest(*values: object, length: int = 16) -> str:
    """A short, stable name for options and plain values."""
    text = json.dumps(values, sort_keys=True, default=Options.keyed_options)
    return hashlib.sha256(text.encode()).hexdigest()[:length]
