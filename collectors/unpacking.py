"""Files that were compressed whole. Bags and captures are read out of order, so they need a plain copy."""

import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from tempfile import NamedTemporaryFile

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["ZSTD_MAGIC", "head", "plain", "zstd"]

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_UNPACKERS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    b"\xfd7zXZ": lzma.LZMAFile,
    ZSTD_MAGIC: zstd.ZstdFile,
}
_CUT_SHORT = (EOFError, zstd.ZstdError, zlib.error, gzip.BadGzipFile, lzma.LZMAError)


def _unpacker(path: Path) -> BufferedIOBase | None:
    with path.open("rb") as file:
        start = file.read(8)
    return next((unpacker(path) for magic, unpacker in _UNPACKERS.items() if start.startswith(magic)), None)


def head(path: Path) -> bytes:
    """How the content starts."""
    with _unpacker(path) or path.open("rb") as file, suppress(*_CUT_SHORT):
        return file.read(16)
    return b""


@contextmanager
def plain(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary copy of as much as can be unpacked."""
    if (packed := _unpacker(path)) is None:
        yield path
        return
    with packed, NamedTemporaryFile(prefix="corrobot-") as copy:
        with suppress(*_CUT_SHORT):  # the reader of the content then finds that it is cut short
            while block := packed.read1():
                copy.write(block)
        copy.flush()
        yield Path(copy.name)
