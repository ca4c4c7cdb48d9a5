"""Numba's cache of compiled kernels, made to heal: what is damaged is compiled again."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize

_numba: Any = caching
_serialize: Any = serialize


class _Checked(_numba.CompileResultCacheImpl):  # type: ignore[misc]
    """Adds a checksum, since damaged machine code may load, and then crash or give wrong numbers."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = _serialize.dumps(super().reduce(compiled))
        return zlib.crc32(content), content

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, content = stored
        if zlib.crc32(content) != checksum:
            raise ValueError("The cached kernel is damaged.")
        return super().rebuild(context, pickle.loads(content))


class HealingCache(_numba.FunctionCache):  # type: ignore[misc]
    """A cache whose failures cost only time."""

    _impl_class = _Checked

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Give a compiled kernel, or None."""
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling fails in any way at all.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep a compiled kernel, if the disk takes it."""
        with suppress(Exception):
            super().save_overload(signature, compiled)
