"""How a lowdim process uses memory."""

import ctypes
import os

_libc = ctypes.CDLL(None)
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for `mallopt`.


def reuse_buffers() -> None:
    """Keep freed blocks, so that temporaries are not mapped and zeroed again. Call it before Arrow loads."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # One allocator, whose memory can be given back.
    if hasattr(_libc, "mallopt"):
        _libc.mallopt(_MMAP_THRESHOLD, 2**24)
        _libc.mallopt(_TRIM_THRESHOLD, 2**26)


def give_back_memory() -> None:
    """Return freed memory to the system."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
