"""JSON's `sparse`: a shape, and the row, the column and the value of each entry."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.errors import InvalidTable
from lowdim.io.readers.json_text import NUMBERS
from lowdim.io.readers.sparse import building
from lowdim.matrix import Array, Sparse
from lowdim.resources import expect

_LISTS = ("rows", "columns", "values")
_FORM = 'Send {"sparse": {"shape": [2, 3], "rows": [0, 1], "columns": [2, 0], "values": [5, 7]}}, counting from 0.'


@dataclass(frozen=True)
class Entries:
    """The members of `sparse`."""

    members: dict[str, Any]

    def matrix(self) -> Sparse:
        """Give the matrix. A null value is a missing cell."""
        if self.members.keys() != {"shape", *_LISTS}:
            raise InvalidTable(f"sparse takes shape, rows, columns and values, and nothing else. {_FORM}")
        return building.from_entries(building.admitted(self.members["shape"]), *map(self._numbers, _LISTS))

    def _numbers(self, key: str) -> Array:
        items = self.members[key]
        expect(objects=len(items) if isinstance(items, list) else 0)
        if not isinstance(items, list) or not set(map(type, items)) <= NUMBERS:
            raise InvalidTable(f"In sparse, {key} must be a list of numbers. {_FORM}")
        return np.array(items, dtype=np.float64)
