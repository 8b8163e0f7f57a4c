import shutil

import pytest

from corrobot.cli import main
from corrobot.commands.demo import DATA


@pytest.fixture(scope="session")
def demo_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "husky.model"
    assert main(["train", str(DATA / "train"), "--model", str(path)]) == 0
    return path


@pytest.fixture
def corrobot(demo_model, tmp_path, monkeypatch, capfd):
    """Runs a command in a folder that holds husky.model, and gives its exit code, output and messages."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(demo_model, tmp_path)

    def run(*arguments):
        capfd.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capfd.readouterr()

    return run
