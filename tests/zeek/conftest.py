import itertools
import shutil
import subprocess
from pathlib import Path

import pytest

from corrobot.collectors.pcap import AllowList, Capture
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
def lay_out(capture, tmp_path):
    """Gives a new folder, and a file for a capture's name, a file or packets."""
    runs = itertools.count()

    def prepare(traffic):
        folder = tmp_path / str(next(runs))
        folder.mkdir()
        if not isinstance(traffic, Path):
            traffic = capture(traffic) if isinstance(traffic, str) else traffic
            traffic = packets.write(folder / "wire.pcap", sorted(traffic, key=lambda packet: packet[0]))
        return folder, traffic

    return prepare


@pytest.fixture
def zeek(real_zeek, lay_out):
    """Runs the package on some traffic. Any complaint of Zeek's fails the test."""

    def run(traffic, *options, script="", checksums=False):
        folder, traffic = lay_out(traffic)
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


@pytest.fixture(params=["zeek", "pcap"])
def tap(request, lay_out):
    """Reads some traffic with Zeek, or without it."""

    def with_zeek(traffic, allowed=()):
        script = "".join(f"redef ROS::allowed_publishers += {{ {network} }};" for network in allowed)
        return request.getfixturevalue("zeek")(traffic, script=script)

    def without(traffic, allowed=()):
        folder, file = lay_out(traffic)
        source = Capture(file)
        source.allow_list = AllowList(allowed_publishers=allowed)
        return Logs(folder, list(source.records()), source.blind_spots())

    return with_zeek if request.param == "zeek" else without
