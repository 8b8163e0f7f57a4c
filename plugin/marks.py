"""The file of incidents that analysts have marked benign: one JSON object a line."""

from pathlib import Path
from typing import Literal

import msgspec

from corrobot.collectors.errors import InputError
from corrobot.detector.learning.marks import Mark


class _Line(Mark, frozen=True, kw_only=True):
    format: Literal[1] = 1


def read_marks(path: Path) -> tuple[Mark, ...]:
    marks = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
        try:
            marks += [msgspec.json.decode(line, type=_Line)] if line.strip() else []
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: this is not a mark: {error}") from None
    return tuple(marks)


def append_mark(path: Path, mark: Mark) -> None:
    unfinished = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("ab") as file:
        file.write(b"\n" * unfinished + msgspec.json.encode(_Line(**msgspec.structs.asdict(mark))) + b"\n")
