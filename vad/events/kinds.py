"""The kinds of event, and how a step's reason shows which kind it belongs to."""

import re
from collections.abc import Iterable

ANOMALY, RULE, CAMERA = "anomaly", "rule", "camera"
KINDS = (ANOMALY, RULE, CAMERA)
ACTIVITY = "activity in the zone"  # How the reason starts for an alert that names no objects.
# The reason is all that ensembles and older stores keep of a step's cue.
TAMPERING = re.compile(
    r"(^|; )the (picture is (frozen|blacked out)|camera is (covered or dazzled|turned or blocked))"
)


def is_tampering(reason: str) -> bool:
    return bool(TAMPERING.search(reason))


def kind_of(reasons: Iterable[str | None]) -> str:
    """The kind of an event whose steps have these reasons. Tampering outranks an alert."""
    given = set(filter(None, reasons))
    if any(map(is_tampering, given)):
        return CAMERA
    return RULE if any(reason.startswith(ACTIVITY) for reason in given) else ANOMALY
