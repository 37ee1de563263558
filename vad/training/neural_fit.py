"""Fits a small network to bags of frozen vectors, of which only the label of the whole is known."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from vad.detectors.networks import Network
from vad.detectors.neural import Neural
from vad.training.examples import Examples, Fitted, averaged, scaling
from vad.training.options import Training
from vad.training.segments import Segment, balancing_weights
from vad.training.validation import Validation, most_anomalous, validate

SMOOTHNESS = SPARSITY = 8e-5  # Sultani, Chen and Shah's weights.
LEAST_EPOCH_STEPS = 10
AVERAGING = 0.95  # The weights that are kept are a running mean, which is steadier than the last.


@dataclass(frozen=True)
class Bags:
    rows: list[torch.Tensor]
    labels: torch.Tensor
    is_weak: torch.Tensor

    @classmethod
    def of(cls, segments: Sequence[Segment], examples: Examples, parts: int) -> "Bags":
        rows = [torch.from_numpy(averaged(its, parts)) for its in examples.read(segments)]
        labels = torch.tensor([segment.label for segment in segments])
        return cls(rows, labels, torch.tensor([s.is_weak or not s.label for s in segments]))

    def logits(
        self, network: Network, chosen: Sequence[int], noise: float = 0.0
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """And the length of each bag; what lies beyond it is padding."""
        rows = [self.rows[number] for number in chosen]
        lengths = torch.tensor(list(map(len, rows)))
        bags = pad_sequence(rows, batch_first=True)
        if noise:  # A whole bag shifts alike, which hides its place and keeps what happens there.
            bags = bags + noise * torch.randn_like(bags[:, :1])
        return network(bags, lengths), lengths


def fit_neural(detector: Neural, examples: Examples, options: Training) -> Fitted:
    train, validation = (
        Bags.of(side, examples, options.bag_frames)
        for side in (examples.train, examples.validation)
    )
    mean, spread = map(torch.from_numpy, scaling(torch.cat(train.rows).numpy()))
    for rows in train.rows + validation.rows:
        rows.sub_(mean).div_(spread)
    with _seeded_on_one_thread(options.seed):
        network, best_epoch, epochs = _learn(detector, train, validation, options, examples.say)
    with torch.no_grad():
        for layer in network.first_layers():
            layer.weight.div_(spread)
            layer.bias.sub_(layer.weight @ mean)
    arrays = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    return Fitted(arrays, {"best_epoch": best_epoch, "epochs": epochs})


@contextmanager
def _seeded_on_one_thread(seed: int) -> Iterator[None]:
    """These layers are so small that threads mostly wait for each other, and on a busy machine
    for many times longer than the work."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _learn(
    detector: Neural, train: Bags, validation: Bags, options: Training, say: Callable[[str], None]
) -> tuple[Network, int, list[dict[str, float]]]:
    network = detector.network(train.rows[0].shape[1])
    steady = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(AVERAGING))
    optimiser = torch.optim.AdamW(
        network.parameters(), options.head_learning_rate, weight_decay=options.weight_decay
    )
    rng, half = np.random.default_rng(options.seed), max(1, options.batch_size // 2)
    incidents, normal = (np.flatnonzero((train.labels > 0).numpy() == is_) for is_ in (True, False))
    class_weights = torch.ones(len(train.rows))
    if options.balance:
        weights = balancing_weights(train.labels[incidents].tolist())
        class_weights[incidents] = torch.from_numpy(weights).float()
    epochs: list[dict[str, float]] = []
    best, best_epoch, best_merit = network, 0, (-np.inf, -np.inf)
    while len(epochs) < min(options.epochs, best_epoch + options.patience):
        losses = []
        for _ in range(max(LEAST_EPOCH_STEPS, -(-len(train.rows) // (2 * half)))):
            chosen = [n for s in (incidents, normal) for n in rng.choice(s, half, len(s) < half)]
            loss = _loss(detector, network, train, chosen, class_weights[chosen], options)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            steady.update_parameters(network)
            losses.append(loss.item())
        result = _validate(steady.module, validation, options)  # type: ignore[arg-type]
        epochs.append(
            {
                "loss": float(np.mean(losses)),
                "validation_loss": result.loss,
                "validation_auc": result.auc,
            }
        )
        say(f"Epoch {len(epochs)} of at most {options.epochs}: validation AUC {result.auc:.3f}")
        if result.merit > best_merit:
            best, best_epoch, best_merit = copy.deepcopy(steady.module), len(epochs), result.merit  # type: ignore[assignment]
    return best, best_epoch, epochs


def _loss(
    detector: Neural,
    network: Network,
    bags: Bags,
    chosen: list[int],
    class_weights: torch.Tensor,
    options: Training,
) -> torch.Tensor:
    """The first half of the bags hold incidents, and the second half are normal."""
    logits, lengths = bags.logits(network, chosen, options.place_noise)
    half, labels = len(chosen) // 2, bags.labels[chosen]
    is_real = torch.arange(logits.shape[1]) < lengths[:, None]
    alarms = logits[..., 1:].logsumexp(dim=-1) - logits[..., 0]
    ranks = alarms.masked_fill(~is_real, -torch.inf).argsort(dim=1, descending=True).argsort(dim=1)
    takes_top = bags.is_weak[chosen] & (options.pooling != "frames")
    counts = torch.where(takes_top, lengths.clamp(max=options.top_k), lengths)
    shares = (ranks < counts[:, None]) / counts[:, None]
    kinds = logits[:half, :, 1:].log_softmax(dim=-1)[torch.arange(half), :, labels[:half] - 1]
    naming = -((shares[:half] * kinds).sum(dim=1) * class_weights[:half]).mean()
    if detector.ranks_bags:
        return naming + _ranking_loss(alarms.sigmoid() * is_real, is_real, half)
    errors = torch.nn.functional.softplus(torch.where(labels[:, None] > 0, -alarms, alarms))
    return naming + (shares * errors).sum(dim=1).mean()


def _ranking_loss(scores: torch.Tensor, is_real: torch.Tensor, half: int) -> torch.Tensor:
    """An incident's top score should pass a normal bag's by 1, and its scores be smooth and few."""
    tops, incidents = scores.max(dim=1).values, scores[:half]
    hinge = (1 - tops[:half, None] + tops[None, half:]).relu().mean()
    roughness = (incidents.diff(dim=1).square() * is_real[:half, 1:]).sum(dim=1).mean()
    return hinge + SMOOTHNESS * roughness + SPARSITY * incidents.sum(dim=1).mean()


@torch.inference_mode()
def _validate(network: Network, bags: Bags, options: Training) -> Validation:
    network.eval()
    tops = []
    for chosen in np.array_split(np.arange(len(bags.rows)), -(-len(bags.rows) // 256)):
        for logits, length in zip(*bags.logits(network, chosen.tolist()), strict=True):
            real = logits[:length].numpy()
            tops.append(real[most_anomalous(real, options.top_k)])
    return validate(bags.labels.tolist(), tops, sum(map(len, bags.rows)))
