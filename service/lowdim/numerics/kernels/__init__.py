"""The loops that BLAS cannot do, compiled by Numba. Reach a module here through `compiled.load_kernels`.

Each public module has a `load`, which compiles its kernels, or loads them from the cache.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba

from lowdim.numerics.kernels._cache import HealingCache

Function = TypeVar("Function")

inline: Callable[[Function], Function] = numba.njit(inline="always")


def kernel(function: Function) -> Function:
    """Compile a function when it is first called, and keep it on disk if there is a folder to write to."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        compiled._cache = HealingCache(function)  # As `cache=True` sets Numba's own.
    return compiled  # type: ignore[no-any-return]


@inline
def add(a: float, b: float) -> float:
    """Fold the terms of a distance that is a sum."""
    return a + b


@inline
def larger(a: float, b: float) -> float:
    """Fold the terms of a distance that is a maximum."""
    return max(a, b)
