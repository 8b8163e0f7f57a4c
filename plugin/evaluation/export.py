"""What a researcher needs to redo a figure: windows, splits, thresholds, results and plots."""

from pathlib import Path

import msgspec
import numpy as np

from corrobot.detector.cues.catalogue import FEATURES
from corrobot.detector.model import Model
from corrobot.detector.scoring import Singles, inputs_of
from corrobot.evaluation.assessment import Assessment, Pass

PLOTTED = 150  # windows of each class from each pass


class Export:
    def __init__(self, folder: Path, model: Model) -> None:
        self._folder, self._model = folder, model
        self._passes: list[dict[str, object]] = []
        self._samples: list[tuple[bool, Singles]] = []
        (folder / "windows").mkdir(parents=True)

    def keep(self, done: Pass) -> None:
        from corrobot.detector.learning.autoencoder import sequences_of

        name, found, truth = f"windows/{len(self._passes):04}.npz", done.trace, done.truth()
        np.savez_compressed(
            self._folder / name,
            time=found.times,
            features=found.features.astype(np.float32),
            names=np.array(FEATURES),
            score=found.scores,
            truth=truth,
        )
        facts = {"run": done.run, "kind": done.kind, "strength": done.strength, "seed": done.seed}
        self._passes.append({"file": name, **facts, "attacks": done.attacks})
        inputs = inputs_of(found.features, found.graphs)
        for attacked in (False, True):
            if len(chosen := np.flatnonzero(truth == attacked)):
                chosen = chosen[:: 1 + len(chosen) // PLOTTED]
                self._samples.append((attacked, sequences_of(inputs, chosen, self._model.card.steps)))

    def finish(self, result: Assessment) -> None:
        from corrobot.evaluation import plots

        card = self._model.card
        splits = {
            "training": card.trained_on,
            "left_out_of_training": card.left_out,
            "held_out_for_thresholds": card.held_out,
            "test": self._passes,
        }
        for name, content in (("results", result), ("splits", splits), ("model", self._model.describe())):
            (self._folder / f"{name}.json").write_bytes(
                msgspec.json.format(msgspec.json.encode(content)) + b"\n"
            )
        if result.attacks:
            plots.caught(result).savefig(self._folder / "caught.png")
        if self._samples:
            plots.encodings(self._model, self._samples).savefig(self._folder / "encodings.png")
