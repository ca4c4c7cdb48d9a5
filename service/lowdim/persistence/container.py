"""A model as bytes, in parts that are loaded only when they are needed. So it is stored, and so it travels.

A part is the length of its header in 8 bytes, a JSON header, and then the arrays that it lists, on 8-byte boundaries.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.persistence import codec
from lowdim.persistence.tree import Node, Tree, flatten
from lowdim.resources import expect, reserve
from lowdim.spool import Blob, spooled

IN_MEMORY = 2**20  # A larger part lives in a file, which a worker maps in place of copying it.

Parts = tuple[str, ...]
FIT: Parts = ("fit",)
LIMITS: Parts = ("fit", "limits")
FEATURES: Parts = ("fit", "annotations")
ROWS: Parts = ("fit", "rows", "gaps", "causes", "annotations")
UPDATE_STATE: Parts = ("fit", "limits", "growth", "annotations")
WHOLE: Parts = codec.PARTS


def parts_to_load(wanted: Parts, stored: Collection[str]) -> list[str]:
    """Name the stored parts that a use needs. Release 1.0.0 stored no limits, and they then come from the rows."""
    needs_rows = "limits" in wanted and "limits" not in stored
    return [name for name in stored if name in wanted or (needs_rows and name == "rows")]


@dataclass(frozen=True)
class PackedModel:
    """A model's summary as JSON, and some or all of its parts."""

    id: str
    version: int
    summary_json: bytes
    parts: dict[str, Blob]

    @classmethod
    def of(cls, model: Model) -> "PackedModel":
        """Pack a whole model."""
        assert model.summary.id is not None
        parts = {name: spooled(_pieces(tree, name), IN_MEMORY) for name, tree in codec.write(model).items()}
        return cls(model.summary.id, codec.VERSION, model.summary.model_dump_json().encode(), parts)

    def __reduce__(self) -> tuple[Any, ...]:
        """Send only the bytes to another process, and not the model that was made of them."""
        return PackedModel, (self.id, self.version, self.summary_json, self.parts)

    @cached_property
    def model(self) -> Model:
        """Give the model, as far as these parts hold it. Its arrays are views of their bytes."""
        return codec.read(
            self.version, self.summary_json, {name: _unpack(blob, name) for name, blob in self.parts.items()}
        )


def _pieces(tree: Tree, name: str) -> Iterator[Any]:
    arrays: dict[str, Array] = {}
    value = flatten(tree, name, arrays)
    expect(cells=sum(array.nbytes for array in arrays.values()) / 2)
    listing = [[path, array.dtype.str, array.shape] for path, array in arrays.items()]
    header = orjson.dumps({"value": value, "arrays": listing})
    header += b" " * (-len(header) % 8)
    yield len(header).to_bytes(8, "little") + header
    yield from (array.ravel() for array in arrays.values())


def _unpack(blob: Blob, name: str) -> Node:
    offset = 8 + int.from_bytes(blob.data[:8], "little")
    reserve(12 * offset)
    expect(objects=offset / 8)
    header, arrays = orjson.loads(blob.data[8:offset]), {}
    for path, dtype, shape in header["arrays"]:
        arrays[path] = np.frombuffer(blob.data, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[path].nbytes
    return Node(header["value"], name, arrays)
