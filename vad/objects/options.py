"""The `objects` section of a recipe."""

from typing import Annotated

from pydantic import Field

from vad.objects.model import ObjectModel
from vad.samplers.base import Seconds


class ObjectOptions(ObjectModel):
    """Which model finds objects, and which frames it is shown."""

    # A detection that the model is less sure of is not tracked. This suits DETR, which is bold.
    confidence: Annotated[float, Field(ge=0.3, lt=1)] = 0.9
    # The longest side of a whole frame as the model sees it, in pixels.
    size: Annotated[int, Field(ge=128, le=2048)] = 512
    new_every_s: Seconds = 1.0  # The least time between two passes, while new things move.
    known_every_s: Seconds = 3.0  # The time between two passes, while only known things move.
    stay_s: Seconds = 15.0  # How long something must stay, or stay away, to be left or taken.
