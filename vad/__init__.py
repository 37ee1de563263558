"""Anomaly timelines and ranked events for CCTV archives."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from vad.errors import InputError, VadError

# These names are both subpackages and functions. Python sets `vad.scan` to the subpackage when it
# is first imported, which would hide the function. So each is imported now, and its name is freed.
for _name in ("events", "review", "scan"):
    importlib.import_module(f"vad.{_name}")
    globals().pop(_name, None)

if TYPE_CHECKING:
    from vad.api.changes import changes
    from vad.api.copies import copies
    from vad.api.import_features import import_features
    from vad.api.models import fetch
    from vad.api.prune import prune
    from vad.api.results import events, query, status
    from vad.api.review import export, mark, report, review, search
    from vad.api.scan import demo, dry_run, extract, scan, score
    from vad.api.train import evaluate, train
    from vad.api.watch import watch

_FUNCTIONS_BY_MODULE = {
    "vad.api.changes": ["changes"],
    "vad.api.copies": ["copies"],
    "vad.api.import_features": ["import_features"],
    "vad.api.prune": ["prune"],
    "vad.api.review": ["export", "mark", "report", "review", "search"],
    "vad.api.models": ["fetch"],
    "vad.api.results": ["events", "query", "status"],
    "vad.api.scan": ["demo", "dry_run", "extract", "scan", "score"],
    "vad.api.train": ["evaluate", "train"],
    "vad.api.watch": ["watch"],
}

__all__ = [
    "InputError",
    "VadError",
    "changes",
    "copies",
    "demo",
    "dry_run",
    "evaluate",
    "events",
    "export",
    "extract",
    "fetch",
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


def __getattr__(name: str) -> Any:
    """Import a function on first use, so that a worker imports only the code that it runs."""
    for module, names in _FUNCTIONS_BY_MODULE.items():
        if name in names:
            function = vars(importlib.import_module(module))[name]
            if package := sys.modules.get(f"vad.{name}"):
                # Python looks `vad.events.merge` up on the function, so the two share attributes.
                function.__dict__ = vars(package)
            return function
    raise AttributeError(f"module 'vad' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
