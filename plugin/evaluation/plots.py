"""An assessment's pictures."""

from collections.abc import Sequence

import numpy as np
import torch
from matplotlib.figure import Figure

from corrobot.detector.learning.autoencoder import restore
from corrobot.detector.model import Model
from corrobot.detector.scoring import Singles
from corrobot.evaluation.assessment import Assessment


def caught(result: Assessment) -> Figure:
    """The share caught of each kind of attack, with a bar for each strength."""
    kinds = sorted({row.kind for row in result.attacks}, reverse=True)
    strengths = sorted({row.strength for row in result.attacks})
    figure = Figure(
        figsize=(8, min(1.5 + 0.18 * len(kinds) * (len(strengths) + 1), 60)), layout="constrained"
    )
    axes = figure.subplots()
    height = 0.8 / len(strengths)
    for number, strength in enumerate(strengths):
        rows = [row for row in result.attacks if row.strength == strength]
        places = [kinds.index(row.kind) + 0.4 - (number + 0.5) * height for row in rows]
        bars = axes.barh(
            places, [100 * (row.alerts.caught or 0) for row in rows], height, label=f"{strength:g}"
        )
        axes.bar_label(bars, fmt="%.0f", padding=2, fontsize=8)
    axes.set_yticks(range(len(kinds)), kinds, parse_math=False)
    axes.set(xlim=(0, 108), xlabel="caught, %")
    figure.legend(title="strength", loc="outside right upper")
    return figure


def encodings(model: Model, samples: Sequence[tuple[bool, Singles]]) -> Figure:
    """The first two principal components of each modality's encoding."""
    card = model.card
    network = restore(card.architecture, card.steps, model.weights)
    inputs = torch.from_numpy(np.concatenate([windows for _, windows in samples]))
    attacked = np.concatenate([np.full(len(windows), label) for label, windows in samples])
    figure = Figure(figsize=(4.5 * len(card.modalities), 4.5), layout="constrained")
    for number, modality in enumerate(card.modalities, 1):
        with torch.inference_mode():
            encoded = network.encode(inputs, modality).numpy()
        encoded = encoded - encoded.mean(axis=0)
        points = encoded @ np.linalg.eigh(encoded.T @ encoded).eigenvectors[:, :-3:-1]
        axes = figure.add_subplot(1, len(card.modalities), number)
        axes.scatter(
            points[attacked, 0], points[attacked, 1], s=4, alpha=0.4, color="tab:red", label="attacked"
        )
        axes.scatter(
            points[~attacked, 0], points[~attacked, 1], s=4, alpha=0.4, color="tab:blue", label="normal"
        )
        axes.set(title=modality, xlabel="first component", ylabel="second component")
        axes.legend(markerscale=3)
    return figure
