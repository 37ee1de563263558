"""The column types, and the tables that the driver publishes. docs/store.md explains them."""

import pyarrow as pa

TEXT, SECONDS, SHARE = pa.string(), pa.float64(), pa.float32()
INSTANT = pa.timestamp("us", "UTC")
BOX = pa.struct([(edge, SHARE) for edge in ("x0", "y0", "x1", "y1")])
HEAT = pa.list_(pa.list_(pa.uint8()))
SPAN = pa.struct({"video_id": TEXT, "start_s": SECONDS, "end_s": SECONDS})

VIDEOS = pa.schema(
    {
        "video_id": TEXT,
        "uri": TEXT,
        "path": TEXT,
        "camera": TEXT,
        "starts_at": INSTANT,
        "ends_at": INSTANT,
        "time_source": TEXT,
        "duration_s": SECONDS,
        "missing_s": SECONDS,
        "frame_count": pa.int64(),
        "size_bytes": pa.int64(),
        "status": TEXT,
        "error": TEXT,
        "warning": TEXT,
    }
)
EVENTS = pa.schema(
    {
        "event_id": TEXT,
        "recipe": TEXT,
        "camera": TEXT,
        "starts_at": INSTANT,
        "ends_at": INSTANT,
        "score": SHARE,
        "label": TEXT,
        "reason": TEXT,
        "box": BOX,
        "heat": HEAT,
        "spans": pa.list_(SPAN),
        "video_id": TEXT,
        "start_s": SECONDS,
        "end_s": SECONDS,
        "peak_s": SECONDS,
        "peak_at": INSTANT,
        "duration_s": SECONDS,
        "path": TEXT,
        "kind": TEXT,
        "zone": TEXT,
        "objects": pa.list_(TEXT),
        "track_id": TEXT,
        "description": TEXT,
        "run_id": TEXT,
    }
)
VERDICTS = pa.schema(
    {
        "verdict_id": TEXT,
        "camera": TEXT,
        "video_id": TEXT,
        "path": TEXT,
        "start_s": SECONDS,
        "end_s": SECONDS,
        "starts_at": INSTANT,
        "ends_at": INSTANT,
        "verdict": TEXT,
        "label": TEXT,
        "note": TEXT,
        "decided_at": INSTANT,
    }
)
RUNS = pa.schema(
    {
        **dict.fromkeys(["run_id", "command", "source", "recipe", "status", "error"], TEXT),
        **dict.fromkeys(["started_at", "ended_at"], INSTANT),
        **dict.fromkeys(["videos", "scored_videos", "unfinished_videos"], pa.int64()),
        **dict.fromkeys(["newly_unreadable", "events", "cpus"], pa.int64()),
        **dict.fromkeys(["hours", "decoded_hours"], pa.float64()),
        "stage_s": pa.map_(TEXT, SECONDS),
        "versions": pa.map_(TEXT, TEXT),
        "options": TEXT,
        "settings": TEXT,
    }
)
PUBLISHED = {"videos": VIDEOS, "events": EVENTS, "verdicts": VERDICTS, "runs": RUNS}
