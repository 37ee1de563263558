"""The base of every part's options."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def digest(*values: object, length: int = 16) -> str:
    """A short, stable name for options and plain values."""
    text = json.dumps(values, sort_keys=True, default=lambda options: options.model_dump())
    return hashlib.sha256(text.encode()).hexdigest()[:length]
