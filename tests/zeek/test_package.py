import shutil
import subprocess
import sys
from pathlib import Path

from tests.zeek import packets
from tests.zeek.logs import PACKAGE


def test_zkg_installs_it_from_git_and_zeek_runs_it(real_zeek, capture, tmp_path):
    def run(*command, folder=tmp_path):
        subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=120)

    repository = tmp_path / "corrobot"
    shutil.copytree(PACKAGE, repository / PACKAGE.name)
    shutil.copy(PACKAGE.parent / "zkg.meta", repository)
    for words in "init", "add .", "-c user.name=test -c user.email=test@example.org commit -m package":
        run("git", *words.split(), folder=repository)
    paths = "".join(f"{name}_dir = {tmp_path}/{name}\n" for name in ("state", "script", "plugin", "bin"))
    (tmp_path / "config").write_text(f"[sources]\n[paths]\n{paths}")
    run(
        Path(sys.executable).with_name("zkg"),
        "--configfile",
        "config",
        "install",
        "--force",
        f"file://{repository}",
    )
    packets.write(tmp_path / "wire.pcap", capture("ros1_node_killed"))
    run("zeek", "-C", "-r", "wire.pcap", "script/packages")
    assert "ROS::Shutdown_Call" in (tmp_path / "notice.log").read_text()
