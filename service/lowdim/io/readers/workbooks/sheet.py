"""What the reader of each kind of workbook gives."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from lowdim.errors import quoted
from lowdim.resources import reserve

CELL_BYTES = 150  # In the workbook reader, as a Python object, and as text.
_PADDED = re.compile(r'((?:"[^\W\d][^"]*"|\\[\w-]|-(?=0))*)(00+)')


class Merge(NamedTuple):
    """The rows and columns of cells that are shown as one."""

    rows: range
    columns: range


@dataclass
class Sheet:
    """The rectangle around a sheet's values, with "" for an empty cell. Places count from its corner."""

    name: str
    rows: list[list[Any]]
    top: int = 0
    left: int = 0
    merges: list[Merge] = field(default_factory=list)
    hidden: set[int] = field(default_factory=set)

    @classmethod
    def cropped(cls, name: str, rows: dict[int, list[Any]]) -> Self:
        """Make a sheet from rows of any length that begin in column A, by their places."""
        used = {at: places for at, row in rows.items() if (places := _span(row))}
        if not used:
            return cls(name, [])
        left, right = min(span.start for span in used.values()), max(span.stop for span in used.values())
        reserve_extent(name, max(used) + 1, right)
        parts = (rows.get(at, [])[left:right] for at in range(min(used), max(used) + 1))
        return cls(name, [part + [""] * (right - left - len(part)) for part in parts], min(used), left)

    def with_looks(self, merges: Iterable[Merge], hidden: Iterable[int]) -> Self:
        """Note the merged cells and the hidden rows, whose places are given from A1."""
        for rows, columns in merges:
            row, column = rows.start - self.top, columns.start - self.left
            if rows and columns and self.holds(row, column):
                bottom, right = min(row + len(rows), len(self.rows)), min(column + len(columns), len(self.rows[0]))
                self.merges.append(Merge(range(row, bottom), range(column, right)))
        self.hidden = {row - self.top for row in hidden}
        return self

    def holds(self, row: int, column: int) -> bool:
        """Tell whether a place lies in the rectangle, and has a value."""
        return 0 <= row < len(self.rows) and 0 <= column < len(self.rows[0]) and self.rows[row][column] != ""


@dataclass(frozen=True)
class Book:
    """An opened workbook."""

    format: str
    names: list[str]
    visible: list[str]
    sheet: Callable[[str], Sheet]


class Padding(NamedTuple):
    """A number format that makes codes of whole numbers: `000` shows 7 as 007, and `"S"00` as S07."""

    prefix: str
    digits: int

    @classmethod
    def of(cls, code: str) -> "Padding | None":
        """Give the padding of one of Excel's number formats, if it is such a one."""
        found = _PADDED.fullmatch(code.partition(";")[0])
        return cls(re.sub(r'["\\]', "", found[1]), len(found[2])) if found else None

    def shown(self, value: Any) -> Any:
        """Give a whole number as the sheet shows it, and any other value as it is."""
        is_code = is_number(value) and value >= 0 and value % 1 == 0
        return f"{self.prefix}{int(value):0{self.digits}}" if is_code else value


def is_number(value: Any) -> bool:
    """Tell whether a cell is typed as a number."""
    return type(value) in (int, float)


def reserve_extent(name: str, n_rows: int, n_columns: int) -> None:
    """Reserve memory for the whole rectangle around a sheet's cells, since one stray cell can ask for terabytes."""
    letters, rest = "", n_columns
    while rest:
        rest, letter = divmod(rest - 1, 26)
        letters = chr(65 + letter) + letters
    cure = f"Sheet {quoted(name)} reaches to cell {letters}{n_rows}: clear any stray cells outside the table"
    reserve(CELL_BYTES * n_rows * n_columns, cure=cure)


def _span(row: list[Any]) -> range:
    filled = [at for at, value in enumerate(row) if value != ""]
    return range(filled[0], filled[-1] + 1) if filled else range(0)
