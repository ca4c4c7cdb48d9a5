"""A uniform sample of rows that come in parts."""

import zlib
from dataclasses import dataclass

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.limits import SAMPLE_SIZE


@dataclass(frozen=True)
class Reservoir:
    """A uniform sample of up to `SAMPLE_SIZE` rows.

    Each row draws a random key, and those with the smallest keys stay. So two reservoirs can be added in any order.
    """

    rows: Array
    keys: Array

    @classmethod
    def empty(cls, n_features: int) -> "Reservoir":
        """Give the sample of no rows."""
        return cls(np.empty((0, n_features)), np.empty(0))

    def offered(self, rows: Array) -> "Reservoir":
        """Give the sample after these rows too. They seed their own keys, so the same table gives the same sample."""
        seed = zlib.crc32(np.ascontiguousarray(rows[:: max(1, len(rows) // 4)], dtype=np.float64).data)
        keys = np.random.default_rng(seed).random(len(rows))
        wanted = keys < (self.keys.max() if len(self.keys) == SAMPLE_SIZE else 1)
        return self + Reservoir(rows[wanted], keys[wanted])

    def __add__(self, other: "Reservoir") -> "Reservoir":
        if not len(other.keys):
            return self
        keys = np.concatenate([self.keys, other.keys])
        kept = np.argsort(keys)[:SAMPLE_SIZE]
        return Reservoir(np.vstack([self.rows, other.rows])[kept], keys[kept])
