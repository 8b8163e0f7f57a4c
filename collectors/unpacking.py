"""Files that were compressed whole. Bags and captures are read out of order, so they need a plain copy."""

import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from tempfile import NamedTemporaryFile

from corrobot.collectors.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["CUT_SHORT", "ZSTD_MAGIC", "head", "plain", "unpacked", "zstd"]

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
CUT_SHORT = (
    EOFError,
    zstd.ZstdError,
    zlib.error,
    gzip.BadGzipFile,
    lzma.LZMAError,
)  # what reading then raises
_UNPACKERS: dict[bytes, Callable[[BufferedReader], BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"\xfd7zXZ": lzma.LZMAFile,
    ZSTD_MAGIC: zstd.ZstdFile,
}


def unpacked(file: BufferedReader) -> BufferedIOBase:
    """The content of a file, which is the file itself unless it is compressed."""
    start = file.peek(8)
    return next((unpacker(file) for magic, unpacker in _UNPACKERS.items() if start.startswith(magic)), file)


def head(path: Path) -> bytes:
    """How the content starts."""
    with path.open("rb") as file, suppress(*CUT_SHORT):
        return unpacked(file).read(16)
    return b""


@contextmanager
def plain(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary copy of as much as can be unpacked."""
    with path.open("rb") as file:
        if (content := unpacked(file)) is file:
            yield path
            return
        with NamedTemporaryFile(prefix="corrobot-") as copy:
            _copy(content, Path(copy.name), path)
            yield Path(copy.name)


def _copy(content: BufferedIOBase, target: Path, source: Path) -> None:
    try:
        with target.open("wb") as file, suppress(*CUT_SHORT):  # its reader then finds that it is cut short
            while block := content.read1():
                file.write(block)
    except OSError as error:
        advice = "set TMPDIR to a folder with room for it"
        raise InputError(
            f"{source} cannot be unpacked in {target.parent}: {error.strerror}; {advice}"
        ) from None
