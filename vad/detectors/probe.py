"""A linear head on what a scan has already stored: vectors, prompt scores and motion."""

from dataclasses import replace
from typing import Literal

import numpy as np

from vad.detectors.base import Evidence
from vad.detectors.learnt import Learnt
from vad.detectors.prompts import Prompts


class Probe(Learnt):
    """It reads no camera's past, which would give the label away where a folder is a class."""

    name: Literal["probe"] = "probe"
    prompts: Prompts

    def texts(self) -> list[str]:
        return self.prompts.texts()

    def inputs(self, evidence: Evidence) -> np.ndarray:
        """A row for each picture, which opens with its vector."""
        pictures, last = evidence.pictures, evidence.step_count - 1
        windows = [
            evidence.motion[min(first, last) : end]
            for first, end in zip(pictures.first_step, pictures.end_step, strict=True)
        ]
        parts = [
            pictures.vectors,
            self.prompts.margins(pictures.vectors, evidence.sentences),
            np.array([window.max(axis=0) for window in windows]),
        ]
        return np.hstack(parts, dtype=np.float32)

    def logits(self, evidence: Evidence) -> np.ndarray:
        arrays = self._arrays()
        return self.inputs(evidence) @ arrays["weight"].T + arrays["bias"]

    def logits_when_still(self, evidence: Evidence, logits: np.ndarray) -> np.ndarray:
        return self.logits(replace(evidence, motion=np.zeros_like(evidence.motion)))
