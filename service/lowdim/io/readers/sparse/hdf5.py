"""HDF5 files, read safely: nothing outside the file is followed, and each dataset is admitted before it is read."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from lowdim.errors import InvalidTable, MalformedBody, UnsupportedFormat, quoted
from lowdim.io.readers.sparse import building
from lowdim.matrix import Array, Sparse
from lowdim.numerics.parallel import map_unordered, slices, until_deadline
from lowdim.resources import expect, leave_event_loop, reserve
from lowdim.spool import CHUNK, Blob
from lowdim.table import Column

SIGNATURE = b"\x89HDF\r\n\x1a\n"
TEXT_BYTES = 150  # A label is held as bytes, and then as a string.
_HEAP, _HEAP_HEADER = b"GCOL\x01\0\0\0", struct.Struct("<H6xQ")
_DAMAGE = (OSError, KeyError, ValueError, TypeError, RuntimeError, IndexError, AttributeError, OverflowError)


@contextmanager
def opened(blob: Blob) -> Iterator["File"]:
    """Open a file. h5py reports damage, and members of the wrong kind, by all sorts of exceptions."""
    leave_event_loop()
    import h5py

    source = io.BytesIO(blob.content) if isinstance(blob.content, bytes) else blob.content
    try:
        with h5py.File(source, "r") as root:
            yield File(root)
    except _DAMAGE:
        raise _damaged() from None


def require_sound_heaps(blob: Blob) -> None:
    """Check the heaps that hold a file's text. HDF5 never returns from one whose items do not lead to its end."""
    leave_event_loop()
    data, at, header = blob.data, 0, _HEAP_HEADER
    for start in until_deadline(_places_of(_HEAP, blob)):
        if start < at or start + header.size > blob.size:
            continue
        at, end = start + header.size, min(blob.size, start + header.unpack_from(data, start)[1])
        while at + header.size <= end:
            number, size = header.unpack_from(data, at)
            step = header.size + (size + 7) // 8 * 8 if number else size  # Item 0 is the free space.
            if not 0 < step <= end - at:
                raise _damaged()
            at += step
    blob.release()


def _places_of(mark: bytes, blob: Blob) -> list[int]:
    """Find a mark wherever it stands. On a gigabyte of numbers, this is five times as fast as `bytes.find`."""

    def within(span: slice) -> list[int]:
        with blob.open() as file:
            file.seek(span.start)
            chunk = np.frombuffer(file.read(CHUNK + len(mark) - 1), np.uint8)
        found = np.flatnonzero(chunk[: 1 - len(mark)] == mark[0])
        for offset in range(1, len(mark)):
            found = found[chunk[found + offset] == mark[offset]]
        return [span.start + place for place in found.tolist()]

    return sorted(chain.from_iterable(map_unordered(within, slices(blob.size, CHUNK))))


def _damaged() -> MalformedBody:
    return MalformedBody(
        "The HDF5 file is damaged, cut short, or compressed by a plug-in. Send it whole, with --data-binary, "
        "and written with gzip or no compression."
    )


@dataclass
class File:
    """An open file, whose members are named by their paths."""

    root: Any
    _held: float = field(default=0, init=False)
    """The bytes that have been admitted so far."""

    def find(self, path: str) -> Any:
        """Give a group or a dataset, or None."""
        import h5py

        node = self.root
        for step in filter(None, path.split("/")):
            if not isinstance(node, h5py.Group) or (link := node.get(step, getlink=True)) is None:
                return None
            if not isinstance(link, h5py.HardLink):
                raise _elsewhere(path)
            node = node[step]
        if isinstance(node, h5py.Dataset) and (node.is_virtual or node.external):
            raise _elsewhere(path)
        return node

    def __contains__(self, path: str) -> bool:
        return self.find(path) is not None

    def __getitem__(self, path: str) -> Any:
        if (node := self.find(path)) is None:
            raise InvalidTable(f"The HDF5 file lacks its member {quoted(path)}. Write it again from its source.")
        return node

    def is_group(self, path: str) -> bool:
        """Tell whether there is a group at a path."""
        return hasattr(self.find(path), "keys")

    def names(self, path: str) -> list[str]:
        """Name the members of a group, if there is one."""
        return list(self[path]) if self.is_group(path) else []

    def attribute(self, path: str, *names: str) -> Any:
        """Give the first of these attributes that a member has, with bytes as text, or None."""
        attributes = self[path].attrs
        if (name := next((name for name in names if name in attributes), None)) is None:
            return None
        _require_plain(attributes.get_id(name).dtype)
        value = attributes[name]
        return value.decode() if isinstance(value, bytes) else value

    def array(self, path: str, dtype: Any = None) -> Array:
        """Read a dataset. HDF5 converts it to `dtype` on the way, so it is never held twice."""
        dataset = self[path]
        _require_plain(dataset.dtype)
        kind = np.dtype(dtype or dataset.dtype)
        each = kind.itemsize if kind.kind in "biuf" else 2 * kind.itemsize + TEXT_BYTES * len(kind.names or "1")
        self.admit(each * dataset.size, passing=2 * math.prod(dataset.chunks or [0]) * dataset.dtype.itemsize)
        return np.asarray((dataset if kind == dataset.dtype else dataset.astype(kind))[()])

    def admit(self, n_bytes: float, passing: float = 0) -> None:
        """Make room for more to be held."""
        self._held += n_bytes
        reserve(self._held + passing)
        expect(cells=n_bytes)

    def floats(self, path: str) -> Array:
        """Read numbers, as float32 if they are that, and else as float64."""
        kind = self[path].dtype
        if kind.kind not in "biuf":
            raise UnsupportedFormat(f"The matrix holds {kind.name} values. Send real numbers.")
        return self.array(path, np.float32 if kind.kind == "f" and kind.itemsize <= 4 else np.float64)

    def sparse(self, path: str, shape: building.Shape, format: str) -> Sparse:
        """Read a group of data, indices and indptr. An index that is too large for its type is read as the largest."""
        data, indices = self[f"{path}/data"], self[f"{path}/indices"]
        if indices.size and indices.dtype.kind not in "iu":
            raise building.invalid("its indices must be whole numbers")
        building.admitted(shape, self._held + 8 * data.size)
        places = self.array(f"{path}/indices", building.index_type(data.size))
        parts = self.floats(f"{path}/data"), places, self.array(f"{path}/indptr")
        return building.from_compressed(shape, *parts, format, owned=True)

    def labels(self, path: str, count: int) -> list[str]:
        """Read `count` labels."""
        return texts(of_length(self.array(path), count, path))


def _require_plain(kind: np.dtype) -> None:
    """Allow only numbers, text, and records of them. HDF5 crashes on text whose type is damaged into another."""
    import h5py

    for name in kind.names or ():
        _require_plain(kind[name])
    if not (kind.names or kind.kind in "biufS" or h5py.check_string_dtype(kind)):
        raise TypeError(kind)


def of_length(values: Any, count: int, path: str) -> Any:
    """Give values, which must be one for each of `count` rows or columns."""
    if len(values) != count:
        raise building.invalid(f"{quoted(path)} has {len(values):,} items, and its shape asks for {count:,}")
    return values


def texts(values: Array) -> list[str]:
    """Give a vector as text."""
    if values.dtype.kind == "b":
        return np.where(values, "true", "false").tolist()  # type: ignore[no-any-return]
    return [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values.tolist()]


def as_column(values: Array) -> Column:
    """Give a vector as metadata."""
    return values.astype(np.float64) if values.dtype.kind in "iuf" else [text or None for text in texts(values)]


def _elsewhere(path: str) -> UnsupportedFormat:
    return UnsupportedFormat(
        f"In this HDF5 file, {quoted(path)} is a link or lies in another file, and neither is followed. Write a file "
        "that holds all of its data."
    )
