"""The refusal of text among features. It quotes a cell, names every column at fault, and offers what could be meant."""

import re

import numpy as np
import pyarrow.compute as pc

from lowdim.errors import Fix, InvalidTable, cell, listed, quoted
from lowdim.io.options import Reading
from lowdim.io.schema import Columns
from lowdim.labels import Labels, take
from lowdim.matrix import Array
from lowdim.table import as_text

MOST_MARKS = 5
_MARK = r"^[^\d,]{1,20}$"
_UNIT = re.compile(r"(?i)units?|[(\[].*|[%°‰].*|.*/.*|[µumnckd]?(m|g|l|s|mol|pa)[23²³]?|pp[mb]")


def text_among_numbers(
    columns: Columns, options: Reading, index: Labels, names: Labels, faulty: list[int], optional: int
) -> InvalidTable:
    """Give the error for the `faulty` columns. The analysis could do without `optional` of its columns."""
    column, is_transposed = faulty[0], columns.cells.is_transposed
    row, content, fault = _odd_cell(columns, column)
    at = (names[column], index[row]) if is_transposed else (index[row], names[column])
    line, rows = columns.line(row, column), np.unique(columns.text_cells.rows[_texts_in(columns, faulty)])
    by_rows = is_transposed and (len(rows) < len(faulty) or not optional)  # Those are the file's columns.
    culprits = list(take(index, rows) if by_rows else take(names, np.array(faulty)))
    side = "row" if is_transposed and not by_rows else "column"
    sentences, fixes = [f"The cell {quoted(content)} at {cell(*at, line)} {fault}."], list[Fix]()
    if len(culprits) > 1:
        sentences.append(f"These {side}s have such cells: {listed(culprits)}.")
    if not is_transposed and options.samples_in is None and _is_row_of_groups(columns, index, rows, faulty):
        sentences.append("If that row describes samples that are the columns, set samples_in=columns.")
        fixes.append({"samples_in": "columns"})
    marks, others = _marks_of_missing(columns, faulty)
    if marks and len(others) <= optional and not (others and by_rows):
        sentences.append(f"If {listed(marks)} means missing, list it in na_values.")
        aside = {"metadata_columns": [*options.metadata_columns, *(names[at] for at in others)]} if others else {}
        fixes.append({"na_values": [*options.na_values, *marks], **aside})
    if len(culprits) <= (len(index) - 2 if by_rows else optional):
        sentences.append(f"If such a {side} is not to be analysed, list it in metadata_columns.")
        fixes.append({"metadata_columns": [*options.metadata_columns, *culprits]})
    return InvalidTable(" ".join(sentences), *at, fixes, line)


def _texts_in(columns: Columns, chosen: list[int]) -> Array:
    """Mark the text cells that lie in these columns."""
    marked: Array = columns.is_text & np.isin(columns.text_cells.columns, chosen)
    return marked


def _marks_of_missing(columns: Columns, faulty: list[int]) -> tuple[list[str], list[int]]:
    """Give the few words, such as ?, that could mean missing, and the columns whose text is of another kind."""
    cells, in_faulty = columns.text_cells, _texts_in(columns, faulty)
    is_word = pc.match_substring_regex(cells.text, _MARK).to_numpy(zero_copy_only=False)
    others = np.unique(cells.columns[in_faulty & ~is_word]).tolist()
    in_marked = in_faulty & ~np.isin(cells.columns, others)
    marks = cells.text.filter(in_marked).unique()[: MOST_MARKS + 1].to_pylist()
    is_row_of_units = len(marks) > 1 and len(np.unique(cells.rows[in_marked])) == 1
    return [] if len(marks) > MOST_MARKS or is_row_of_units else marks, others


def _odd_cell(columns: Columns, column: int) -> tuple[int, str, str]:
    """Give the row and the content of the first cell that is unlike most of its column, and what is wrong with it."""
    row, text = min(columns.texts(column).items())
    if columns.is_formatted(column):
        return row, text, "is not a plain number. Remove units, signs and thousands marks, or set decimal"
    if 0 < columns.n_numbers[column] < columns.n_texts[column] and not columns.is_censored(column):
        row = int(np.isnan(columns.numbers[:, column]).argmin())
        (number,) = as_text(columns.numbers[row : row + 1, column])
        return row, number or "", f"is a number among text, such as {quoted(text)}. Correct it"
    return row, text, "is not a finite number. Correct it"


def _is_row_of_groups(columns: Columns, index: Labels, rows: Array, faulty: list[int]) -> bool:
    """Tell whether the text is whole rows at the top, and no units."""
    if len(faulty) < 2 or rows[-1] >= min(10, columns.n_rows - 2):
        return False
    texts = [columns.texts(column) for column in faulty[:50]]
    words = [index[int(rows[0])], *(text for column in texts for text in column.values())]
    are_groups = len(set(words[1:])) < len(words[1:])  # A second header names each column anew.
    return are_groups and all(len(column) == len(rows) for column in texts) and not any(map(_UNIT.fullmatch, words))
