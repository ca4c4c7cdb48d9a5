"""How a lowdim process uses memory and file descriptors."""

import ctypes
import gc
import os
import resource
from contextlib import suppress
from functools import cache

_libc = ctypes.CDLL(None)
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for `mallopt`.
_DESCRIPTORS = 10_240


def reuse_buffers() -> None:
    """Keep freed blocks, so that temporaries are not mapped and zeroed again. Call it before Arrow loads."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # One allocator, whose memory can be given back.
    if hasattr(_libc, "mallopt"):
        _libc.mallopt(_MMAP_THRESHOLD, 2**24)
        _libc.mallopt(_TRIM_THRESHOLD, 2**26)


def calm_collector() -> None:
    """Call it once all is loaded. Otherwise each full collection walks every module, for tens of milliseconds."""
    gc.freeze()
    gc.set_threshold(5000)


@cache
def most_connections() -> int:
    """Give the connections that a server process may keep. Each may need a file too, and so does the work."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _DESCRIPTORS:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _DESCRIPTORS) if hard > 0 else _DESCRIPTORS, hard))
        return resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 2 // 5
    return _DESCRIPTORS * 2 // 5


def give_back_memory() -> None:
    """Return freed memory to the system."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
