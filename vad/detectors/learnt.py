"""The base classes of detectors that are trained. docs/methods.md shows how to add one."""

from dataclasses import asdict, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np
import safetensors.numpy

from vad.detectors.base import Detector, Evidence, Rows, StepScores
from vad.detectors.fitting.dataset import Arrays, FitResult, TrainingFootage, TrainingSet
from vad.detectors.fitting.options import Training
from vad.detectors.fitting.validation import validate
from vad.detectors.logits import anomaly_score, most_anomalous
from vad.encoders.base import Encoder
from vad.fs.weights_file import WeightsFile
from vad.samplers.base import Sampler

# Steps with no frame of their own score slightly less, so that the peak falls on the frame.
BESIDE_THE_FRAME = 0.9999


class Weighted(Detector):
    """A detector with a file of learnt arrays."""

    needs_every_frame: ClassVar[bool] = True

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


class Trainable(Weighted):
    """A detector that `vad train` can train. It brings its own training, as `train`."""

    needs_incidents: ClassVar[bool] = True  # If False, it is given normal footage alone.
    # If True, the store's verdicts are used when no labels are given, to rerank its events.
    learns_verdicts: ClassVar[bool] = False
    # The keys of the recipe's `training` that `train` uses. The user is told of any others.
    training_keys: ClassVar[set[str]] = {"seed"}

    def train(self, footage: TrainingFootage, options: Training) -> FitResult:
        """Learn the detector's arrays and its threshold, from a frozen encoder's vectors."""
        raise NotImplementedError

    def fine_tunes(self, sampler: Sampler, encoder: Encoder) -> bool:
        """Whether it is trained together with this encoder, on frames, in place of `train`."""
        return False


class Learnt(Trainable):
    """A classifier of frames or clips. A subclass writes `fit` and `logits`."""

    training_keys: ClassVar[set[str]] = {"seed", "folds", "test_fold", "top_k", "balance"}

    def inputs(self, evidence: Evidence) -> Rows:
        """The classifier's inputs, a row for each embedded frame or clip."""
        return evidence.embeddings.vectors

    def fit(self, dataset: TrainingSet, options: Training) -> FitResult:
        """Learn the named arrays that `logits` is given."""
        raise NotImplementedError

    def logits(self, arrays: Arrays, inputs: Rows) -> np.ndarray:
        """The logits of one video's inputs, of shape (rows, classes)."""
        raise NotImplementedError

    def logits_when_still(self, evidence: Evidence, logits: np.ndarray) -> np.ndarray:
        """The logits for the still steps that follow each frame's window."""
        return logits

    def train(self, footage: TrainingFootage, options: Training) -> FitResult:
        dataset = TrainingSet.of(footage, self.inputs)
        fitted = self.fit(dataset, options)
        # Validate through `logits`, so that the threshold suits the saved model's very scores.
        tops, frames = [], 0
        for inputs in dataset.read(dataset.validation):
            logits = self.logits(fitted.arrays, inputs)
            tops.append(logits[most_anomalous(logits, options.top_k)])
            frames += len(logits)
        result = validate([segment.label for segment in dataset.validation], tops, frames)
        metrics = {"validation": asdict(result)} | fitted.metrics
        return replace(fitted, metrics=metrics, threshold=result.threshold)

    def score(self, evidence: Evidence) -> StepScores:
        """Give each step the score of the latest frame.

        A frame's score holds until the next frame: had the view changed meanwhile, the sampler
        would have kept another.
        """
        count, embeddings = evidence.step_count, evidence.embeddings
        if not len(embeddings.step):
            return StepScores.quiet(count)
        logits = self.logits(self._arrays(), self.inputs(evidence))
        seen = anomaly_score(logits)
        held = np.minimum(seen, anomaly_score(self.logits_when_still(evidence, logits)))
        steps = np.arange(count)
        rows = np.maximum(np.searchsorted(embeddings.first_step, steps, side="right") - 1, 0)
        values = held[rows] * BESIDE_THE_FRAME
        for row in np.argsort(seen, kind="stable"):  # A window's highest score is written last.
            window = slice(embeddings.first_step[row], embeddings.end_step[row])
            rows[window] = row
            share = np.where(steps[window] == embeddings.step[row], 1, BESIDE_THE_FRAME)
            values[window] = seen[row] * share
        labels = np.array(self.labels(), object)[logits[:, 1:].argmax(axis=1)[rows]]
        return StepScores(values, labels, "resembles the examples of " + labels)

    def labels(self) -> list[str]:
        return list(self.classes[1:])

    @property
    def awaits_training(self) -> bool:
        return self.weights is None


@lru_cache(maxsize=1)
def _load(weights: WeightsFile) -> Arrays:
    return safetensors.numpy.load(weights.read())
