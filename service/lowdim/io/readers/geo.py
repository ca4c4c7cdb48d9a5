"""GEO's series matrix: lines that describe a study, and then, between two marks, a table with samples in columns."""

from dataclasses import replace

from lowdim.errors import InvalidTable
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.readers import text
from lowdim.spool import Blob


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open the table of a series matrix."""
    blob = text.with_line_feeds(blob)
    mark = blob.find(b"\n!series_matrix_table_begin", 0, blob.size)
    end = blob.data.rfind(b"\n!series_matrix_table_end", mark) + 1
    if not end:
        raise InvalidTable(
            "This GEO series matrix has no table between !series_matrix_table_begin and !series_matrix_table_end. "
            "It may be cut short: send it whole."
        )
    body = text.under_header(blob, blob.data.find(b"\n", mark + 1) + 1, end, options)
    if body.start == body.end:
        raise InvalidTable(
            "This GEO series matrix has no rows, as is usual for sequencing. Send the table of counts from the "
            "series' supplementary files."
        )
    return replace(body, declared=body.declared | {"samples_in": "columns"}).reader("geo", decimal=body.decimal or ".")
