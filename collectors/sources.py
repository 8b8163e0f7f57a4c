"""Finds the bags, captures and Zeek logs behind the paths that a user gives. Content decides, not names."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal, Protocol

import msgspec

from corrobot.collectors import unpacking, zeek
from corrobot.collectors.bags.reader import Bag, is_bag
from corrobot.collectors.errors import InputError
from corrobot.collectors.pcap import Capture, is_capture
from corrobot.collectors.records import Telemetry, Topic
from corrobot.collectors.traffic import BlindSpot, Traffic

MARKER = "corrobot.json"  # in each robot's folder of what `corrobot record` saved
OTHER_LOG = "it is a Zeek log, but not one of the ros_ logs that Corrobot's Zeek package writes"
_ARCHIVES = (b"PK\3\4", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd")


class Source(Protocol):
    """A bag file, a capture, or the Zeek logs of one folder. An empty one starts and ends at 0."""

    path: Path
    start: int
    end: int
    topics: list[Topic]

    @property
    def notes(self) -> list[str]: ...

    def records(self, topics: Collection[str] | None = None) -> Iterator[Telemetry | Traffic]: ...


class ZeekLogs:
    def __init__(self, files: Sequence[Path]) -> None:
        self.path = files[0].parent if len(files) > 1 else files[0]
        self.start, self.end = zeek.span(files) or (0, 0)
        self.topics: list[Topic] = []
        self.notes: list[str] = []
        self._files = files

    def records(self, topics: Collection[str] | None = None) -> Iterator[Traffic]:
        return zeek.read_logs(self._files, self.notes)

    def blind_spots(self) -> list[BlindSpot]:
        return zeek.blind_spots(self._files)


def _why_not(file: Path) -> str:
    with file.open("rb") as stream:
        head = stream.read(262)
    if not head:
        return "it is empty"
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not the data; fetch that with `git lfs pull`"
    if unpacking.head(file).startswith((b"#separator", b'{"ts":')):
        return OTHER_LOG
    if head.startswith(_ARCHIVES) or head[257:] == b"ustar":
        return "it is an archive, or compressed in a way that is not read; unpack it first"
    return "it is not a ROS bag, a capture or a Zeek log"


def open_files(files: Sequence[Path]) -> tuple[list[Source], dict[Path, str]]:
    """The sources among some files, and why each other file is none."""
    sources: list[Source] = []
    logs: dict[Path, list[Path]] = {}
    others = {}
    for file in files:
        try:
            if is_bag(file):
                sources.append(Bag(file))
            elif is_capture(file):
                sources.append(Capture(file))
            elif zeek.is_zeek_log(file):
                logs.setdefault(file.parent, []).append(file)
            else:
                others[file] = _why_not(file)
        except InputError as error:
            others[file] = str(error)
        except PermissionError as error:
            others[file] = f"it cannot be read ({error.strerror})"
    return [*sources, *map(ZeekLogs, logs.values())], others


def missing_parts(metadata: Path) -> list[str]:
    """The files that a ROS 2 bag's metadata.yaml lists and its folder lacks. Nothing else is read from it."""
    listed = re.findall(r"[^\s/'\"]+\.(?:mcap|db3)\b", metadata.read_text(errors="replace"))
    present = "/".join(file.name for file in metadata.parent.iterdir())
    return [name for name in dict.fromkeys(listed) if name not in present]


class _Marker(msgspec.Struct):
    format: Literal[1]
    robot: str


def robot_of(folder: Path) -> str:
    """The robot to which a folder's marker says that all in it belongs. Empty if it has none."""
    if not (folder / MARKER).is_file():
        return ""
    try:
        return msgspec.json.decode((folder / MARKER).read_bytes(), type=_Marker).robot
    except msgspec.DecodeError as error:
        raise InputError(f"{folder / MARKER}: it is damaged, or from a newer Corrobot ({error})") from error
