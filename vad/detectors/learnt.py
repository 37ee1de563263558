"""Detectors that are trained on labels, and give each picture a probability for each class."""

from functools import lru_cache
from typing import Annotated, ClassVar, Literal

import numpy as np
import safetensors.numpy
from pydantic import Field

from vad.detectors.base import UNUSUAL, Detector, Evidence, StepScores
from vad.storage.weights_file import WeightsFile

BESIDE_THE_FRAME = 0.9999  # So that the peak falls on the step that the model really saw.


class Learnt(Detector):
    needs_every_frame: ClassVar[bool] = True

    # Training fills these in. The first class is the normal one.
    classes: tuple[str, ...] = ()
    weights: WeightsFile | None = None

    def logits(self, evidence: Evidence) -> np.ndarray:
        """A row for each picture."""
        raise NotImplementedError

    def logits_when_still(self, evidence: Evidence, logits: np.ndarray) -> np.ndarray:
        """For the steps after each picture's window."""
        return logits

    def score(self, evidence: Evidence) -> StepScores:
        """A picture speaks for its window, and then until the next: had the view changed
        meanwhile, the sampler would have kept another."""
        count, pictures = evidence.step_count, evidence.pictures
        scores = StepScores(np.zeros(count), np.full(count, UNUSUAL, object), np.full(count, None))
        if not len(pictures.step):
            return scores
        logits = self.logits(evidence)
        seen = anomaly_score(logits)
        held = np.minimum(seen, anomaly_score(self.logits_when_still(evidence, logits)))
        steps = np.arange(count)
        rows = np.maximum(np.searchsorted(pictures.first_step, steps, side="right") - 1, 0)
        values = held[rows] * BESIDE_THE_FRAME
        for row in np.argsort(seen, kind="stable"):  # Of a window's pictures, the worst counts.
            window = slice(pictures.first_step[row], pictures.end_step[row])
            rows[window] = row
            share = np.where(steps[window] == pictures.step[row], 1, BESIDE_THE_FRAME)
            values[window] = seen[row] * share
        labels = np.array(self.labels(), object)[logits[:, 1:].argmax(axis=1)[rows]]
        return StepScores(values, labels, "resembles the examples of " + labels)

    def labels(self) -> list[str]:
        return list(self.classes[1:])

    def identity(self) -> object:
        return self.model_dump(exclude={"weights": {"uri"}})

    def check(self) -> None:
        if self.weights:
            self.weights.read()

    @property
    def awaits_training(self) -> bool:
        return self.weights is None

    def _arrays(self) -> dict[str, np.ndarray]:
        assert self.weights
        return _load(self.weights)


class ClassHead(Learnt):
    """The key-frame paper's head: a dense layer with ReLU, dropout, and softmax."""

    name: Literal["head"] = "head"
    hidden: Annotated[int, Field(ge=1, le=16384)] = 1024
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3

    def logits(self, evidence: Evidence) -> np.ndarray:
        arrays = self._arrays()
        hidden = evidence.pictures.vectors @ arrays["hidden.weight"].T + arrays["hidden.bias"]
        return np.maximum(hidden, 0) @ arrays["output.weight"].T + arrays["output.bias"]


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits.astype(np.float64), axis=1, keepdims=True)


def anomaly_score(logits: np.ndarray) -> np.ndarray:
    """The probability of any class but the normal one."""
    return -np.expm1(log_probabilities(logits)[:, 0])


@lru_cache(maxsize=1)
def _load(weights: WeightsFile) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(weights.read())
