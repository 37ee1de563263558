"""Anomaly timelines and ranked events for CCTV archives."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from vad.errors import InputError, VadError

# Each is both a subpackage and a function. Python binds a subpackage's name once, on its first
# import, so that must come before the function takes the name.
for _name in ("events", "review", "scan"):
    importlib.import_module(f"vad.{_name}")
    del globals()[_name]

if TYPE_CHECKING:
    from vad.api.keeping import prune, watch
    from vad.api.looking import export, mark, report, review, search
    from vad.api.scanning import (
        copies,
        demo,
        dry_run,
        events,
        extract,
        fetch,
        import_features,
        query,
        scan,
        score,
        status,
    )
    from vad.api.train import evaluate, train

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
    """The functions load on first use, so that a worker imports only the parts that it runs."""
    if name not in __all__:
        raise AttributeError(f"module 'vad' has no attribute {name!r}")
    modules = (
        importlib.import_module(f"vad.api.{m}") for m in ("scanning", "looking", "keeping", "train")
    )
    function = next(vars(module)[name] for module in modules if name in vars(module))
    if package := sys.modules.get(f"vad.{name}"):
        # The function stands where its subpackage would, so `vad.events.merge` is looked up on it.
        function.__dict__ = vars(package)
    return function


def __dir__() -> list[str]:
    return __all__
