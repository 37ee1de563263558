"""Small networks over frozen vectors, which learn from labels of whole videos.

torch is imported only when one is used, since every recipe imports this module.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from vad.detectors.base import BLOCK_ROWS, Rows, in_blocks
from vad.detectors.fitting.dataset import Arrays, FitResult, TrainingSet
from vad.detectors.fitting.options import Training
from vad.detectors.learnt import Learnt
from vad.encoders.base import Encoder
from vad.encoders.timm_model import Timm
from vad.samplers.base import Sampler
from vad.samplers.dfpicker import DFPicker

if TYPE_CHECKING:
    from vad.detectors.networks import Network

Width = Annotated[int, Field(ge=1, le=16384)]
Dropout = Annotated[float, Field(ge=0, lt=1)]


class Neural(Learnt):
    """A detector that is a small torch network. A subclass writes `network`."""

    training_keys = Learnt.training_keys | {
        *("pooling", "bag_frames", "epochs", "patience", "batch_size"),
        *("head_learning_rate", "weight_decay", "place_noise"),
    }

    @property
    def ranks_bags(self) -> bool:
        """Whether it learns by the ranking loss, and not by the cross-entropy of the top k."""
        return False

    def network(self, width: int) -> Network:
        """A new, untrained network for vectors of this length."""
        raise NotImplementedError

    def fit(self, dataset: TrainingSet, options: Training) -> FitResult:
        from vad.detectors.fitting.neural_fit import fit_neural

        return fit_neural(self.network, self.ranks_bags, dataset, options)

    def logits(self, arrays: Arrays, inputs: Rows) -> np.ndarray:
        network = self._loaded(arrays)
        return np.concatenate([network.logits(block[None])[0] for block in in_blocks(inputs)])

    def _loaded(self, arrays: Arrays) -> Network:
        return self.network(arrays["hidden.weight"].shape[1]).loaded(arrays)


class ClassHead(Neural):
    """The key-frame paper's head: a dense layer with ReLU, dropout, and softmax."""

    name: Literal["head"] = "head"
    hidden: Width = 1024
    dropout: Dropout = 0.3

    def fine_tunes(self, sampler: Sampler, encoder: Encoder) -> bool:
        # The loop feeds JPEGs straight to timm's network, which would bypass a subclass's code.
        return type(sampler) is DFPicker and type(encoder) is Timm

    def network(self, width: int) -> Network:
        from vad.detectors.networks import SoftmaxHead

        return SoftmaxHead(width, self.hidden, self.dropout, len(self.classes))


class MultipleInstance(Neural):
    """TransLowNet's detector and its class head. A clip's score depends on that clip alone."""

    name: Literal["mil"] = "mil"
    hidden: tuple[Width, Width] = (512, 32)
    dropout: Dropout = 0.6
    loss: Literal["ranking", "top-k"] = "ranking"

    @property
    def ranks_bags(self) -> bool:
        return self.loss == "ranking"

    def network(self, width: int) -> Network:
        from vad.detectors.networks import TwoHeads

        return TwoHeads(width, self.hidden, self.dropout, len(self.classes))


class BiLstm(Neural):
    """A bidirectional LSTM, which scores each vector in the context of its neighbours."""

    is_causal = False

    name: Literal["bilstm"] = "bilstm"
    hidden: Width = 128
    dropout: Dropout = 0.5
    context: Annotated[int, Field(ge=2, le=1024)] = 32  # How many vectors it reads together.

    def network(self, width: int) -> Network:
        from vad.detectors.networks import Recurrent

        return Recurrent(width, self.hidden, self.dropout, len(self.classes))

    def logits(self, arrays: Arrays, inputs: Rows) -> np.ndarray:
        """Run windows that overlap by half, and average them with most weight at their middles."""
        network, count = self._loaded(arrays), len(inputs)
        length = min(self.context, count)
        starts = sorted({*range(0, count - length, max(1, length // 2)), count - length})
        weight = np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1))[:, None]
        sums, weights = np.zeros((count, len(self.classes))), np.zeros((count, 1))
        for batch in np.array_split(starts, -(-len(starts) * length // BLOCK_ROWS)):
            rows = inputs[batch[0] : batch[-1] + length]
            windows = rows[(batch - batch[0])[:, None] + np.arange(length)]
            for start, logits in zip(batch, network.logits(windows), strict=True):
                sums[start : start + length] += weight * logits
                weights[start : start + length] += weight
        return sums / weights
