"""Compilation for the loops that run on every beam."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Function = TypeVar("Function", bound=Callable[..., Any])
_REORDERING = {"afn", "arcp", "contract", "nsz", "reassoc"}  # but infinities and NaN keep their meaning


def _cache_folder() -> str:
    """One for each state of the sources, since numba misses changes in the other files that it inlines."""
    here = Path(__file__).parent
    sources = [
        *here.glob("geometry/*.py"),
        *here.glob("cues/*.py"),
        here / "scoring.py",
        here / "compiled.py",
    ]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()
    given = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    home = given or os.path.expanduser("~/.cache")  # noqa: PTH111 (pathlib fails for a user with no home)
    return str(Path(home, "corrobot", digest[:16]))


_CACHE = _cache_folder()


class _Cache(FunctionCache):
    """Machine code that cannot be kept, as on a full disk, is compiled again next time."""

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]


def compiled(function: Function, inline: bool = False) -> Function:
    """Compile on first use, and keep the machine code on disk for later runs."""
    dispatcher: Any = numba.njit(error_model="numpy", fastmath=_REORDERING, forceinline=inline)(function)
    settings: Any = numba.config
    usual, settings.CACHE_DIR = settings.CACHE_DIR, _CACHE
    with suppress(RuntimeError):  # no folder can be written
        dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
    settings.CACHE_DIR = usual
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile into each caller: for what runs on every beam, and costs less than a call."""
    return compiled(function, inline=True)
