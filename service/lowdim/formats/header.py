"""Where a table begins in rows of text: past titles and comments, and under a header if it has one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

from lowdim.errors import InvalidTable
from lowdim.formats.cells import FORMULA, MISSING, NUMBER
from lowdim.formats.grid import names_labels

Row = list[str]

SAMPLED_COLUMNS = 40
_NUMBER = re.compile(NUMBER.replace(r"\.", "[.,]").replace("[+-]", "[+−-]"))
_TYPO = re.compile(r"[<>$€£(+-]* ?[0-9][0-9.,' ]*[%)]?|[<>].*")
_NOT_COMMENT = re.compile(r"#([0-9]|N/A$|[A-Z/0]+[!?]$)", re.IGNORECASE)  # "#1", and a spreadsheet's errors.
_GUARDED = re.compile(f"'(?={FORMULA})")


@dataclass(frozen=True)
class Header:
    names: list[str] | None
    start: int
    """The place of the first row that may be data."""
    width: int


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_comment(row: Sequence[str], width: int) -> bool:
    return row[0].startswith("#") and not (len(row) == width and _NOT_COMMENT.match(row[0]))


def unguarded(text: str) -> str:
    return text[1:] if _GUARDED.match(text) else text


def trimmed(row: Row) -> Row:
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def find_header(rows: Sequence[Row], comments: Sequence[bool], header: bool | None) -> Header:
    """From the first rows of a sheet, with their cells stripped. `comments` marks those that begin with a bare #."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    content = [at for at in filled if not comments[at] or _NOT_COMMENT.match(rows[at][0]) or _is_marked(rows[at])]
    if not content:
        raise InvalidTable("The table is empty. Send a header and rows of numbers.")
    widths = Counter(len(rows[at]) for at in reversed(content))
    head = _Head(rows, content, widths.most_common(1)[0][0])
    if header is not False and (at := head.header_row(insist=bool(header))) is not None:
        return Header(head.names(rows[at]), at + 1, head.width)
    start = head.first_data_row()
    above = rows[start - 1] if start and comments[start - 1] else []
    if header is None and len(above) == head.width > 1 and _is_hashed_header(above):
        return Header([above[0][1:], *above[1:]], start, head.width)
    return Header(None, start, head.width - (head.ends_empty and len(content) > 1))


def _is_marked(row: Row) -> bool:
    """A header that begins with #, as QIIME's and BIOM's do."""
    return len(row) > 1 and bool(row[1]) and names_labels(row[0])


def _is_hashed_header(row: Row) -> bool:
    """Such as "#x,y,z". With a space after the #, it is a comment."""
    return bool(re.match(r"#([^\s#]|$)", row[0])) and all(row) and not any(map(is_number, row[:SAMPLED_COLUMNS]))


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)


@dataclass(frozen=True)
class _Head:
    rows: Sequence[Row]
    content: list[int]
    width: int

    @cached_property
    def _body(self) -> list[Row]:
        """Rows that are surely data: the later ones."""
        whole = [self.rows[at][:SAMPLED_COLUMNS] for at in self.content if len(self.rows[at]) == self.width]
        return whole[len(whole) // 2 :]

    @cached_property
    def _used(self) -> list[int]:
        return [at for at, column in enumerate(zip(*self._body, strict=True)) if any(column)]

    @cached_property
    def _numeric(self) -> list[int]:
        columns = enumerate(zip(*self._body, strict=True))
        return [at for at, column in columns if 0 < sum(map(is_number, column)) >= sum(map(_is_word, column))]

    @cached_property
    def ends_empty(self) -> bool:
        whole = [self.rows[at] for at in self.content if len(self.rows[at]) == self.width]
        return not any(row[-1] for row in whole)

    def names(self, row: Row) -> list[str]:
        if len(trimmed(row)) > self.width or len(row) < self.width - 1:
            raise InvalidTable(
                f"The header has {len(trimmed(row)):,} cells, and the rows have {self.width:,}. Give each column one "
                "name, quote cells that hold the delimiter, or set delimiter."
            )
        return [unguarded(name) for name in self._aligned(row)]

    def _aligned(self, row: Row) -> Row:
        """R leaves out the corner above row labels."""
        corner = [""] if len(row) == self.width - 1 and not self.ends_empty else []
        return (corner + row + [""] * (self.width - len(row)))[: self.width]

    def _cells(self, at: int, columns: list[int]) -> Row:
        row = self._aligned(self.rows[at])
        return [row[column] for column in columns]

    def _is_data(self, at: int) -> bool:
        cells = self._cells(at, self._numeric)
        return len(self.rows[at]) >= self.width - 1 and 2 * sum(map(is_number, cells)) > len(cells)

    def _names_in(self, at: int) -> Row:
        return [cell for cell in self._cells(at, self._numeric) if _is_word(cell) and not _TYPO.fullmatch(cell)]

    def _stands_apart(self, at: int) -> bool:
        return at + 1 < len(self.rows) and not any(self.rows[at + 1])

    def header_row(self, *, insist: bool) -> int | None:
        lead = list(takewhile(lambda at: not self._is_data(at), self.content))
        first = self.first_data_row()
        for at in (*lead, first):
            row = trimmed(self.rows[at])
            if len(row) > 1 and names_labels(row[0]) and len(self.rows[at]) >= self.width - 1:
                return at
        if self._numeric and lead:
            best = max(lead, key=self._header_rank)
            if 2 * len(self._names_in(best)) >= len(self._numeric) and not self._is_title(best):
                return best
        if insist or not self._numeric:
            full = [at for at in self.content if self._is_full(at)] or self.content
            return next((at for at in full[:1] if not self._stands_apart(at)), full[min(1, len(full) - 1)])
        return first if self._numbers_are_header(first) else None

    def _header_rank(self, at: int) -> tuple[int, bool, bool]:
        return len(set(self._names_in(at))), len(self.rows[at]) == self.width, not self._stands_apart(at)

    def _is_title(self, at: int) -> bool:
        """One cell of text, above rows that have more to name."""
        return sum(map(bool, self.rows[at])) == 1 and len(self._used) > 1 and len(self._numeric) > 1

    def _is_full(self, at: int) -> bool:
        filled = sum(map(bool, self._cells(at, self._used)))
        return len(self.rows[at]) >= self.width - 1 and filled >= max(len(self._used) - 1, min(2, len(self._used)))

    def first_data_row(self) -> int:
        def is_title(at: int) -> bool:
            row = self.rows[at]
            holds_numbers = len(row) == self.width and any(map(is_number, row[:SAMPLED_COLUMNS]))
            return any(map(_is_word, row[:SAMPLED_COLUMNS])) and not holds_numbers and not self._is_full(at)

        return next((at for at in self.content if not is_title(at)), self.content[0])

    def _numbers_are_header(self, at: int) -> bool:
        """A row of numbers is data, unless an absent or empty corner above row labels says otherwise."""
        row, below = self.rows[at], [self.rows[later][:SAMPLED_COLUMNS] for later in self.content if later > at]
        labels = [cells[0] for cells in below]
        if not below or not all(trimmed(row)[1:]):
            return False
        numbers = [float(cell.replace(",", ".").replace("−", "-")) for cell in row[:SAMPLED_COLUMNS] if is_number(cell)]
        could_be_labels = all(labels) and len(set(labels)) == len(labels) and all(map(_is_label, labels))
        if could_be_labels and (not row[0] or (len(row) == self.width - 1 and not self.ends_empty)):
            if any(map(_is_word, labels)) or _evenly_spaced(numbers, 2) or labels[0] in row[:2] or labels[0] == "0":
                return True
            if not row[0]:
                raise _ambiguous()
        whole_below = all(cell.lstrip("-").isdigit() for cells in below for cell in cells if is_number(cell))
        years = len(numbers) > 2 and 1900 <= numbers[0] < numbers[-1] <= 2100 and numbers[1] == numbers[0] + 1
        counts = numbers == [0, 1] and len(below) > 4 and not any(cell.isdigit() for cells in below for cell in cells)
        if counts or (_evenly_spaced(numbers, 3) and (years or not whole_below) and not self._rows_are_even(below)):
            raise _ambiguous()
        return False

    def _rows_are_even(self, rows: list[Row]) -> bool:
        """Then an evenly spaced first row is nothing special."""
        numbers = ([float(cell) for cell in row if re.fullmatch(NUMBER, cell)] for row in rows[:3])
        return all(_evenly_spaced(values, 3) for values in numbers)


def _is_label(cell: str) -> bool:
    return cell.isdigit() or not is_number(cell)


def _evenly_spaced(numbers: list[float], least: int) -> bool:
    steps = [after - before for before, after in pairwise(numbers)]
    slack = 0.06 if len(steps) > 7 else 1e-9  # Wavelengths are rounded when they are printed.
    return (
        len(numbers) >= least and steps[0] != 0 and all(abs(step - steps[0]) <= slack * abs(steps[0]) for step in steps)
    )


def _ambiguous() -> InvalidTable:
    return InvalidTable(
        "The first row is numbers, but looks like column labels. Set header=true if it names the columns, "
        "or header=false if it is data."
    )
