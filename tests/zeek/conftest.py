import itertools
import shutil
import subprocess
from pathlib import Path

import pytest

from corrobot.collectors.zeek import blind_spots, read_logs
from tests.zeek import packets
from tests.zeek.logs import PACKAGE, Logs

CAPTURES = Path(__file__).parent / "captures"


@pytest.fixture(scope="session")
def real_zeek():
    if not shutil.which("zeek"):
        pytest.skip("Zeek is not installed")


@pytest.fixture(scope="session")
def capture():
    """The packets of one of the captures from real stacks, by name."""
    return lambda name: packets.read(CAPTURES / f"{name}.pcap.xz")


@pytest.fixture
def zeek(real_zeek, capture, tmp_path):
    """Runs the package on a capture's name, a file or packets. Any complaint of Zeek's fails the test."""
    runs = itertools.count()

    def run(traffic, *options, script="", checksums=False):
        folder = tmp_path / str(next(runs))
        folder.mkdir()
        if not isinstance(traffic, Path):
            traffic = capture(traffic) if isinstance(traffic, str) else traffic
            traffic = packets.write(folder / "wire.pcap", sorted(traffic, key=lambda packet: packet[0]))
        (folder / "site.zeek").write_text(script)
        command = ["zeek", "-b", *([] if checksums else ["-C"]), "-r", traffic, PACKAGE, "site.zeek"]
        command += ["base/protocols/conn", "base/frameworks/notice/weird", *options]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
        assert (result.returncode, result.stderr) == (0, "")
        notes = []
        logs = Logs(folder, list(read_logs([folder], notes)), blind_spots([folder]))
        assert not notes
        return logs

    return run
