"""Merged cells, read as a person reads them: as groups of rows, as titles, or as bands above the header."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any

from lowdim.io.readers.workbooks.sheet import Merge, Sheet, is_number
from lowdim.resources import check_deadline


def unmerge(sheet: Sheet) -> None:
    """Give each row of a merged cell its value, and clear the titles and bands above the header."""
    rows, wide, tied = sheet.rows, defaultdict[int, list[range]](list), set[int]()
    for merge in sheet.merges:
        check_deadline()
        _fill_down(rows, merge)
        for at in merge.rows if len(merge.columns) > 1 else ():
            wide[at].append(merge.columns)
        tied.update(merge.rows[:-1])
    bands: dict[int, str] = {}
    for at, (row, below) in enumerate(pairwise(rows)):
        if not wide or any(map(is_number, row)):
            break
        if not (spans := wide.pop(at, None)):
            continue
        if sum(value != "" for value in row) == 1:
            row[:] = [""] * len(row)
        elif at in tied or all(_is_name(below[column]) for span in spans for column in span):
            bands = _fold(row, below, spans, bands)
            if at + 1 not in wide:
                _tell_apart(below, bands)
                break
        else:
            break


def _fill_down(rows: list[list[Any]], merge: Merge) -> None:
    column = merge.columns[0]
    for at in merge.rows[1:]:
        rows[at][column] = rows[merge.rows[0]][column]


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and value != ""


def _fold(row: list[Any], below: list[Any], spans: list[range], bands: dict[int, str]) -> dict[int, str]:
    """Move a row of bands into the gaps of the row below. Give the bands so far above each column."""
    names = {column: row[span[0]] for span in spans for column in span}
    below[:] = [above if value == "" else value for above, value in zip(row, below, strict=True)]
    row[:] = [""] * len(row)
    return bands | {column: f"{bands.get(column, '')} {name}".strip() for column, name in names.items()}


def _tell_apart(header: list[Any], bands: dict[int, str]) -> None:
    """If names repeat from band to band, put each one's band before it."""
    counts = Counter(map(str, header))
    if any(counts[str(header[column])] > 1 for column in bands):
        for column, band in bands.items():
            name = header[column]
            header[column] = f"{band} {str(name).removesuffix('.0') if is_number(name) else name}"
