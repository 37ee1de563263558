"""The stage that finds what was left in a watched zone, or taken from it."""

from vad.stages.base import CameraStage, Tables, VideoContext
from vad.store.tables import CHANGES, FRAMES, TRACKLETS


class FindChanges(CameraStage):
    reads = (FRAMES.name, TRACKLETS.name)
    writes = (CHANGES,)

    def run(self, inputs: Tables, context: VideoContext) -> Tables:
        return {}
