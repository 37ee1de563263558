"""Small networks over frozen vectors, which learn from video labels. Nothing here imports torch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from vad.detectors.base import BLOCK_ROWS, Rows, in_blocks
from vad.detectors.learnt import Arrays, Learnt

if TYPE_CHECKING:
    from vad.detectors.networks import Network

Width = Annotated[int, Field(ge=1, le=16384)]
Dropout = Annotated[float, Field(ge=0, lt=1)]


class Neural(Learnt):
    training_keys = Learnt.training_keys | {
        *("pooling", "bag_frames", "epochs", "patience", "batch_size"),
        *("head_learning_rate", "weight_decay", "place_noise"),
    }

    @property
    def ranks_bags(self) -> bool:
        """Whether it learns by the ranking loss, and not by the cross-entropy of the top k."""
        return False

    def network(self, width: int) -> Network:
        """Untrained, for vectors of this length."""
        raise NotImplementedError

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
    """Scores each sample among those before and after it."""

    is_causal = False

    name: Literal["bilstm"] = "bilstm"
    hidden: Width = 128
    dropout: Dropout = 0.5
    context: Annotated[int, Field(ge=2, le=1024)] = 32  # Samples that it reads together.

    def network(self, width: int) -> Network:
        from vad.detectors.networks import Recurrent

        return Recurrent(width, self.hidden, self.dropout, len(self.classes))

    def logits(self, arrays: Arrays, inputs: Rows) -> np.ndarray:
        """In windows that overlap by half. A sample counts most where it is near the middle."""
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
