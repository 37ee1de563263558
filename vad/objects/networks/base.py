"""A loaded object model, and how its raw output becomes detections."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vad.objects.networks.classes import label_of
from vad.objects.networks.config import NetworkConfig

MIN_CONFIDENCE = 0.3
# Two boxes of one label that overlap by more are one object. People in a group overlap by less.
NMS_IOU = 0.7


@dataclass(frozen=True)
class Candidates:
    """All the boxes that a model proposes for one picture."""

    boxes: np.ndarray  # Shape (boxes, 4): centre x, centre y, width and height, as shares.
    probabilities: np.ndarray  # Shape (boxes, classes).
    is_softmax: bool  # Whether the classes compete, so that their probabilities can be added.


@dataclass(frozen=True)
class DetectedObject:
    label: str
    detail: str  # The model's own class.
    confidence: float
    box: tuple[float, ...]  # Left, top, right and bottom, as shares of the picture.


class ObjectNetwork:
    """An object model that is loaded and ready to run."""

    def __init__(self, config: NetworkConfig) -> None:
        self.config = config
        self._class_count = max(config.classes) + 1
        self._classes_by_label: dict[str, list[int]] = {}
        for number, name in config.classes.items():
            if label := label_of(name):
                self._classes_by_label.setdefault(label, []).append(number)

    def detect(self, jpegs: Sequence[bytes], threads: int = 1) -> list[list[DetectedObject]]:
        """The objects in each picture, the surest first."""
        return [self._objects(candidates) for candidates in self.propose(jpegs, threads)]

    def propose(self, jpegs: Sequence[bytes], threads: int) -> Iterable[Candidates]:
        """The model's output for each picture, in order."""
        raise NotImplementedError

    def from_logits(self, logits: np.ndarray, boxes: np.ndarray) -> Candidates:
        """Read one picture's output. A softmax head has one class more, for "no object"."""
        from scipy.special import expit, softmax

        extra = logits.shape[-1] - self._class_count
        if logits.ndim != 2 or boxes.shape != (len(logits), 4) or extra not in (0, 1):
            raise ValueError(
                f"it names {self._class_count} classes, but gives logits of shape {logits.shape} "
                f"and boxes of shape {boxes.shape}"
            )
        logits = logits.astype(np.float32)
        probabilities = softmax(logits, axis=1) if extra else expit(logits)
        return Candidates(boxes.astype(np.float32), probabilities, is_softmax=bool(extra))

    def _objects(self, candidates: Candidates) -> list[DetectedObject]:
        labels = list(self._classes_by_label)
        # A model that cannot decide between a car and a truck is still sure of a vehicle.
        combine = np.sum if candidates.is_softmax else np.max
        by_label = [candidates.probabilities[:, own] for own in self._classes_by_label.values()]
        confidences = np.column_stack([combine(own, axis=1) for own in by_label])
        centres, sizes = candidates.boxes[:, :2], candidates.boxes[:, 2:]
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
        sizes = corners[:, 2:] - corners[:, :2]
        is_sure = confidences.max(axis=1) >= MIN_CONFIDENCE
        rows = np.flatnonzero(is_sure & (sizes > 0).all(axis=1))
        best, surest = confidences[rows].argmax(axis=1), confidences[rows].max(axis=1).clip(0, 1)
        rectangles = np.hstack([corners[rows, :2], sizes[rows]]).tolist()
        kept = cv2.dnn.NMSBoxesBatched(rectangles, surest.tolist(), best.tolist(), 0, NMS_IOU)
        objects = []
        for index in kept:
            row, label = rows[index], labels[best[index]]
            number = self._classes_by_label[label][by_label[best[index]][row].argmax()]
            detail, box = self.config.classes[number].lower(), tuple(corners[row].tolist())
            objects.append(DetectedObject(label, detail, float(surest[index]), box))
        return objects
