"""Takes hand-made tracks and scores through the rules, the threshold and publishing."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from vad.archive.cameras_file import CamerasFile
from vad.archive.placement import Place
from vad.detectors.base import Detector
from vad.events.bursts import EventRules
from vad.fs.base import FileInfo
from vad.objects.paths import TrackPath
from vad.results.publish import camera_events
from vad.stages.detect import Detect
from vad.stages.objects.rules import RuleState
from vad.stages.stored_video import StoredVideo
from vad.stages.threshold import Threshold
from vad.store.records import Origin, Scoring, VideoRecord
from vad.store.tables import CHANGES, OBJECTS, STEP_SCORES
from vad.video.spans import Header

START = datetime(2026, 3, 14, 21, 59, tzinfo=UTC).timestamp()


def zones_from(text):
    file = CamerasFile.parse(f"cameras: {{yard: {{zones: {{{text}}}}}}}".encode(), "cameras.yaml")
    return file.cameras["yard"].zones or ()


@dataclass
class Walk:
    """A track, as the times and foot points that it passes through."""

    points: list[tuple[float, float, float]]
    label: str = "person"
    track_id: str = "a"
    every_s: float = 0.25

    def path(self, since_s, until_s):
        times_s, xs, ys = np.array(self.points, float).T
        at_s = np.arange(times_s[0], times_s[-1] + 1e-9, self.every_s)
        own_s = at_s[(since_s <= at_s) & (at_s < until_s)]
        if not len(own_s):
            return None
        x, y = np.interp(own_s, times_s, xs), np.interp(own_s, times_s, ys)
        boxes = np.column_stack([x - 0.03, y - 0.2, x + 0.03, y])
        ages_s, continues = own_s - times_s[0], at_s[-1] >= until_s
        return TrackPath(
            self.track_id, self.label, None, 0.9, own_s - since_s, boxes, ages_s, continues
        )


@dataclass
class Yard:
    """One camera's footage from a minute before ten. Its times count from its start."""

    zones: str
    walks: list[Walk]
    length_s: int = 120
    cuts_s: tuple[int, ...] = ()  # Where one file ends and the next begins.
    high: dict[int, dict] = field(default_factory=dict)  # By second, columns of `step_scores`.
    changes: list[dict] = field(default_factory=list)  # Rows of the first file.
    rules: EventRules = field(default_factory=EventRules)

    def __post_init__(self):
        self.records, self.crossings, self.timeline = [], [], []
        detect = Detect(detector=Detector(name="test"), step_s=1, has_motion=True)
        threshold, state = Threshold(detect=detect, rules=self.rules, has_objects=True), RuleState()
        for since_s, until_s in pairwise([0, *self.cuts_s, self.length_s]):
            name, length_s = f"{since_s:05}", until_s - since_s
            place = Place("yard", "yard", [(0.0, START + since_s)], zones=zones_from(self.zones))
            extraction = SimpleNamespace(duration_s=length_s, clock_jumps_at_s=[])
            video = StoredVideo(name, extraction, place)
            paths = list(filter(None, (walk.path(since_s, until_s) for walk in self.walks)))
            tables = state.apply(paths, video) | {
                "objects": _objects(paths),
                "changes": CHANGES.of_rows([] if since_s else self.changes),
                "step_scores": self._step_scores(since_s, until_s),
            }
            self.crossings += tables["crossings"].to_pylist()
            timeline = threshold.run(tables, SimpleNamespace(video=video))["timelines"]
            self.timeline += timeline.to_pylist()
            record = VideoRecord(name, FileInfo("", 1, ""), Origin("", ""), f"{name}.mp4", place)
            record.header = Header(length_s, True, None, None, None)
            record.scorings["test"] = Scoring("", "key", threshold.bursts(tables, video))
            self.records.append(record)
        self.events = [row for _, row in camera_events(self.records, "test", self.rules)]

    @property
    def times(self):
        """Each event's start and end."""
        return [
            tuple(round(event[edge].timestamp() - START, 2) for edge in ("starts_at", "ends_at"))
            for event in self.events
        ]

    def column(self, name):
        return [event[name] for event in self.events]

    def _step_scores(self, since_s, until_s):
        steps = [
            {"start_s": at_s - since_s, "end_s": at_s - since_s + 1, "score": 0.0}
            | self.high.get(at_s, {})
            for at_s in range(since_s, until_s)
        ]
        return STEP_SCORES.of_rows(steps)


def _objects(paths):
    rows = [
        {"time_s": time_s, "track_id": path.track_id, "label": path.label, "box": tuple(box)}
        for path in paths
        for time_s, box in zip(path.times_s, path.boxes, strict=True)
    ]
    return pa.Table.from_pylist(rows, pa.schema(OBJECTS.columns))
