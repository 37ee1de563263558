"""A linear head on what a scan has already stored: vectors, prompt scores and motion."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np

from vad.detectors.base import Evidence, Rows, in_blocks
from vad.detectors.fitting.dataset import Arrays, FitResult, TrainingSet
from vad.detectors.fitting.options import Training
from vad.detectors.learnt import Learnt
from vad.detectors.prompts import Prompts
from vad.encoders.base import Encoder


class Probe(Learnt):
    """A linear classifier of frames.

    It uses no camera history, which would give the label away where each folder is a class.
    """

    learns_verdicts = True
    training_keys = Learnt.training_keys | {"pooling"}

    name: Literal["probe"] = "probe"
    prompts: Prompts | None = None

    def suited_to(self, encoder: Encoder) -> Self:
        return self if encoder.reads_text else self.model_copy(update={"prompts": None})

    def texts(self) -> list[str]:
        return self.prompts.texts() if self.prompts else []

    def inputs(self, evidence: Evidence) -> np.ndarray:
        """A row for each frame: its vector, its prompt margins, and its window's peak motion."""
        embeddings, last = evidence.embeddings, evidence.step_count - 1
        windows = [
            evidence.motion[min(first, last) : max(end, first + 1)]
            for first, end in zip(embeddings.first_step, embeddings.end_step, strict=True)
        ]
        vectors = embeddings.vectors[:]
        margins = [self.prompts.margins(vectors, evidence.sentences)] if self.prompts else []
        motion = np.array([window.max(axis=0) for window in windows])
        return np.hstack([vectors, *margins, motion], dtype=np.float32)

    def fit(self, dataset: TrainingSet, options: Training) -> FitResult:
        from vad.detectors.fitting.probe_fit import fit_probe

        return fit_probe(len(self.classes), dataset, options)

    def logits(self, arrays: Arrays, inputs: Rows) -> np.ndarray:
        return np.concatenate([b @ arrays["weight"].T + arrays["bias"] for b in in_blocks(inputs)])

    def logits_when_still(self, evidence: Evidence, logits: np.ndarray) -> np.ndarray:
        still = replace(evidence, motion=np.zeros_like(evidence.motion))
        return self.logits(self._arrays(), self.inputs(still))
