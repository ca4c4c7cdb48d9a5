"""Where a table begins in rows of text: past titles and comments, and under a header if it has one."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

from lowdim.errors import InvalidTable
from lowdim.io.cells import Purpose
from lowdim.io.layout.names import heads_labels, names_labels, verbatim_columns
from lowdim.io.numbers import FORMULA, MISSING, NUMBER
from lowdim.io.options import Reading

Row = list[str]

SAMPLED_COLUMNS = 40
_NUMBER = re.compile(NUMBER.replace(r"\.", "[.,]").replace("[+-]", "[+−-]"))
_NO_NAME = re.compile(r"[$€£(+-]* ?[0-9][0-9.,' ]*[%)]?|[<>].*|[+-]?[Ii]nf(inity)?")
# What begins with # and is no comment: "#1", a colour, and a spreadsheet's errors in any language.
_NOT_COMMENT = re.compile(r"#([0-9].*|[0-9A-Fa-f]{6}|##+|N/?[ADVB]|[¡¿]?[^\W\d_]+(/0)?[!?])")
_GUARDED = re.compile(f"'(?={FORMULA})")


@dataclass(frozen=True)
class Header:
    names: list[str] | None
    start: int
    """The place of the first row that may be data."""
    n_columns: int
    verbatim: list[int]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_comment(row: Sequence[str], n_columns: int) -> bool:
    return row[0].startswith("#") and not (len(row) == n_columns and any(row[1:]) and _NOT_COMMENT.fullmatch(row[0]))


def trimmed(row: Row) -> Row:
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def find_header(
    rows: Sequence[Row], hashed: Collection[int], typed: Collection[int], options: Reading, purpose: Purpose
) -> Header:
    """From a sheet's first rows. `hashed` are those that begin with a bare #; `typed` ones are all quoted, or text."""
    given = True if purpose == "metadata" else options.header
    content = [at for at, row in enumerate(rows) if any(row) and (at not in hashed or _is_content(row))]
    if not content:
        raise InvalidTable("The table is empty. Send a header and rows of numbers.")
    n_columns = Counter(len(rows[at]) for at in reversed(content)).most_common(1)[0][0]
    head = _Head(rows, content, n_columns, typed, {*MISSING, *map(str.lower, options.na_values)})
    names, start = None, head.first_data_row()
    if given is not False:
        if (at := head.named_row()) is None:
            names = _hashed_names(rows[start - 1], n_columns) if start - 1 in hashed and purpose != "metadata" else None
            at = None if names else head.unnamed_row(insist=bool(given))
        if at is not None:
            names, start = head.names(rows[at]), at + 1
    n_columns -= names is None and head.ends_empty and len(content) > 1
    verbatim = {*head.codes(), *verbatim_columns(names, options, purpose, n_columns)}
    return Header(names, start, n_columns, sorted(at for at in verbatim if at < n_columns))


def _is_content(row: Row) -> bool:
    """Of a row that begins with #. QIIME's and BIOM's headers do."""
    return any(row[1:2]) and bool(names_labels(row[0]) or _NOT_COMMENT.fullmatch(row[0]))


def _hashed_names(row: Row, n_columns: int) -> Row | None:
    """A comment just above the numbers is their header if it has a name for each, as NumPy's `savetxt` writes it."""
    row = row[1:] if row[0] == "#" and len(row) > n_columns else [row[0].lstrip("# "), *row[1:]]
    worded = heads_labels(row[0]) or not any(map(is_number, row[:SAMPLED_COLUMNS]))
    return row if len(set(row)) == len(row) == n_columns > 1 and all(row[1:]) and worded else None


@dataclass(frozen=True)
class _Head:
    rows: Sequence[Row]
    content: list[int]
    n_columns: int
    typed: Collection[int]
    missing: set[str]

    def _is_word(self, cell: str) -> bool:
        return cell.lower() not in self.missing and not is_number(cell)

    @cached_property
    def _whole(self) -> list[Row]:
        return [self.rows[at] for at in self.content if len(self.rows[at]) == self.n_columns]

    @cached_property
    def _columns(self) -> list[tuple[str, ...]]:
        """Of the rows that are surely data: the later ones."""
        return list(zip(*(row[:SAMPLED_COLUMNS] for row in self._whole[len(self._whole) // 2 :]), strict=True))

    @cached_property
    def _used(self) -> list[int]:
        return [at for at, column in enumerate(self._columns) if any(column)]

    @cached_property
    def _numeric(self) -> list[int]:
        counts = ((sum(map(is_number, column)), sum(map(self._is_word, column))) for column in self._columns)
        return [at for at, (numbers, words) in enumerate(counts) if 0 < numbers >= words]

    @cached_property
    def ends_empty(self) -> bool:
        return not any(row[-1] for row in self._whole)

    def codes(self) -> list[int]:
        """Columns to keep as written: the first, and those with leading zeros, unless all numbers are padded so."""
        padded = [at for at in self._numeric if any(re.fullmatch("0[0-9]+", row[at]) for row in self._whole)]
        return [0, *self._used[:1], *(padded if 2 * len(padded) <= len(self._numeric) else [])]

    def names(self, row: Row) -> list[str]:
        if len(trimmed(row)) > self.n_columns or len(row) < self.n_columns - 1:
            raise InvalidTable(
                f"The header has {len(trimmed(row)):,} cells, and the rows have {self.n_columns:,}. Give each column one "
                "name, quote cells that hold the delimiter, or set delimiter."
            )
        return [name[1:] if _GUARDED.match(name) else name for name in self._aligned(row)]

    def _aligned(self, row: Row) -> Row:
        """R leaves out the corner above row labels."""
        corner = [""] if len(row) == self.n_columns - 1 and not self.ends_empty else []
        return (corner + row + [""] * (self.n_columns - len(row)))[: self.n_columns]

    def _cells(self, at: int, columns: list[int]) -> Row:
        row = self._aligned(self.rows[at])
        return [row[column] for column in columns]

    def _numbers_in(self, at: int) -> int:
        return sum(map(is_number, self._cells(at, self._numeric)))

    def _names_in(self, at: int) -> int:
        return sum(self._is_word(cell) and not _NO_NAME.fullmatch(cell) for cell in self._cells(at, self._numeric))

    def _stands_apart(self, at: int) -> bool:
        return at + 1 < len(self.rows) and not any(self.rows[at + 1])

    def _is_full(self, at: int) -> bool:
        filled = sum(map(bool, self._cells(at, self._used)))
        return len(self.rows[at]) >= self.n_columns - 1 and filled >= max(len(self._used) - 1, min(2, len(self._used)))

    def first_data_row(self) -> int:
        def is_title(at: int) -> bool:
            row = self.rows[at][:SAMPLED_COLUMNS]
            labelled = 0 in self._used and 0 not in self._numeric and not self._stands_apart(at)
            could_be_data = len(self.rows[at]) == self.n_columns and (labelled or any(map(is_number, row)))
            return any(map(self._is_word, row)) and not could_be_data and not self._is_full(at)

        return next((at for at in self.content if not is_title(at)), self.content[0])

    def named_row(self) -> int | None:
        """The row above the numbers that has names for them."""
        lead = list(
            takewhile(lambda at: 2 * self._numbers_in(at) <= len(self._numeric) or not self._is_full(at), self.content)
        )
        for at in self.content[: len(lead) + 1]:
            corner = self.rows[at][0]
            if self._is_full(at) and (
                names_labels(corner) or (heads_labels(corner) and len(self.rows[at]) == self.n_columns)
            ):
                return at
        if not (self._numeric and lead):
            return None
        best = max(
            lead, key=lambda at: (self._names_in(at), len(self.rows[at]) == self.n_columns, not self._stands_apart(at))
        )
        lone_title = sum(map(bool, self.rows[best])) == 1 and len(self._numeric) > 1
        enough = self._names_in(best) > self._numbers_in(best) and 2 * self._names_in(best) >= len(self._numeric)
        return best if enough and not lone_title else None

    def unnamed_row(self, *, insist: bool) -> int | None:
        """A header that its words do not give away: above text alone, or made of numbers."""
        if insist or not self._numeric:
            full = [at for at in self.content if self._is_full(at)] or self.content
            return full[min(self._stands_apart(full[0]) and len(full) > 2, len(full) - 1)]
        at = self.first_data_row()
        below = [self.rows[later][:SAMPLED_COLUMNS] for later in self.content if later > at]
        if not below or not all(trimmed(self.rows[at])[1:]):
            return None
        if (at in self.typed and at + 1 not in self.typed) or self._has_corner(self.rows[at], below):
            return at
        if _looks_like_labels(self.rows[at][:SAMPLED_COLUMNS], below):
            raise _ambiguous()
        return None

    def _has_corner(self, row: Row, below: list[Row]) -> bool:
        """An absent or empty first cell, above row labels."""
        labels, absent = [cells[0] for cells in below], len(row) == self.n_columns - 1 and not self.ends_empty
        if not (absent or not row[0]) or not all(labels) or len(set(labels)) < len(labels):
            return False
        if labels[0] in row[:2] or any(map(self._is_word, labels)):
            return True
        if not all(map(str.isdigit, labels)):
            return False
        if labels[0] == "0" or _evenly_spaced(_numbers(row[:SAMPLED_COLUMNS]), 2):
            return True
        if not absent:
            raise _ambiguous()
        return False


def _looks_like_labels(row: Row, below: list[Row]) -> bool:
    """Such as 0, 1, 2, wavelengths or years, above rows that are not like that."""
    numbers, others = _numbers(row), [_numbers(cells) for cells in below[:8]]
    if all(_evenly_spaced(values, 3) for values in others[:3]):
        return False
    fractions = any(not cell.lstrip("-").isdigit() for cells in below for cell in cells if is_number(cell))
    if numbers == [0, 1]:
        return len(below) > 4 and not any(cell.isdigit() for cells in below for cell in cells)
    rises = (
        len(numbers) > 2 and numbers == sorted(set(numbers)) and not any(values == sorted(values) for values in others)
    )
    years = rises and 1900 <= numbers[0] < numbers[-1] <= 2100 and all(value % 1 == 0 for value in numbers)
    cornered = (
        rises and not is_number(row[0]) and (len(numbers) > 7 or (numbers[0] >= 100 and _evenly_spaced(numbers, 3)))
    )
    return years or cornered or _evenly_spaced(numbers, 3 if fractions else 8)


def _numbers(row: Row) -> list[float]:
    return [float(cell.replace(",", ".").replace("−", "-")) for cell in row if is_number(cell)]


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
