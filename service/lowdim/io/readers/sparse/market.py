"""Matrix Market. The format does not say which side the samples are, but Cell Ranger's files can be told."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse

from lowdim.errors import InvalidTable, UnsupportedFormat, quoted, shorten
from lowdim.io.annotated import Annotated
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.readers import text
from lowdim.io.readers.sparse import building
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect, leave_event_loop
from lowdim.spool import CHUNK, Blob, spooled

FORMAT = "mtx"
REFERENCE_GENES = {27_998, 28_692, 31_053, 32_285, 32_738, 33_538, 33_694, 33_696, 36_601, 38_606}
"""The numbers of genes in 10x's references for human and mouse."""

_BANNER = re.compile(rb"(?i)\s*.{0,12}%MatrixMarket")
_HEADER = re.compile(
    rb"(?i)\s*%%?MatrixMarket[ \t]+matrix[ \t]+(?P<layout>coordinate|array)[ \t]+(?P<field>[a-z-]+)[ \t]+"
    rb"(?P<symmetry>general|symmetric|skew-symmetric|hermitian)[ \t\r]*\n(?P<comments>(?:[ \t\r]*+(?:%.*)?\n)*+)"
    rb"[ \t]*(?P<sizes>\d{1,18}(?:[ \t]+\d{1,18}){1,2})[ \t\r]*(?:\n|\Z)"
)
_NUMBER = rb"[+-]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:[ed][+-]?\d++)?+|nan|inf(?:inity)?)"
_FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"ee")


def recognises(head: bytes, media_type: str) -> bool:
    """Tell whether a file begins with the banner."""
    return bool(_BANNER.match(head))


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open a file, as far as its header."""
    leave_event_loop()
    blob = text.with_line_feeds(blob)
    header = _HEADER.match(blob.data)
    sizes = list(map(int, header["sizes"].split())) if header else []
    if not header or len(sizes) != (2 if header["layout"].lower() == b"array" else 3):
        raise InvalidTable(
            "A Matrix Market file begins with a line such as `%%MatrixMarket matrix coordinate real general`, and "
            "then, after any comments, counts its rows, columns and entries. Correct those lines, with plain spaces."
        )
    if header["field"].lower() == b"complex":
        raise UnsupportedFormat("The matrix holds complex numbers. Send real ones.")
    shape = building.admitted(sizes[:2], 64 * (sizes[2] if sizes[2:] else sizes[0] * sizes[1]))
    if header["symmetry"].lower() != b"general" and shape[0] != shape[1]:
        raise building.invalid("only a square can be symmetric")
    return CellReader.of_matrix(FORMAT, shape, lambda: _annotated(_entries(blob, header), header["comments"]))


def _entries(blob: Blob, header: re.Match[bytes]) -> Any:
    """Parse the entries. SciPy gets a plain header, and takes integers as reals, so that it cuts no number short."""
    from scipy.io import mmread

    expect(cells=10 * blob.size)
    layout, symmetry, sizes = header["layout"].lower(), header["symmetry"].lower(), header["sizes"]
    field = b"pattern" if header["field"].lower() == b"pattern" else b"real"
    blanks = b"%\n" * header["comments"].count(b"\n")  # SciPy's messages then count the lines rightly.
    head = b"%%%%MatrixMarket matrix %b %b %b\n%b%b\n" % (layout, field, symmetry, blanks, sizes)
    width = 1 if layout == b"array" else 2 if field == b"pattern" else 3
    plain = spooled(chain([head], _plain_lines(blob, header.end(), width), [b"\n"]))
    try:
        source = io.BytesIO(plain.content) if isinstance(plain.content, bytes) else plain.content
        entries = scipy.sparse.coo_array(mmread(source, spmatrix=False))
    except (ValueError, OverflowError, RuntimeError) as error:
        raise building.invalid(shorten(str(error), 200).rstrip(".")) from None
    if symmetry != b"general" and layout == b"array":
        side = entries.shape[0] - (symmetry == b"skew-symmetric")  # That kind leaves out its diagonal of zeros.
        _require_values(plain, len(head), side * (side + 1) // 2)
    elif symmetry != b"general":
        _require_one_half(entries, int(sizes.split()[2]))
    return entries


def _require_values(blob: Blob, start: int, wanted: int) -> None:
    """Count the values of a triangle, which SciPy would pad with zeros."""
    with blob.open() as file:
        file.seek(start)
        count = sum(not line.isspace() for line in file)
    if count != wanted:
        raise building.invalid(f"its triangle has {count:,} values, and its shape asks for {wanted:,}")


def _require_one_half(entries: Any, n_written: int) -> None:
    """Refuse a cell beside its mirror image, which SciPy would add to it. The images that it makes come last."""
    cells = np.ravel_multi_index(entries.coords, entries.shape)
    if np.isin(cells[n_written:], cells[:n_written]).any():
        raise InvalidTable(
            "This symmetric matrix lists a cell on both sides of its diagonal. Keep the lower triangle, or write "
            "`general` in line 1."
        )


def _plain_lines(blob: Blob, start: int, width: int) -> Iterator[bytes]:
    """Blocks of lines as SciPy takes them, with no plus signs and no Fortran exponents.

    A line that is not `width` numbers is refused. SciPy would read 1,5 as 1, and pass over what follows.
    """
    line = rb"[ \t]*+(?:(?:\+?+\d++[ \t]++){%d}%b)?+[ \t\r]*+(?:\n|\Z)" % (width - 1, _NUMBER)
    lines = re.compile(rb"(?i)(?:%b)*+" % line)
    while start < blob.size:
        check_deadline()
        end = min(blob.size, blob.find(b"\n", start + CHUNK, blob.size) + 1)
        chunk = blob.data[start:end]
        if not _is_plain(chunk, width) and (good := lines.match(chunk)) and good.end() < len(chunk):
            number = blob.data[: start + good.end()].count(b"\n") + 1
            written = chunk[good.end() :].partition(b"\n")[0].decode(errors="replace").strip()
            wanted = ("one number", "a row and a column", "a row, a column and a number")[width - 1]
            raise InvalidTable(f"Line {number:,} is {quoted(written)}. Write {wanted}, as in 2.5.", line=number)
        yield chunk.translate(_FORTRAN_EXPONENTS, b"+")
        start = end


def _is_plain(chunk: bytes, width: int) -> bool:
    """Tell quickly whether every line is at most `width` runs of digits, as in a file of counts."""
    gaps, line = chunk.translate(None, b"0123456789"), b" " * (width - 1) + b"\n"
    return chunk.endswith(b"\n") and gaps == line * (len(gaps) // width)


def _annotated(entries: Any, comments: bytes) -> Annotated:
    """The matrix, with samples in columns if its header says so. Its entries can only put that in doubt."""
    whole = Annotated.of(building.from_entries(entries.shape, entries.row, entries.col, entries.data))
    n_rows, values = entries.shape[0], entries.data
    is_by_columns = _is_sorted(entries.col) and not _is_sorted(entries.row)
    if b"%metadata_json" in comments or (n_rows in REFERENCE_GENES and is_by_columns):
        return replace(whole, samples_in="columns")
    like_genes = n_rows >= 100 and is_by_columns and values.min() >= 0 and (values == np.floor(values)).all()
    return replace(whole, samples_in=None, may_be_turned=bool(like_genes) or n_rows in REFERENCE_GENES)


def _is_sorted(places: Array) -> bool:
    return bool((places[:-1] <= places[1:]).all())
