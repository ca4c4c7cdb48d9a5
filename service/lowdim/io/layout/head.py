"""The first rows of text or of a sheet, and what can be told of each: whether it is a title, a comment or full."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import filterfalse, takewhile
from operator import itemgetter

from lowdim.errors import InvalidTable
from lowdim.io.cells import Purpose
from lowdim.io.layout.names import names_labels
from lowdim.io.numbers import FORMULA, MISSING, NUMBER
from lowdim.io.options import Reading

Row = list[str]

SAMPLED_COLUMNS = 40
_NUMBER = re.compile(NUMBER.replace(r"\.", "[.,]").replace("[+-]", "[+−-]"))
_NO_NAME = re.compile(r"[$€£(+-]* ?[0-9][0-9.,' ]*[%)]?|[<>].*|[+-]?[Ii]nf(inity)?")
# What begins with # and is no comment: "#1", a colour, and a spreadsheet's errors in any language.
_NOT_COMMENT = re.compile(r"#([0-9].*|[0-9A-Fa-f]{6}|##+|N/?[ADVB]|[¡¿]?[^\W\d_]+(/0)?[!?])")
_PADDED = re.compile("0[0-9]+")
_GUARDED = re.compile(f"'(?={FORMULA})")


def is_number(cell: str) -> bool:
    """Tell whether a cell is a plain number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def is_comment(row: Sequence[str], n_columns: int) -> bool:
    """Tell whether a row is a comment. A full row that begins with a cell such as #1 or #N/A is not."""
    return row[0].startswith("#") and not (len(row) == n_columns and any(row[1:]) and _NOT_COMMENT.fullmatch(row[0]))


def numbers_in(row: Row) -> list[float]:
    """Give the numbers among the cells of a row."""
    return [float(cell.replace(",", ".").replace("−", "-")) for cell in row if is_number(cell)]


def trimmed(row: Row) -> Row:
    """Give a row without its empty cells at the end."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def _is_content(row: Row) -> bool:
    """Tell whether a row that begins with # belongs to the table, as the headers of QIIME and BIOM do."""
    return any(row[1:2]) and bool(names_labels(row[0]) or _NOT_COMMENT.fullmatch(row[0]))


class Head:
    """A table's first rows, which the rules for the header consult. Rows are referred to by their place in `rows`.

    `hashed` are the rows that begin with a bare #. `quoted` are those whose cells are all in quotes, or typed as text.
    """

    def __init__(
        self, rows: Sequence[Row], hashed: Collection[int], quoted: Collection[int], options: Reading, purpose: Purpose
    ) -> None:
        self.rows, self.hashed, self.quoted, self.purpose = rows, hashed, quoted, purpose
        self.given = True if purpose == "metadata" else options.header
        self.missing = {*MISSING, *map(str.lower, options.na_values)}
        self.content = [at for at, row in enumerate(rows) if any(row) and (at not in hashed or _is_content(row))]
        if not self.content:
            raise InvalidTable("The table is empty. Send a header and rows of numbers.")
        self.n_columns = Counter(len(rows[at]) for at in reversed(self.content)).most_common(1)[0][0]

    def is_word(self, cell: str) -> bool:
        """Tell whether a cell is neither a number nor missing."""
        return cell.lower() not in self.missing and not is_number(cell)

    @cached_property
    def _complete_rows(self) -> list[Row]:
        return [self.rows[at] for at in self.content if len(self.rows[at]) == self.n_columns]

    @cached_property
    def _columns(self) -> list[tuple[str, ...]]:
        """Give the first columns of the later rows, which are surely data."""
        return list(
            zip(*(row[:SAMPLED_COLUMNS] for row in self._complete_rows[len(self._complete_rows) // 2 :]), strict=True)
        )

    @cached_property
    def _used(self) -> list[int]:
        return [at for at, column in enumerate(self._columns) if any(column)]

    @cached_property
    def numeric(self) -> list[int]:
        """Give the columns that are mostly numbers, among the first `SAMPLED_COLUMNS`."""
        return [at for at, column in enumerate(self._columns) if self._is_mostly_numbers(column)]

    def _is_mostly_numbers(self, column: Sequence[str]) -> bool:
        others = list(filterfalse(_NUMBER.fullmatch, column))
        return 0 < len(column) - len(others) >= sum(cell.lower() not in self.missing for cell in others)

    @cached_property
    def ends_empty(self) -> bool:
        """Tell whether the last column is empty, as when each line ends with a delimiter."""
        return not any(row[-1] for row in self._complete_rows)

    def codes(self) -> list[int]:
        """Give the columns to keep as written: the first, and those with leading zeros unless most have them."""
        padded = [at for at in self.numeric if any(map(_PADDED.fullmatch, map(itemgetter(at), self._complete_rows)))]
        return [0, *self._used[:1], *(padded if 2 * len(padded) <= len(self.numeric) else [])]

    def names(self, row: Row) -> list[str]:
        """Give a header row as `n_columns` names, or refuse it if it does not fit the rows."""
        if len(trimmed(row)) > self.n_columns or len(row) < self.n_columns - 1:
            raise InvalidTable(
                f"The header has {len(trimmed(row)):,} cells, and the rows have {self.n_columns:,}. Give each column "
                "one name, quote cells that hold the delimiter, or set delimiter."
            )
        return [name[1:] if _GUARDED.match(name) else name for name in self._aligned(row)]

    def _aligned(self, row: Row) -> Row:
        """Give a row as `n_columns` cells, with an absent corner put back."""
        corner = [""] if self.lacks_corner(row) else []
        return (corner + row + [""] * (self.n_columns - len(row)))[: self.n_columns]

    def _cells(self, at: int, columns: list[int]) -> Row:
        row = self._aligned(self.rows[at])
        return [row[column] for column in columns]

    def count_numbers(self, at: int) -> int:
        """Count a row's numbers in the numeric columns."""
        return sum(map(is_number, self._cells(at, self.numeric)))

    def count_names(self, at: int) -> int:
        """Count a row's cells in the numeric columns that could name them."""
        return sum(self.is_word(cell) and not _NO_NAME.fullmatch(cell) for cell in self._cells(at, self.numeric))

    def has_repeats(self, at: int) -> bool:
        """Tell whether two of a row's cells are the same, so that it cannot be a header on its own."""
        cells = list(filter(None, self.rows[at]))
        return len(set(cells)) < len(cells)

    def fills_numeric(self, at: int) -> bool:
        """Tell whether a row has a cell in every numeric column but the first, where a corner may be empty."""
        return all(self._cells(at, [column for column in self.numeric if column]))

    def stands_apart(self, at: int) -> bool:
        """Tell whether an empty row follows this one."""
        return at + 1 < len(self.rows) and not any(self.rows[at + 1])

    def is_full(self, at: int) -> bool:
        """Tell whether a row has a cell in all the columns that are in use, or all but one."""
        filled = sum(map(bool, self._cells(at, self._used)))
        return len(self.rows[at]) >= self.n_columns - 1 and filled >= max(len(self._used) - 1, min(2, len(self._used)))

    @cached_property
    def first(self) -> int:
        """Give the first row of content that is not a title: the header, or else the first row of data."""

        def is_title(at: int) -> bool:
            row = self.rows[at][:SAMPLED_COLUMNS]
            labelled = 0 in self._used and 0 not in self.numeric and not self.stands_apart(at)
            could_be_data = len(self.rows[at]) == self.n_columns and (labelled or any(map(is_number, row)))
            return any(map(self.is_word, row)) and not could_be_data and not self.is_full(at)

        return next((at for at in self.content if not is_title(at)), self.content[0])

    @cached_property
    def first_numbers(self) -> list[float]:
        """Give the numbers among the first cells of the row `first`."""
        return numbers_in(self.rows[self.first][:SAMPLED_COLUMNS])

    @cached_property
    def below(self) -> list[Row]:
        """Give the first cells of each row of content after `first`."""
        return [self.rows[at][:SAMPLED_COLUMNS] for at in self.content if at > self.first]

    @cached_property
    def above_numbers(self) -> list[int]:
        """Give the rows of content before the first full row that is mostly numbers."""

        def is_above(at: int) -> bool:
            return 2 * self.count_numbers(at) <= len(self.numeric) or not self.is_full(at)

        return list(takewhile(is_above, self.content))

    def first_full_row(self) -> int:
        """Give the first full row, or the second if an empty row sets the first apart as a title."""
        full = [at for at in self.content if self.is_full(at)] or self.content
        return full[1] if len(full) > 2 and self.stands_apart(full[0]) else full[0]

    def lacks_corner(self, row: Row) -> bool:
        """Tell whether a row is one cell short, as R writes a header above row labels."""
        return len(row) == self.n_columns - 1 and not self.ends_empty
