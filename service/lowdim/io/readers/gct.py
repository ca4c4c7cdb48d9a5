"""GCT 1.2 and 1.3, the expression tables of GenePattern, GSEA and the Connectivity Map.

A line with the version and a line of counts stand above a table that has its samples in columns.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lowdim.errors import InvalidTable
from lowdim.io.cells import CellReader, Cells, Purpose
from lowdim.io.options import Reading
from lowdim.io.readers import text
from lowdim.resources import expect
from lowdim.spool import Blob

NULL = -666
"""What cmapPy and cmapR write for a missing annotation."""

# A spreadsheet pads both lines with delimiters, to the width of the table.
_VERSION = rb'"?#1\.[23]"?[\t ,;]*'
_BEGINNING = re.compile(_VERSION + rb'([\r\n]+"?[0-9]|[\r\n]*\Z)')
_PREAMBLE = re.compile(_VERSION + rb'[\r\n]+(?P<counts>[0-9"\t ,;]*)[\r\n]+')


def recognises(head: bytes, media_type: str) -> bool:
    """Tell whether a file begins with a version of GCT, and then a count."""
    return bool(_BEGINNING.match(head))


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open a GCT file. Its count of rows is not held against it, since people filter rows and leave that line."""
    blob = text.with_line_feeds(blob)
    preamble = _PREAMBLE.match(blob.data)
    expect(objects=len(preamble["counts"]) if preamble else 0)
    counts = [int(count) for count in re.findall(rb"[0-9]{1,18}", preamble["counts"])] if preamble else []
    if not preamble or len(counts) not in (2, 4):
        raise InvalidTable(
            "Line 2 of a GCT file counts its rows and samples, and in version 1.3 also its columns and rows of "
            "annotation. Correct it, and put the table under it.",
            line=2,
        )
    n_samples, n_columns, n_rows = counts[1:] if len(counts) == 4 else (counts[1], 1, 0)
    body = text.under_header(blob, preamble.end(), blob.size, options)
    if body.n_columns != 1 + n_columns + n_samples:
        raise InvalidTable(
            f"Line 2 of this GCT file counts {n_samples:,} samples after {1 + n_columns:,} columns of names and "
            f"annotation, but the header has {body.n_columns:,} columns in all. Correct the counts.",
            line=2,
        )
    annotation = frozenset(range(1, 1 + n_columns))
    declared = body.declared | {"samples_in": "columns", "annotation_rows": n_rows, "annotation_columns": annotation}
    reader = replace(body, verbatim=[0, *annotation], declared=declared, labels=[0, *annotation]).reader(
        "gct", decimal=body.decimal or "."
    )
    return replace(reader, blocks=lambda: _without_nulls(reader.blocks(), n_rows, n_columns))


def _without_nulls(blocks: Iterator[Cells], n_rows: int, n_columns: int) -> Iterator[Cells]:
    """Empty the cells of `NULL` in so many rows and columns of annotation. Among the data, it is a measurement."""
    for cells in blocks:
        is_null = cells.numbers == NULL
        is_null[:, 0] = is_null[n_rows:, 1 + n_columns :] = False
        n_rows = max(0, n_rows - len(is_null))
        if is_null.any():
            texts = cells.text_cells
            texts = texts and texts.take(np.flatnonzero(~is_null[texts.rows, texts.columns]))
            cells = replace(cells, numbers=np.where(is_null, np.nan, cells.numbers), text_cells=texts)
        yield cells
