"""A detector, and one stage of each kind, as a user would write them."""

import os

import numpy as np
import pyarrow as pa

from vad.detectors.base import Detector, StepScores
from vad.errors import VadError
from vad.samplers.dfpicker import from_jpeg
from vad.stages.base import CameraStage, ChunkStage, FrameConsumer, FrameStage
from vad.store.tables import Table

FLOAT = pa.float64()
BRIGHTNESS = Table("brightness", {"time_s": FLOAT, "level": FLOAT}, holds_pictures=False)
CORNERS = Table(
    "corners", {"start_s": FLOAT, "end_s": FLOAT, "pixels": pa.binary()}, holds_pictures=True
)
RECORDS = Table("records", {"brightest_so_far": FLOAT}, holds_pictures=False)


class Brightness(ChunkStage):
    """The mean level of each stored frame. It fails from the second that FAIL_FROM_S names."""

    reads = ("frames",)
    writes = (BRIGHTNESS,)

    gain: float = 1.0

    def run(self, inputs, context):
        frames = inputs["frames"]
        if frames["time_s"][0].as_py() >= float(os.environ.get("FAIL_FROM_S", "inf")):
            raise VadError("the light meter is flat")
        levels = [self.gain * from_jpeg(jpeg).mean() for jpeg in frames["jpeg"].to_pylist()]
        return {"brightness": pa.table({"time_s": frames["time_s"], "level": levels})}


class Corners(FrameStage):
    """The top left pixels of every frame of the source."""

    writes = (CORNERS,)

    def consumer(self):
        return _CornerCutter()


class _CornerCutter(FrameConsumer):
    def __init__(self):
        self._rows = []

    def add_frame(self, frame):
        pixels = frame.rgb(*frame.upright_size)[:2, :2].tobytes()
        self._rows.append({"start_s": frame.time_s, "end_s": frame.time_s + 0.2, "pixels": pixels})

    def tables(self):
        return {"corners": CORNERS.of_rows(self._rows)}


class Records(CameraStage):
    """For each video, the brightest frame that its camera has shown up to its end."""

    reads = ("brightness",)
    writes = (RECORDS,)

    def history_hours(self):
        return 24.0

    def initial_state(self, job):
        return []

    def remember(self, inputs, context):
        context.state.extend(inputs["brightness"]["level"].to_pylist())

    def run(self, inputs, context):
        self.remember(inputs, context)
        return {"records": pa.table({"brightest_so_far": [max(context.state)]})}


class Misspelt(Brightness):
    def run(self, inputs, context):
        return {"brigthness": super().run(inputs, context)["brightness"]}


class Busy(Detector):
    """Scores the area that moves. It gives no reasons."""

    scale: float = 1.0

    def score(self, evidence):
        scores = StepScores.quiet(evidence.step_count)
        scores.score = self.scale * (1 - np.exp(-evidence.motion[:, 0]))
        return scores

    def labels(self):
        return ["unusual"]
