"""Detectors that are trained, most of them to give each picture a probability for each class."""

from functools import lru_cache
from typing import ClassVar

import numpy as np
import safetensors.numpy

from vad.detectors.base import Detector, Evidence, Rows, StepScores
from vad.fs.weights_file import WeightsFile

BESIDE_THE_FRAME = 0.9999  # So that the peak falls on the step that the model really saw.

Arrays = dict[str, np.ndarray]


class Weighted(Detector):
    needs_every_frame: ClassVar[bool] = True
    # The keys of the recipe's `training` that it heeds when its encoder is frozen.
    training_keys: ClassVar[set[str]] = {"seed"}

    # Training fills these in. The first class is the normal one.
    classes: tuple[str, ...] = ()
    weights: WeightsFile | None = None

    def identity(self) -> object:
        weights = self.weights and self.weights.model_dump(exclude={"uri"})
        return self.keyed_options() | {"weights": weights}

    def check(self) -> None:
        if self.weights:
            self.weights.read()

    def _arrays(self) -> Arrays:
        assert self.weights
        return _load(self.weights)


class Learnt(Weighted):
    training_keys: ClassVar[set[str]] = {"seed", "folds", "test_fold", "top_k", "balance"}

    def inputs(self, evidence: Evidence) -> Rows:
        """A row for each picture."""
        return evidence.pictures.vectors

    def logits(self, arrays: Arrays, inputs: Rows) -> np.ndarray:
        raise NotImplementedError

    def logits_when_still(self, evidence: Evidence, logits: np.ndarray) -> np.ndarray:
        """For the steps after each picture's window."""
        return logits

    def score(self, evidence: Evidence) -> StepScores:
        """A picture speaks for its window, and then until the next: had the view changed
        meanwhile, the sampler would have kept another."""
        count, pictures = evidence.step_count, evidence.pictures
        if not len(pictures.step):
            return StepScores.quiet(count)
        logits = self.logits(self._arrays(), self.inputs(evidence))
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

    @property
    def awaits_training(self) -> bool:
        return self.weights is None


def with_classes(alarms: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Logits under which an incident has the odds of `alarms`, shared among the `kinds`."""
    return np.column_stack([np.zeros(len(alarms)), alarms[:, None] + log_probabilities(kinds)])


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits.astype(np.float64), axis=1, keepdims=True)


def anomaly_score(logits: np.ndarray) -> np.ndarray:
    """The probability of any class but the normal one."""
    return -np.expm1(log_probabilities(logits)[:, 0])


@lru_cache(maxsize=1)
def _load(weights: WeightsFile) -> Arrays:
    return safetensors.numpy.load(weights.read())
