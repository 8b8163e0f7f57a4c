import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

import corrobot.zeek_scripts
from tests.inputs.made import one_run
from tests.inputs.scenes import SCENES
from tests.zeek import packets


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """The run of a scene's capture. It keeps its records, so each is dissected once."""
    folder = tmp_path_factory.mktemp("scenes")

    @cache
    def open_scene(name):
        ordered = sorted(SCENES[name](), key=lambda packet: packet.time)
        return one_run(packets.write(folder / f"{name}.pcap", ordered))

    return open_scene


@pytest.fixture
def zeek_logs(tmp_path):
    if not shutil.which("zeek"):
        pytest.skip("Zeek is not installed")

    def run(capture, options=("-C",)):
        folder = tmp_path / f"logs of {capture.name}"
        folder.mkdir()
        package = Path(corrobot.zeek_scripts.__file__).parent
        subprocess.run(["zeek", "-b", *options, "-r", capture, package], cwd=folder, check=True)
        return folder

    return run
