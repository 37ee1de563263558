"""A review item as the page takes it."""

from dataclasses import asdict
from typing import Any

from vad.review.item import ReviewItem

CONTEXT_S = 10.0  # How much the player shows before and after an item.


def item_as_json(item: ReviewItem) -> dict[str, Any]:
    """The item's fields. The first ones come back as a `ShownItem`."""
    verdict = None
    if item.verdict:
        verdict = {
            "decision": item.decision,
            "label": item.verdict.label,
            "note": item.verdict.note,
        }
    return {
        "spans": [vars(span) for span in item.spans],
        "video_id": item.video_id,
        "peak_s": item.peak_s,
        "event_id": item.event_id,
        "score": item.score,
        "label": item.label,
        "reason": item.reason,
        "box": item.box,
        "kind": item.kind,
        "zone": item.zone,
        "objects": item.objects,
        "subject": asdict(item.subject) if item.subject else None,
        "description": item.description,
        "track_id": item.track_id,
        "camera": item.timeline.camera,
        "timeline": item.timeline.timeline_id,
        "is_dated": item.timeline.is_dated,
        "path": item.record.path,
        "at": item.starts,
        "until": item.ends,
        "peak": item.peak_time,
        "context": item.padded(CONTEXT_S),
        "verdict": verdict,
    }
