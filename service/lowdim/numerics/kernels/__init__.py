"""The loops that BLAS cannot do, compiled by Numba. Reach a module here through `compiled.load_kernels`.

Each public module has a `load`, which compiles its kernels one by one, or loads them from the cache.
"""

from collections.abc import Callable
from typing import TypeVar

import numba

Function = TypeVar("Function")

inline: Callable[[Function], Function] = numba.njit(inline="always")
kernel: Callable[[Function], Function] = numba.njit(nogil=True, cache=True, error_model="numpy")
