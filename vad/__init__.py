"""Anomaly timelines and ranked events for CCTV archives."""

import importlib

from vad.errors import InputError, VadError

# Each is both a subpackage and a function. Python binds a subpackage's name once, on its first
# import, so that must come before the function takes the name.
importlib.import_module("vad.events")
importlib.import_module("vad.review")

from vad.api.keeping import prune, watch  # noqa: E402
from vad.api.looking import export, mark, report, review, search  # noqa: E402
from vad.api.scanning import (  # noqa: E402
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
    "export",
    "extract",
    "import_features",
    "mark",
    "prune",
    "query",
    "report",
    "review",
    "scan",
    "score",
    "search",
    "status",
    "train",
    "watch",
]
