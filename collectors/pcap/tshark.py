"""Runs Wireshark's programs, which know every capture format, link layer and tunnel."""

import os
import subprocess
from collections.abc import Generator
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from corrobot.collectors.errors import InputError

MISSING = (
    "reading a capture needs tshark: install it with `sudo apt install tshark`, "
    "`sudo dnf install wireshark-cli` or `brew install wireshark`, or give Zeek's logs instead"
)
CUT_SHORT = "it was cut short, or is damaged; the packets before that point are used"

# The last value of each is that of the innermost packet of a tunnel.
FIELDS = (
    *("frame.time_epoch", "frame.file_off", "frame.cap_len"),
    *("eth.src", "eth.dst", "sll.src.eth", "ip.src", "ip.dst", "ipv6.src", "ipv6.dst"),
)
# tshark keeps all that it reassembles in memory, and an ICMP error quotes a packet that was not sent again.
_OPTIONS = ("frame.show_file_off:TRUE", "ip.defragment:FALSE", "ipv6.defragment:FALSE")
_DISABLED = ("tcp", "icmp", "icmpv6", "rtps")
_SESSION = 100_000  # packets after which tshark drops its state


@cache
def program(name: str = "tshark") -> Path:
    from pyshark import config
    from pyshark.tshark.tshark import TSharkNotFoundException, get_process_path

    # Or it would run whatever program a config.ini in the working directory names.
    config.fp_config_path = config.pyshark_config_path
    try:
        return Path(get_process_path()).with_name(name)
    except TSharkNotFoundException:
        raise InputError(MISSING) from None


def span(path: Path) -> tuple[int, int, bool]:
    """The times of the earliest and the latest packet, or zeros, and whether the file is whole."""
    done = subprocess.run(
        [program("capinfos"), "-T", "-r", "-S", "-a", "-e", path.absolute()],
        capture_output=True,
        env=os.environ | {"LC_ALL": "C"},
    )
    if not done.stdout:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise InputError(f"it is a capture, but damaged or unreadable ({said})")
    start, end = (0 if text == b"n/a" else nanoseconds(text) for text in done.stdout.split()[-2:])
    if end and not start:  # a power loss can leave zeros, which read as empty packets of 1970
        with closing(frames(path, [])) as lines:
            first = nanoseconds(next(lines, b"").partition(b"\t")[0] or b"0")
        return first, end, not first
    return start, end, not done.returncode


def nanoseconds(text: bytes) -> int:
    seconds, _, fraction = text.partition(b".")
    return int(seconds + fraction.ljust(9, b"0"))


def command(path: Path) -> list[str]:
    return [
        *(str(program()), "-n", "-r", str(path.absolute()), "-M", str(_SESSION)),
        *("-T", "fields", "-E", "occurrence=l"),
        *(word for option in _OPTIONS for word in ("-o", option)),
        *(word for protocol in _DISABLED for word in ("--disable-protocol", protocol)),
        *(word for field in FIELDS for word in ("-e", field)),
    ]


def frames(path: Path, notes: list[str]) -> Generator[bytes, None, None]:
    """A line of `FIELDS` for each frame."""
    with TemporaryDirectory(prefix="corrobot-") as empty, TemporaryFile() as complaints:
        # A user's own preferences must not change the result.
        environment = os.environ | {"WIRESHARK_CONFIG_DIR": empty, "LC_ALL": "C"}
        with subprocess.Popen(
            command(path),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=complaints,
            env=environment,
        ) as process:
            assert process.stdout
            try:
                yield from process.stdout
            except GeneratorExit:
                process.kill()
                raise
        complaints.seek(0)
        said = complaints.read().decode(errors="replace").partition("tshark: ")[2].strip()
    if "cut short" in said or "damaged" in said:
        notes.append(CUT_SHORT)
    elif process.returncode:
        raise InputError(
            f"{path}: tshark failed with exit code {process.returncode}. {' '.join(said.split())}"
        )
