"""The layers of the neural detectors."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


class Network(nn.Module):
    """Maps vectors of shape (bags, length, width) to logits of shape (bags, length, classes).

    The first class is the normal one. `forward` is also given each bag's length without padding.
    """

    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.hidden, self.dropout = nn.Linear(width, hidden), nn.Dropout(dropout)

    def first_layers(self) -> list[nn.Linear]:
        """The layers that read the inputs. Training folds the inputs' scaling into them."""
        return [self.hidden]

    def loaded(self, arrays: Mapping[str, np.ndarray]) -> Self:
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return self.eval()

    @torch.inference_mode()
    def logits(self, bags: np.ndarray) -> np.ndarray:
        lengths = torch.full((len(bags),), bags.shape[1])
        return self(torch.tensor(bags, dtype=torch.float32), lengths).numpy()


class SoftmaxHead(Network):
    def __init__(self, width: int, hidden: int, dropout: float, classes: int) -> None:
        super().__init__(width, hidden, dropout)
        self.output = nn.Linear(hidden, classes)

    def forward(self, bags: torch.Tensor, lengths: torch.Tensor | None = None) -> torch.Tensor:
        return self.output(self.dropout(self.hidden(bags).relu()))


class TwoHeads(Network):
    """`alarm` gives the logit of an incident, and `kind` the logits of its class."""

    def __init__(self, width: int, hidden: tuple[int, int], dropout: float, classes: int) -> None:
        super().__init__(width, hidden[0], dropout)
        self.class_hidden = nn.Linear(width, hidden[0])
        self.alarm, self.kind = (
            nn.Sequential(nn.Linear(*hidden), nn.Dropout(dropout), nn.Linear(hidden[1], outputs))
            for outputs in (1, classes - 1)
        )

    def first_layers(self) -> list[nn.Linear]:
        return [self.hidden, self.class_hidden]

    def forward(self, bags: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        alarm, kind = (self.dropout(layer(bags).relu()) for layer in self.first_layers())
        return _joined(self.alarm(alarm), self.kind(kind))


class Recurrent(Network):
    def __init__(self, width: int, hidden: int, dropout: float, classes: int) -> None:
        super().__init__(width, 2 * hidden, dropout)
        self.lstm = nn.LSTM(2 * hidden, hidden, batch_first=True, bidirectional=True)
        self.alarm, self.kind = nn.Linear(2 * hidden, 1), nn.Linear(2 * hidden, classes - 1)

    def forward(self, bags: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        own = self.dropout(self.hidden(bags).relu())
        packed = pack_padded_sequence(own, lengths, batch_first=True, enforce_sorted=False)
        around = pad_packed_sequence(self.lstm(packed)[0], True, total_length=bags.shape[1])[0]
        # With its own features beside the context, a sample can stand out from its neighbours.
        features = own + self.dropout(around)
        return _joined(self.alarm(features), self.kind(features))


def _joined(alarm: torch.Tensor, kinds: torch.Tensor) -> torch.Tensor:
    """Logits of every class, in which the probability of any incident is the sigmoid of `alarm`."""
    return torch.cat([torch.zeros_like(alarm), alarm + kinds.log_softmax(dim=-1)], dim=-1)
