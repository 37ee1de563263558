"""Anomaly timelines and ranked events for CCTV archives."""

import importlib

from vad.errors import InputError, VadError

# `vad.events` is both a subpackage and a function. Python binds the subpackage's name once, on
# its first import, so that must come before the function takes the name.
importlib.import_module("vad.events")

from vad.api import (  # noqa: E402
    copies,
    demo,
    dry_run,
    evaluate,
    events,
    extract,
    import_features,
    query,
    scan,
    score,
    status,
    train,
)

__all__ = [
    "InputError",
    "VadError",
    "copies",
    "demo",
    "dry_run",
    "evaluate",
    "events",
    "extract",
    "import_features",
    "query",
    "scan",
    "score",
    "status",
    "train",
]
