"""The two published models: an encoder for each modality, late fusion, and one autoencoder."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.adamw import adamw

from corrobot.detector.cues.catalogue import CUES, FEATURES, FINEST_SHARES, MODALITY_OF, SIGNED
from corrobot.detector.findings import MODALITIES, Modality
from corrobot.detector.scoring import LARGEST_INPUT, NODE_FEATURES, NODES, Singles, Weights

ENCODING, BOTTLENECK = 12, 10
UPDATES, BATCH = 500, 256
QUANTILE = 0.98  # of a cue's error, in a given context
MARGIN = 1.5  # the normal range, in such quantiles
_COLUMNS = {modality: np.flatnonzero(modality == MODALITY_OF).tolist() for modality in MODALITIES}
# The optimiser classes import PyTorch's compiler, which takes longer than these updates.
_adamw = partial(
    adamw, foreach=True, amsgrad=False, maximize=False, beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0.05
)


class Autoencoder(nn.Module):
    """Takes (batch, steps, width). Gives the last step's cues reconstructed, then their spreads."""

    width = len(FEATURES)

    def __init__(self) -> None:
        super().__init__()
        self.squeeze = nn.Linear(3 * ENCODING, BOTTLENECK)
        self.expand = nn.Linear(BOTTLENECK, 32)
        self.output = nn.Linear(32, 2 * len(CUES))
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def encode(self, inputs: Tensor, modality: Modality) -> Tensor:
        raise NotImplementedError

    def forward(self, inputs: Tensor) -> Tensor:
        fused = torch.cat([self.encode(inputs, modality) for modality in MODALITIES], dim=1)
        outputs: Tensor = self.output(torch.tanh(self.expand(torch.tanh(self.squeeze(fused)))))
        return outputs


class Compact(Autoencoder):
    """After ROSE 2026: one dense layer over each modality's features for W steps."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleDict({m: nn.Linear(steps * len(_COLUMNS[m]), ENCODING) for m in MODALITIES})

    def encode(self, inputs: Tensor, modality: Modality) -> Tensor:
        return torch.tanh(self.encoders[modality](inputs[:, :, _COLUMNS[modality]].flatten(1)))


class Graph(Autoencoder):
    """After U-ASTROD: a graph convolution over the scan's nodes, and an LSTM for each modality."""

    width = len(FEATURES) + NODES * NODE_FEATURES

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Linear(NODE_FEATURES, 8)
        sizes = {m: len(_COLUMNS[m]) + (16 if m == "lidar" else 0) for m in MODALITIES}
        self.encoders = nn.ModuleDict({m: nn.LSTM(sizes[m], ENCODING, batch_first=True) for m in MODALITIES})

    def _convolve(self, nodes: Tensor) -> Tensor:
        """Each node is joined to its two neighbours in azimuth, the more strongly the nearer they lie."""
        beside = torch.stack([nodes.roll(1, dims=2), nodes, nodes.roll(-1, dims=2)])
        edges = torch.exp(-50 * (beside - nodes)[..., :2].square().sum(dim=-1, keepdim=True))
        hidden = torch.relu(self.convolution((edges * beside).sum(dim=0) / edges.sum(dim=0)))
        return torch.cat([hidden.mean(dim=2), hidden.amax(dim=2)], dim=2)

    def encode(self, inputs: Tensor, modality: Modality) -> Tensor:
        sequence = inputs[:, :, _COLUMNS[modality]]
        if modality == "lidar":
            nodes = inputs[:, :, len(FEATURES) :].reshape(len(inputs), -1, NODES, NODE_FEATURES)
            sequence = torch.cat([sequence, self._convolve(nodes)], dim=2)
        encodings: Tensor = self.encoders[modality](sequence)[0]
        return encodings[:, -1]


def restore(architecture: str, steps: int, weights: Weights | None = None) -> Autoencoder:
    torch.set_num_threads(1)  # too small to gain from more, and the sums then come in one order
    network = Compact(steps) if architecture == "compact" else Graph()
    if weights:
        network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network


class GraphRunner:
    width = Graph.width

    def __init__(self, weights: Weights) -> None:
        self._network = restore("graph", 1, weights)

    def __call__(self, history: Singles) -> Singles:
        return reconstruct(self._network, history[None]).ravel()


def reconstruct(network: Autoencoder, sequences: Singles) -> Singles:
    with torch.inference_mode():
        outputs: Singles = network(torch.from_numpy(sequences)).numpy()
    return outputs


def sequences_of(inputs: Singles, chosen: NDArray[np.intp], steps: int) -> Singles:
    """The chosen windows, each with those before it."""
    sequences: Singles = inputs[np.maximum(chosen[:, None] - np.arange(steps)[::-1], 0)]
    return sequences


def _corrupt(batch: Tensor) -> Tensor:
    """Overwrite most cues with values too large to be normal, and take some modalities away.

    An autoencoder left alone learns to copy its input, and would then reconstruct attacks too.
    """
    size, steps, _ = batch.shape
    cues = len(CUES)
    hit = torch.rand(size, 1, cues) < torch.rand(size, 1, 1) ** 0.5
    since = torch.arange(steps)[None, :, None] >= torch.randint(-steps, steps, (size, 1, 1))
    sign = torch.where(torch.from_numpy(SIGNED) & (torch.rand(size, 1, cues) < 0.5), -1.0, 1.0)
    least = 0.45 * torch.tensor(FINEST_SHARES, dtype=torch.float32)
    values = sign * (least + (LARGEST_INPUT - least) * torch.rand(size, 1, cues) ** 2)
    batch[:, :, :cues] = torch.where(hit & since, values, batch[:, :, :cues])
    for columns in _COLUMNS.values():
        batch[:, :, columns] *= torch.rand(size, 1, 1) > 0.05
    return batch


def fit(
    architecture: str,
    steps: int,
    inputs: Singles,
    targets: Singles,
    chosen: NDArray[np.intp],
    seed: int,
    advance: Callable[[float], None],
) -> Autoencoder:
    """Train on the chosen windows. `targets` are their cues, in units of resolution."""
    random = np.random.default_rng(seed)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = restore(architecture, steps)
        weights: list[Tensor] = list(network.parameters())
        means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
        counts = [torch.zeros(()) for _ in weights]
        for update in range(UPDATES):
            picked = random.choice(chosen, BATCH)
            expected, spread = network(_corrupt(torch.from_numpy(sequences_of(inputs, picked, steps)))).chunk(
                2, dim=1
            )
            errors = (torch.from_numpy(targets[picked]) - expected).abs()
            shortfall = errors.detach() - spread / MARGIN
            loss = errors.mean() + 4 * torch.maximum(QUANTILE * shortfall, (QUANTILE - 1) * shortfall).mean()
            gradients = list(torch.autograd.grad(loss, weights))
            with torch.no_grad():
                _adamw(
                    weights,
                    gradients,
                    means,
                    squares,
                    [],
                    counts,
                    lr=0.01 * min(1.0, 2 - 2 * update / UPDATES),
                )
            advance(1 / UPDATES)
    return network
