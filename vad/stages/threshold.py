"""The stage that applies alerts and the threshold to step scores, and so makes a timeline."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vad.detectors.base import NORMAL, UNUSUAL
from vad.events.bursts import ALERT_SCORE, Burst, EventRules, with_reason
from vad.events.hits import Hit, VideoHits, steps_between, track_of
from vad.objects.paths import TrackPath
from vad.options import digest
from vad.stages.base import CameraStage, Cost, Tables, VideoContext
from vad.stages.detect import Detect
from vad.stages.stored_video import StoredVideo
from vad.store.rows import timeline_from, with_times
from vad.store.schemas import BOX, INSTANT, TEXT
from vad.store.tables import CHANGES, OBJECTS, STEP_SCORES, TIMELINES, VISITS


class Threshold(CameraStage):
    """Turns step scores into a timeline. It needs no history, so a new `sensitivity` is cheap."""

    writes = (TIMELINES,)

    detect: Detect
    rules: EventRules
    has_objects: bool = False

    @property
    def reads(self) -> tuple[str, ...]:  # type: ignore[override]
        return STEP_SCORES.name, *self._object_tables()

    def _object_tables(self) -> tuple[str, ...]:
        return (VISITS.name, CHANGES.name, OBJECTS.name) if self.has_objects else ()

    def run(self, inputs: Tables, context: VideoContext) -> Tables:
        hits = _hits(inputs) if self.has_objects else []
        timeline = self._timeline(inputs[STEP_SCORES.name], hits)
        return {TIMELINES.name: with_times(timeline, context.video.place)}

    def bursts(self, tables: Tables, video: StoredVideo) -> list[Burst]:
        """What the ledger keeps of a video whose timeline is made, to build events from."""
        pauses_s = video.extraction.clock_jumps_at_s
        if not self.has_objects:
            return self.rules.bursts(timeline_from(tables[TIMELINES.name]), pauses_s)
        unraised = timeline_from(self._timeline(tables[STEP_SCORES.name], []))
        tracks = _tracks(tables[OBJECTS.name])
        found = VideoHits(unraised, _hits(tables), tracks, video.place.zones, pauses_s)
        return found.bursts(self.rules)

    def _timeline(self, steps: pa.Table, hits: Sequence[Hit]) -> pa.Table:
        threshold, own_score = self.rules.threshold, steps["score"].to_numpy()
        score, box, heat = own_score.copy(), steps["box"], steps["heat"]
        label = steps["label"].fill_null(UNUSUAL).to_numpy()
        reason = steps["reason"].fill_null(f"scored by {self.detect.detector.name}").to_numpy()
        alert_boxes = {}
        for step, (alert, alert_score, alert_box) in _alerts_by_step(steps, hits).items():
            if self.detect.detector.member_keys() and not self.has_objects:
                # The timelines that it read hold the alert.
                score[step] = max(self.rules.raised(alert_score, 0.0), score[step])
                continue
            if own_score[step] >= threshold:
                reason[step] = with_reason(alert, reason[step])
            else:
                label[step], reason[step], alert_boxes[step] = UNUSUAL, alert, alert_box
            score[step] = self.rules.raised(alert_score, own_score[step])
        if alert_boxes:
            only_alerts = np.isin(np.arange(len(steps)), list(alert_boxes))
            boxes = pa.array([alert_boxes.get(step) for step in range(len(steps))], BOX)
            box, heat = pc.if_else(only_alerts, boxes, box), pc.if_else(only_alerts, None, heat)
        score = score.astype(np.float32)
        is_high, is_missing = score >= threshold, np.isnan(score)
        columns = {name: steps[name] for name in steps.column_names} | {
            "starts_at": pa.nulls(len(steps), INSTANT),
            "score": pa.array(score, mask=is_missing),
            "label": pa.array(np.where(is_high, label, NORMAL), TEXT, mask=is_missing),
            "reason": pa.array(reason, TEXT, mask=~is_high),
            "box": box,
            "heat": heat,
        }
        return pa.table(columns)

    def key(self, keys: Mapping[str, str]) -> str:
        object_keys = [keys[name] for name in self._object_tables()]
        return digest(*self.detect.fingerprint(keys), self.rules, *self.versions(), *object_keys)

    def cost(self) -> Cost:
        return self.detect.cost()


def _hits(tables: Tables) -> list[Hit]:
    visits = [
        row | {"track_id": track_of(row["subject"])} for row in tables[VISITS.name].to_pylist()
    ]
    changes = [row | {"track_id": None} for row in tables[CHANGES.name].to_pylist()]
    # In float32, a score of 0.9 is a little under 0.9.
    return [row | {"score": round(row["score"], 6)} for row in visits + changes]


def _alerts_by_step(steps: pa.Table, hits: Sequence[Hit]) -> dict[int, tuple[str, float, Any]]:
    """The reason, score and box of each step's strongest alert, from its motion or from a hit."""
    alerts = {
        step: (alert, ALERT_SCORE, steps["alert_box"][step].as_py())
        for step, alert in enumerate(steps["alert"].to_pylist())
        if alert
    }
    starts = {"start_s": steps["start_s"].to_numpy()}
    for hit in sorted(hits, key=lambda hit: hit["score"]):
        during = range(len(steps))[steps_between(starts, hit["start_s"], hit["end_s"])]
        alerts |= dict.fromkeys(during, (hit["reason"], hit["score"], hit["box"]))
    return alerts


def _tracks(objects: pa.Table) -> list[TrackPath]:
    """The paths in one video's rows of `objects`. Their ages count from their first rows."""
    if not len(objects):
        return []
    objects = objects.sort_by([("track_id", "ascending"), ("time_s", "ascending")])
    ids, times_s = objects["track_id"].to_numpy(), objects["time_s"].to_numpy()
    boxes = np.column_stack([edge.to_numpy() for edge in objects["box"].flatten()])
    firsts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
    names = objects.select(["track_id", "label", "detail", "confidence"]).take(firsts).to_pylist()
    parts = zip(names, np.split(times_s, firsts[1:]), np.split(boxes, firsts[1:]), strict=True)
    return [
        TrackPath(**name, times_s=at_s, boxes=its_boxes, ages_s=at_s - at_s[0], continues=False)
        for name, at_s, its_boxes in parts
    ]
