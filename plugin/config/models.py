"""Loads the model that the config gives a robot."""

from pathlib import Path
from typing import TYPE_CHECKING

from corrobot.collectors.errors import InputError
from corrobot.config.schema import Robot

if TYPE_CHECKING:
    from corrobot.detector import Model


def load_model(robot: Robot, loaded: "dict[str, Model] | None" = None) -> "Model | None":
    """The robot's model, checked against its pinned digest. Robots share the models in `loaded`, by path."""
    if robot.model is None:
        return None
    # Importing the detector takes seconds, and most commands that read a config need none.
    from corrobot.detector import Model

    loaded = {} if loaded is None else loaded
    if robot.model not in loaded:
        try:
            loaded[robot.model] = Model.load(Path(robot.model))
        except OSError as error:
            raise InputError(f"{robot.name}: {robot.model}: {error.strerror or error}") from None
    model = loaded[robot.model]
    if robot.model_digest and _bare(robot.model_digest) != _bare(model.digest):
        raise InputError(
            f"{robot.name}: {robot.model} has the digest {model.digest}, but model_digest pins "
            f"{robot.model_digest}. If you retrained it, pin the new digest; if not, the file was swapped"
        )
    return model


def _bare(digest: str) -> str:
    return digest.lower().removeprefix("sha256:")
