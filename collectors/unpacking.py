"""Files that were compressed whole. Bags and captures are read out of order, so they need a plain copy."""

import gzip
import sys
import zlib
from collections.abc import Iterator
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
_GZIP_MAGIC = b"\x1f\x8b"
_CUT_SHORT = (EOFError, zstd.ZstdError, zlib.error, gzip.BadGzipFile)


def _unpacker(path: Path) -> BufferedIOBase | None:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic.startswith(_GZIP_MAGIC):
        return gzip.GzipFile(path)
    return zstd.ZstdFile(path) if magic == ZSTD_MAGIC else None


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
