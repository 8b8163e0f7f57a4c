"""Compilation for the loops that run on every beam."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk for later runs."""
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))
