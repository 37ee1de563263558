"""The stage that applies alerts and the threshold to step scores, and so makes a timeline."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vad.detectors.base import NORMAL, UNUSUAL
from vad.events.bursts import EventRules
from vad.options import digest
from vad.stages.base import CameraStage, Cost, Tables, VideoContext
from vad.stages.detect import Detect
from vad.store.rows import with_times
from vad.store.schemas import INSTANT, TEXT
from vad.store.tables import CHANGES, OBJECTS, STEP_SCORES, TIMELINES, VISITS

ALERT_SCORE = 0.9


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
        steps, threshold = inputs[STEP_SCORES.name], self.rules.threshold
        score = steps["score"].to_numpy().copy()
        label = steps["label"].fill_null(UNUSUAL).to_numpy()
        reason = steps["reason"].fill_null(f"scored by {self.detect.detector.name}").to_numpy()
        least = max(ALERT_SCORE, threshold + 1e-6)  # An alert is an event at any sensitivity.
        is_only_alert = np.zeros(len(steps), bool)
        for step, alert in enumerate(steps["alert"].to_pylist()):
            if alert is None:
                continue
            if self.detect.detector.member_keys():  # The timelines that it read hold the alert.
                score[step] = min(1.0, max(least, score[step]))
                continue
            if score[step] >= threshold:
                reason[step] = f"{alert}; {reason[step]}"
            else:
                label[step], reason[step], is_only_alert[step] = UNUSUAL, alert, True
            # An alert at an unusual moment ranks above one at an ordinary moment.
            score[step] = min(1.0, least + (1 - least) * score[step])
        score = score.astype(np.float32)
        is_high, is_missing = score >= threshold, np.isnan(score)
        columns = {name: steps[name] for name in steps.column_names} | {
            "starts_at": pa.nulls(len(steps), INSTANT),
            "score": pa.array(score, mask=is_missing),
            "label": pa.array(np.where(is_high, label, NORMAL), TEXT, mask=is_missing),
            "reason": pa.array(reason, TEXT, mask=~is_high),
            "box": pc.if_else(is_only_alert, steps["alert_box"], steps["box"]),
            "heat": pc.if_else(is_only_alert, None, steps["heat"]),
        }
        return {TIMELINES.name: with_times(pa.table(columns), context.video.place)}

    def key(self, keys: Mapping[str, str]) -> str:
        object_keys = [keys[name] for name in self._object_tables()]
        return digest(*self.detect.fingerprint(keys), self.rules, *self.versions(), *object_keys)

    def cost(self) -> Cost:
        return self.detect.cost()
