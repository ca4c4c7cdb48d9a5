"""One part of a stored model: a JSON tree, whose arrays lie beside it under their paths. Nothing is pickled."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from lowdim.labels import Labels, Numbered
from lowdim.matrix import Array, Sparse, is_sparse
from lowdim.resources import check_deadline, expect
from lowdim.table import Column

Tree = dict[str, Any]


class Inconsistent(ValueError):
    """What was read is no model that lowdim could have written."""


def require(condition: object, what: str) -> None:
    """Raise unless a condition holds. `what` names the thing that is wrong."""
    if not condition:
        raise Inconsistent(what)


class Columns(dict[str, Column]):
    """Metadata columns. Their names are users' text, so they are stored as items, and their arrays by position."""


def flatten(value: Any, path: str, arrays: dict[str, Array]) -> Any:
    """Give a tree as JSON. Its arrays go into `arrays`, as little-endian float64 or int64."""
    if isinstance(value, np.ndarray):
        arrays[path] = np.ascontiguousarray(value, dtype="<f8" if value.dtype.kind == "f" else "<i8")
        return {"type": "array", "name": path}
    if is_sparse(value):
        parts = {"indptr": value.indptr, "indices": value.indices, "data": value.data}
        return {"type": "sparse", **flatten(parts, path, arrays)}
    if isinstance(value, range):
        return {"type": "range", "bounds": [value.start, value.stop, value.step]}
    if isinstance(value, Numbered):
        return {"type": "numbered", "numbers": flatten(value.numbers, path, arrays)}
    if isinstance(value, Columns):
        items = [[name, flatten(column, f"{path}.{at}", arrays)] for at, (name, column) in enumerate(value.items())]
        return {"type": "columns", "items": items}
    if isinstance(value, dict):
        return {key: flatten(item, f"{path}.{key}", arrays) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class Node:
    """A place in a tree that is being read. Each accessor checks that it holds what is asked for."""

    value: Any
    path: str
    arrays: dict[str, Array]

    def __getitem__(self, key: str) -> "Node":
        require(isinstance(self.value, dict) and key in self.value, f"{self.path}.{key}")
        member = self.value[key]
        return member if isinstance(member, Node) else Node(member, f"{self.path}.{key}", self.arrays)

    def __bool__(self) -> bool:
        return self.value is not None

    @property
    def type(self) -> Any:
        """Give the name of the record that stands here."""
        return self["type"].value

    def record(self, type: str) -> "Node":
        """Give this node, if it is a record of this type."""
        return self._if(self.type == type)

    def members(self) -> Tree:
        """The members of an object."""
        members: Tree = self._if(isinstance(self.value, dict)).value
        return members

    def with_members(self, **members: Any) -> "Node":
        """This object with more members, for an upgrade. One that is a node keeps its path, and so its arrays."""
        return Node(self.members() | members, self.path, self.arrays)

    def flag(self) -> bool:
        """Give true or false."""
        return bool(self._if(isinstance(self.value, bool)).value)

    def text(self) -> str:
        """Give a string."""
        return str(self._if(isinstance(self.value, str)).value)

    def choice(self, choices: Any) -> Any:
        """Give one of these strings."""
        return self._if(self.text() in choices).value

    def number(self, least: float = -math.inf) -> float:
        """Give a finite number."""
        return float(self._if(type(self.value) in (int, float) and least <= self.value).value)

    def count(self, least: int = 0) -> int:
        """Give a whole number."""
        return int(self._if(type(self.value) is int and least <= self.value <= 2**53).value)

    def texts(self, length: int | None = None) -> list[str]:
        """Give a list of strings."""
        texts: list[str] = self._list(length, {str})
        return texts

    def array(self, *shape: int | None, whole: bool = False) -> Array:
        """Give an array of float64, or if `whole` of int64.

        It must be stored under this node's own path, so that a small file cannot name one array many times.
        """
        self._if(self.value == {"type": "array", "name": self.path} and self.path in self.arrays)
        array = self.arrays[self.path]
        self._if(array.dtype == ("<i8" if whole else "<f8") and array.ndim == len(shape))
        self._if(all(length in (None, found) for length, found in zip(shape, array.shape, strict=True)))
        return array

    def optional_array(self, *shape: int | None) -> Array | None:
        """Give an array of float64, or None."""
        return self.array(*shape) if self else None

    def sparse(self, n_rows: int, n_columns: int) -> Sparse:
        """Give a sparse matrix with each row's entries in order. Compiled code trusts it, so every index is checked."""
        starts, values = self.record("sparse")["indptr"].array(n_rows + 1, whole=True), self["data"].array(None)
        columns = self["indices"].array(len(values), whole=True)
        expect(cells=3 * len(values))
        self._if(starts[0] == 0 and starts[-1] == len(values) and (starts[:-1] <= starts[1:]).all())
        self._if(columns.min(initial=0) >= 0 and columns.max(initial=0) < n_columns)
        matrix = scipy.sparse.csr_array((values, columns, starts), shape=(n_rows, n_columns))
        self._if(matrix.has_canonical_format)
        return matrix

    def labels(self, length: int) -> Labels:
        """Give names, or the numbers of rows or columns that have none."""
        if isinstance(self.value, list):
            return self.texts(length)
        numbers = Node(self.record("numbered")["numbers"].value, self.path, self.arrays)
        if numbers.type == "array":
            return Numbered(numbers.array(length, whole=True))
        start, stop, step = numbers.record("range")["bounds"]._list(3, {int})
        self._if(step and max(abs(start), abs(stop)) <= 2**53 and len(range(start, stop, step)) == length)
        return Numbered(range(start, stop, step))

    def columns(self, length: int) -> dict[str, Column]:
        """Give metadata: columns of numbers, or of text with gaps."""
        columns: dict[str, Column] = {}
        for at, item in enumerate(self.record("columns")["items"]._list(None, {list})):
            check_deadline()
            self._if(len(item) == 2 and isinstance(item[0], str) and item[0] not in columns)
            column = Node(item[1], f"{self.path}.{at}", self.arrays)
            is_text = isinstance(column.value, list)
            columns[item[0]] = column._list(length, {str, type(None)}) if is_text else column.array(length)
        return columns

    def _list(self, length: int | None, kinds: set[Any]) -> list[Any]:
        self._if(isinstance(self.value, list) and length in (None, len(self.value)))
        items: list[Any] = self._if(set(map(type, self.value)) <= kinds).value
        return items

    def _if(self, condition: object) -> "Node":
        require(condition, self.path)
        return self
