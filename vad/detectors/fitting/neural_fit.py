"""Fits a small network by multiple-instance learning: only each bag of vectors has a label."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from vad.detectors.fitting.dataset import (
    FitResult,
    Segment,
    TrainingSet,
    balancing_weights,
    mean_and_scale,
    part_means,
)
from vad.detectors.fitting.options import Training
from vad.detectors.fitting.validation import ValidationResult, epoch_metrics, validate
from vad.detectors.logits import most_anomalous
from vad.detectors.networks import Network

SMOOTHNESS = SPARSITY = 8e-5  # Sultani, Chen and Shah's weights.
LEAST_EPOCH_STEPS = 10
EMA_DECAY = 0.95  # A moving average of the weights is kept, which is steadier than the last.


@dataclass(frozen=True)
class BagSet:
    """A bag for each segment: the means of equal runs of its vectors."""

    rows: list[torch.Tensor]
    labels: torch.Tensor
    is_weak: torch.Tensor

    @classmethod
    def of(cls, segments: Sequence[Segment], dataset: TrainingSet, parts: int) -> "BagSet":
        rows = [torch.from_numpy(part_means(inputs, parts)) for inputs in dataset.read(segments)]
        labels = torch.tensor([segment.label for segment in segments])
        return cls(rows, labels, torch.tensor([s.is_weak or not s.label for s in segments]))

    def logits(
        self, network: Network, chosen: Sequence[int], noise: float = 0.0
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The chosen bags' logits, padded to one length, and each bag's own length."""
        rows = [self.rows[number] for number in chosen]
        lengths = torch.tensor(list(map(len, rows)))
        bags = pad_sequence(rows, batch_first=True)
        if noise:  # One offset for a whole bag hides its scene, and keeps what happens there.
            bags = bags + noise * torch.randn_like(bags[:, :1])
        return network(bags, lengths), lengths


def fit_neural(
    make_network: Callable[[int], Network],
    ranks_bags: bool,
    dataset: TrainingSet,
    options: Training,
) -> FitResult:
    """Train a network, and return the weights of its best epoch.

    The loss is the ranking loss if `ranks_bags` is set, and else the cross-entropy of the top k.
    """
    train, validation = (
        BagSet.of(segments, dataset, options.bag_frames)
        for segments in (dataset.train, dataset.validation)
    )
    mean, scale = map(torch.from_numpy, mean_and_scale(torch.cat(train.rows).numpy()))
    for rows in train.rows + validation.rows:
        rows.sub_(mean).div_(scale)
    with _seeded_on_one_thread(options.seed):
        network = make_network(train.rows[0].shape[1])
        network, best_epoch, epochs = _train(
            network, ranks_bags, train, validation, options, dataset.say
        )
    with torch.no_grad():  # The saved network then takes unscaled vectors.
        for layer in network.first_layers():
            layer.weight.div_(scale)
            layer.bias.sub_(layer.weight @ mean)
    arrays = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    return FitResult(arrays, {"best_epoch": best_epoch, "epochs": epochs})


@contextmanager
def _seeded_on_one_thread(seed: int) -> Iterator[None]:
    # These layers are so small that more threads would mostly wait for each other.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _train(
    network: Network,
    ranks_bags: bool,
    train: BagSet,
    validation: BagSet,
    options: Training,
    say: Callable[[str], None],
) -> tuple[Network, int, list[dict[str, float]]]:
    """The best network, its epoch counted from 1, and the metrics of every epoch."""
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(EMA_DECAY))
    optimiser = torch.optim.AdamW(
        network.parameters(), options.head_learning_rate, weight_decay=options.weight_decay
    )
    rng, half = np.random.default_rng(options.seed), max(1, options.batch_size // 2)
    is_incident = (train.labels > 0).numpy()
    incidents, normal = np.flatnonzero(is_incident), np.flatnonzero(~is_incident)
    class_weights = torch.ones(len(train.rows))
    if options.balance:
        weights = balancing_weights(train.labels[incidents].tolist())
        class_weights[incidents] = torch.from_numpy(weights).float()
    epochs: list[dict[str, float]] = []
    best, best_epoch, best_key = network, 0, (-np.inf, -np.inf)
    while len(epochs) < min(options.epochs, best_epoch + options.patience):
        losses = []
        for _ in range(max(LEAST_EPOCH_STEPS, -(-len(train.rows) // (2 * half)))):
            chosen = [n for s in (incidents, normal) for n in rng.choice(s, half, len(s) < half)]
            loss = _loss(network, ranks_bags, train, chosen, class_weights[chosen], options)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            average.update_parameters(network)
            losses.append(loss.item())
        result = _validate(average.module, validation, options)  # type: ignore[arg-type]
        epochs.append(epoch_metrics(float(np.mean(losses)), result))
        say(f"Epoch {len(epochs)} of at most {options.epochs}: validation AUC {result.auc:.3f}")
        if result.sort_key > best_key:
            best, best_epoch, best_key = copy.deepcopy(average.module), len(epochs), result.sort_key  # type: ignore[assignment]
    return best, best_epoch, epochs


def _loss(
    network: Network,
    ranks_bags: bool,
    bags: BagSet,
    chosen: list[int],
    class_weights: torch.Tensor,
    options: Training,
) -> torch.Tensor:
    """The loss of a batch whose first half holds incidents, and whose second half is normal."""
    logits, lengths = bags.logits(network, chosen, options.place_noise)
    half, labels = len(chosen) // 2, bags.labels[chosen]
    is_real = torch.arange(logits.shape[1]) < lengths[:, None]
    anomaly_logits = logits[..., 1:].logsumexp(dim=-1) - logits[..., 0]
    ranks = (
        anomaly_logits.masked_fill(~is_real, -torch.inf)
        .argsort(dim=1, descending=True)
        .argsort(dim=1)
    )
    takes_top = bags.is_weak[chosen] & (options.pooling != "frames")
    counts = torch.where(takes_top, lengths.clamp(max=options.top_k), lengths)
    shares = (ranks < counts[:, None]) / counts[:, None]
    true_class = logits[:half, :, 1:].log_softmax(dim=-1)[torch.arange(half), :, labels[:half] - 1]
    class_loss = -((shares[:half] * true_class).sum(dim=1) * class_weights[:half]).mean()
    if ranks_bags:
        return class_loss + _ranking_loss(anomaly_logits.sigmoid() * is_real, is_real, half)
    errors = torch.nn.functional.softplus(
        torch.where(labels[:, None] > 0, -anomaly_logits, anomaly_logits)
    )
    return class_loss + (shares * errors).sum(dim=1).mean()


def _ranking_loss(scores: torch.Tensor, is_real: torch.Tensor, half: int) -> torch.Tensor:
    """Sultani's loss: an incident's top score should exceed a normal bag's by 1.

    Small penalties keep an incident's scores smooth and sparse.
    """
    tops, incidents = scores.max(dim=1).values, scores[:half]
    hinge = (1 - tops[:half, None] + tops[None, half:]).relu().mean()
    roughness = (incidents.diff(dim=1).square() * is_real[:half, 1:]).sum(dim=1).mean()
    return hinge + SMOOTHNESS * roughness + SPARSITY * incidents.sum(dim=1).mean()


@torch.inference_mode()
def _validate(network: Network, bags: BagSet, options: Training) -> ValidationResult:
    network.eval()
    tops = []
    for chosen in np.array_split(np.arange(len(bags.rows)), -(-len(bags.rows) // 256)):
        for logits, length in zip(*bags.logits(network, chosen.tolist()), strict=True):
            real = logits[:length].numpy()
            tops.append(real[most_anomalous(real, options.top_k)])
    return validate(bags.labels.tolist(), tops, sum(map(len, bags.rows)))
