"""The object model, which names and boxes what a picture shows. Nothing here imports torch."""

from vad.options import Options


class ObjectModel(Options):
    """The options that choose the object model."""

    model: str = "facebook/detr-resnet-50"
