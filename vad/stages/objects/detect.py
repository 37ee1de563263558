"""The stage that shows the chosen frames to the object model."""

from vad.objects.model import ObjectModel
from vad.stages.base import ChunkStage
from vad.store.tables import DETECTIONS, OBJECT_FRAMES


class DetectObjects(ChunkStage):
    reads = (OBJECT_FRAMES.name,)
    writes = (DETECTIONS,)

    model: ObjectModel
