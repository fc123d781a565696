"""Loops over pixels, compiled once and cached on disk."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

_compiled = partial(numba.njit, nogil=True, error_model="numpy")


def kernel(function: Callable[..., Any]) -> Any:
    try:
        return _compiled(function, cache=True)
    except RuntimeError:  # it has nowhere to write, so each process compiles for itself
        return _compiled(function)
