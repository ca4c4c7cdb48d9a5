"""Which of the first rows of text or of a sheet is the header, and where the data begins.

`find_header` asks in turn for a header that is known, one of words, one in a comment and one of numbers. Then it
passes over the rows that describe the columns. Rows are referred to by their place in `Head.rows`.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse, pairwise, takewhile
from operator import itemgetter
from typing import Any, NamedTuple

from lowdim.errors import InvalidTable
from lowdim.io.cells import Purpose, verbatim_columns
from lowdim.io.numbers import FORMULA, MISSING, is_number, is_plain_number
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.io.vocabulary import means, tool_of
from lowdim.labels import present

Row = list[str]

SAMPLED_COLUMNS = 40
MOST_TITLES, MOST_LEVELS = 5, 4
CORNERS = ("label", "label if first", "row noun", "features", "features or samples", "axis")
"""A first cell that means one of these makes its row a header, even if the rest are numbers."""

_NO_NAME = re.compile(r"[$€£(+-]* ?[0-9][0-9.,' ]*[%)]?|[<>].*|[+-]?[Ii]nf(inity)?")
# What begins with # and is no comment: "#1", a colour, and a spreadsheet's errors in any language.
_NOT_COMMENT = re.compile(r"#([0-9].*|[0-9A-Fa-f]{6}|##+|N/?[ADVB]|[¡¿]?[^\W\d_]+(/0)?[!?])")
_PADDED = re.compile("0[0-9]+")
_GUARDED = re.compile(f"'(?={FORMULA})")
_BRACKETED = re.compile(r"\(([^()]*)\)|\[([^\[\]]*)\]")


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, if it has any, and where its data begins."""

    names: Row | None
    start: int
    """The place of the first row that may be data."""
    n_columns: int
    verbatim: list[int]
    """The columns whose cells are to be kept as written."""
    labels: frozenset[int]
    """The columns that are known to be no features."""
    declared: dict[str, Any] = field(default_factory=dict)
    """What the rows under the header say of the columns, as fields of `Cells`."""


class _Found(NamedTuple):
    names: Row
    last: int


def is_comment(row: Sequence[str], n_columns: int) -> bool:
    """Whether a row is a comment. A full row that begins with a cell such as #1 or #N/A is not."""
    return row[0].startswith("#") and not (len(row) == n_columns and any(row[1:]) and _NOT_COMMENT.fullmatch(row[0]))


def trimmed(row: Row) -> Row:
    """A row without its empty cells at the end."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


class Head:
    """A table's first rows, and what can be told of each.

    `hashed` are the rows that begin with a bare #. `quoted` are those whose cells are all in quotes, or typed as text.
    `is_spaced` says that spaces separate the cells, so that the words of a comment are cells too.
    """

    def __init__(
        self,
        rows: Sequence[Row],
        hashed: Collection[int],
        quoted: Collection[int],
        na_values: Sequence[str],
        is_spaced: bool = False,
    ) -> None:
        def is_content(at: int, row: Row) -> bool:
            """The headers of QIIME and BIOM begin with # too."""
            if at not in self.hashed:
                return any(row)
            return any(row[1:2]) and bool(means(row[0], "label") or _NOT_COMMENT.fullmatch(row[0]))

        self.rows, self.quoted, self.is_spaced = rows, quoted, is_spaced
        self.directives = {at: row for at, row in enumerate(rows) if row and row[0].lower().startswith("#q2:")}
        self.hashed = {*hashed, *self.directives}
        self.missing = {*MISSING, *map(str.lower, na_values)}
        self.content = [at for at, row in enumerate(rows) if is_content(at, row)]
        if not self.content:
            raise InvalidTable("The table is empty. Send a header and rows of numbers.")
        self.n_columns = Counter(len(rows[at]) for at in reversed(self.content)).most_common(1)[0][0]
        self.complete = [rows[at] for at in self.content if len(rows[at]) == self.n_columns]
        self.ends_empty = not any(row[-1] for row in self.complete)

        # The later rows are surely data, so they tell what the first columns hold.
        columns = list(zip(*(row[:SAMPLED_COLUMNS] for row in self.complete[len(self.complete) // 2 :]), strict=True))
        others = [list(filterfalse(is_plain_number, column)) for column in columns]
        self.used = [at for at, column in enumerate(columns) if any(column)]
        self.formatted = {at for at in self.used if any(map(is_number, others[at]))}
        n_numbers = [
            len(column) - len(rest) + sum(map(is_number, rest)) for column, rest in zip(columns, others, strict=True)
        ]
        self.numeric = [at for at in self.used if 0 < n_numbers[at] >= sum(map(self.is_word, others[at]))]

    def is_word(self, cell: str) -> bool:
        """Whether a cell is neither a number nor missing."""
        return cell.lower() not in self.missing and not is_number(cell)

    def lacks_corner(self, row: Row) -> bool:
        """Whether a row is one cell short, as R writes a header above row labels."""
        return len(row) == self.n_columns - 1 and not self.ends_empty

    def aligned(self, at: int) -> Row:
        """A row as `n_columns` cells, with an absent corner put back."""
        row = self.rows[at]
        return ([""] * self.lacks_corner(row) + row + [""] * (self.n_columns - len(row)))[: self.n_columns]

    def cells(self, at: int, columns: list[int]) -> Row:
        """A row's cells in these columns."""
        row = self.aligned(at)
        return [row[column] for column in columns]

    def as_header(self, at: int) -> _Found:
        """A row as `n_columns` names. It is refused if it does not fit the other rows."""
        row = self.rows[at]
        if len(trimmed(row)) > self.n_columns or len(row) < self.n_columns - 1:
            raise InvalidTable(
                f"The header has {len(trimmed(row)):,} cells, and the rows have {self.n_columns:,}. Give each column "
                "one name, quote cells that hold the delimiter, or set delimiter."
            )
        return _Found([name[1:] if _GUARDED.match(name) else name for name in self.aligned(at)], at)

    def n_numbers(self, at: int) -> int:
        """A row's count of numbers in the numeric columns. Above plain numbers, 95% is none."""
        cells = zip(self.numeric, self.cells(at, self.numeric), strict=True)
        return sum(is_number(cell) if column in self.formatted else is_plain_number(cell) for column, cell in cells)

    def n_names(self, at: int) -> int:
        """A row's count of cells in the numeric columns that could name them."""
        return sum(self.is_word(cell) and not _NO_NAME.fullmatch(cell) for cell in self.cells(at, self.numeric))

    def has_repeats(self, at: int) -> bool:
        """Whether two of a row's cells are the same, so that it cannot be a header on its own."""
        cells = list(filter(None, self.rows[at]))
        return len(set(cells)) < len(cells)

    def stands_apart(self, at: int) -> bool:
        """Whether an empty row follows this one."""
        return at + 1 < len(self.rows) and not any(self.rows[at + 1])

    def is_full(self, at: int) -> bool:
        """Whether a row has a cell in all the columns that are in use, or all but one."""
        filled = sum(map(bool, self.cells(at, self.used)))
        return len(self.rows[at]) >= self.n_columns - 1 and filled >= max(len(self.used) - 1, min(2, len(self.used)))

    def after(self, row: int) -> list[int]:
        """The rows of content after this one."""
        return [at for at in self.content if at > row]

    @cached_property
    def first(self) -> int:
        """The first row of content that is not a title: the header, or else the first row of data."""

        def is_title(at: int) -> bool:
            row = self.rows[at][:SAMPLED_COLUMNS]
            labelled = 0 in self.used and 0 not in self.numeric and not self.stands_apart(at)
            could_be_data = len(self.rows[at]) == self.n_columns and (labelled or any(map(is_number, row)))
            return any(map(self.is_word, row)) and not could_be_data and not self.is_full(at)

        return next(filterfalse(is_title, self.content), self.content[0])

    @cached_property
    def first_full(self) -> int:
        """The first full row, or the second if an empty row sets the first apart as a title."""
        full = list(filter(self.is_full, self.content)) or self.content
        return full[1] if len(full) > 2 and self.stands_apart(full[0]) else full[0]

    @cached_property
    def above_numbers(self) -> list[int]:
        """The rows of content before the first full row that is mostly numbers."""
        return list(
            takewhile(lambda at: 2 * self.n_numbers(at) <= len(self.numeric) or not self.is_full(at), self.content)
        )

    @property
    def may_be_header(self) -> list[int]:
        """The rows of content, up to and with the first of numbers."""
        return self.content[: len(self.above_numbers) + 1]


def find_header(head: Head, options: Reading, purpose: Purpose, plan: ReadPlan | None = None) -> Header:
    """The header among a table's first rows, past any titles and comments. `plan` is that of a model."""
    if purpose == "metadata":
        found = _of_metadata(head)
    elif options.header is False:
        found = None
    else:
        found = (plan and _of_model(head, plan)) or _of_words(head) or _in_a_comment(head)
        if not found and (options.header or not head.numeric):  # Among text alone, nothing tells a header from data.
            found = head.as_header(head.first_full)
        found = found or _of_numbers(head, plan)

    names, start, n_columns = None, head.first, head.n_columns
    declared: dict[str, Any] = {}
    if found:
        names, start = found.names, _last_describing_row(head, found) + 1
        below = head.after(start - 1)
        units = _units(head, below[0]) if below and purpose != "distances" else None
        if units and any(units):
            start, declared["feature_metadata"] = below[0] + 1, {"unit": units}
        elif units and purpose != "new rows":  # There, a row of dashes must keep its place.
            start = below[0] + 1
    elif head.ends_empty and len(head.content) > 1:
        n_columns -= 1  # A delimiter ends each line.
    while start in head.directives:
        start += 1
    types = next((row[:n_columns] for row in head.directives.values() if row[0].lower() == "#q2:types"), [])
    declared["categories"] = frozenset(at for at, kind in enumerate(types) if kind.lower() == "categorical")

    named = {*declared["categories"], *verbatim_columns(names, options, purpose, n_columns)}
    named.update(present([plan.id_column] if plan and plan.id_column else (), names or ()))
    verbatim = {*named, *_codes(head), *present(options.kept, names or ())}
    labels = frozenset(named | _left_out(names or [], options, plan))
    return Header(names, start, n_columns, sorted(at for at in verbatim if at < n_columns), labels, declared)


def _codes(head: Head) -> list[int]:
    """The columns that may be codes: the first, and those with leading zeros unless most have them."""
    padded = [at for at in head.numeric if any(map(_PADDED.fullmatch, map(itemgetter(at), head.complete)))]
    return [0, *head.used[:1], *(padded if 2 * len(padded) <= len(head.numeric) else [])]


def _left_out(names: Row, options: Reading, plan: ReadPlan | None) -> set[int]:
    """The columns beside the features that a model or the caller names."""
    if plan and plan.feature_set and plan.feature_set.issubset(names):
        return {at for at, name in enumerate(names) if name not in plan.feature_set}
    chosen = present(options.features, names)
    return set(range(len(names))).difference(chosen) if chosen else set(present(options.exclude_features, names))


# A header that is known.


def _of_model(head: Head, plan: ReadPlan) -> _Found | None:
    """The row that holds a model's features."""
    rows = head.may_be_header if len(plan.feature_set) > 1 else head.content[: len(plan.feature_set)]
    return next((head.as_header(at) for at in rows if plan.feature_set.issubset(head.rows[at])), None)


def _of_metadata(head: Head) -> _Found:
    """Metadata always has a header. In a lone column any word may be a value, as the join may yet find."""
    if head.n_columns > 1 and (found := _of_words(head)):
        return found
    at = head.content[0]
    row = head.rows[at]
    if head.n_columns == 2 and not head.stands_apart(at):
        # One name follows an empty corner (pandas) or none (R). Bare words with spaces are rather a title.
        is_name = (at in head.quoted or " " not in row[0]) if head.lacks_corner(row) else not row[0]
        if is_name:
            return head.as_header(at)
    return head.as_header(head.first_full)


# A header of words.


def _of_words(head: Head) -> _Found | None:
    of_tool = (head.as_header(at) for at in head.content[:MOST_TITLES] if tool_of(head.rows[at]))
    return next(of_tool, None) or _of_levels(head) or _with_usual_corner(head) or _above_numbers(head)


def _of_levels(head: Head) -> _Found | None:
    """Several rows, as pandas writes levels and as people merge cells: the fewest that make the names distinct."""
    levels = [at for at in head.above_numbers if len(head.rows[at]) == head.n_columns and head.n_names(at)]
    full = [at for at in levels if all(head.cells(at, [column for column in head.numeric if column]))]
    distinct = list(filterfalse(head.has_repeats, full))
    if not full or full[0] in distinct or any(means(head.rows[at][0], *CORNERS) for at in distinct):
        return None  # One row names the columns alone.
    for count in range(2, min(len(levels), MOST_LEVELS) + 1):
        rows = [head.as_header(at).names for at in levels[-count:]]
        names = [" ".join(filter(None, parts)) for parts in zip(*(_spread(row, rows[-1]) for row in rows), strict=True)]
        if len(set(filter(None, names))) == sum(map(bool, names)):
            break
    else:
        return None

    # pandas writes the names of the levels above the row labels, and the labels' own name alone on a further row.
    corners, below = [row[0] for row in rows], head.after(levels[-1])
    if any(row[0] and row[0] in row[1:] for row in rows) or any(corners) != all(corners):
        return _Found(names, levels[-1])
    labels = [head.rows[at][0] for at in below]
    if below and head.is_word(labels[0]) and not any(head.rows[below[0]][1:]):
        return _Found(["", *names[1:]], below[0])
    are_labels = len(set(labels)) == len(labels) and all(label.isdigit() or head.is_word(label) for label in labels)
    return _Found(["" if are_labels else names[0], *names[1:]], levels[-1])


def _spread(upper: Row, lowest: Row) -> Row:
    """A row with each name repeated over the empty cells to its right, as a merged cell means it."""
    spread = list(upper)
    for column in range(1, len(spread)):
        if lowest[column - 1] and lowest[column] and not spread[column]:
            spread[column] = spread[column - 1]
    return spread


def _with_usual_corner(head: Head) -> _Found | None:
    """A full row that begins with a name such as `id`. If its cells repeat under distinct names, they are classes."""
    has_names_above = False
    for at in filter(head.is_full, head.may_be_header):
        row, repeats = head.rows[at], head.has_repeats(at)
        is_usual = means(row[0], "label") or (means(row[0], *CORNERS) and len(row) == head.n_columns)
        if is_usual and not (repeats and has_names_above):
            return head.as_header(at)
        has_names_above |= not repeats and head.n_names(at) == len(head.numeric) > 1
    return None


def _above_numbers(head: Head) -> _Found | None:
    """The row above the numbers with the most names, if it names at least half of their columns."""
    if not (head.numeric and head.above_numbers):
        return None

    def merit(at: int) -> tuple[int, bool, bool]:
        return head.n_names(at), len(head.rows[at]) == head.n_columns, not head.stands_apart(at)

    best = max(head.above_numbers, key=merit)
    is_title = sum(map(bool, head.rows[best])) == 1 and len(head.numeric) > 1
    has_enough = head.n_names(best) > head.n_numbers(best) and 2 * head.n_names(best) >= len(head.numeric)
    return head.as_header(best) if has_enough and not is_title else None


def _in_a_comment(head: Head) -> _Found | None:
    """A comment just above the numbers with a name for each column, as NumPy's `savetxt` writes it.

    Numbers are names after a corner, such as # itself, or if they are a scale. Others are a row that was left out.
    """
    if not head.hashed or (at := head.first - 1) not in head.hashed:
        return None
    row = head.rows[at]
    names = row[1:] if row[0] == "#" and len(row) > head.n_columns else [row[0].lstrip("# "), *row[1:]]
    if not (len(set(names)) == len(names) == head.n_columns > 1 and all(names[1:])):
        return None
    has_corner = means(names[0], *CORNERS) or not (names[0] or head.is_spaced)
    is_scale = _evenly_spaced(_numbers_in(names), 3) and not _evenly_spaced(_numbers_in(head.rows[head.first]), 3)
    return _Found(names, at) if has_corner or is_scale or not _numbers_in(names) else None


# A header of numbers.


def _of_numbers(head: Head, plan: ReadPlan | None) -> _Found | None:
    """The first row of numbers, if its place or its quotes make it a header. If only its values do, it is refused."""
    at, row = head.first, head.rows[head.first]
    below = [head.rows[later][:SAMPLED_COLUMNS] for later in head.after(at)]
    if not below or not all(trimmed(row)[1:]):
        return None

    may_be_names = True
    if plan:
        has_most = plan.named_by_numbers and 2 * len(plan.feature_set.intersection(row)) > len(plan.features)
        if has_most or (plan.options.header and plan.options.samples_in == "columns"):
            return head.as_header(at)
        are_positions = not plan.feature_set and row == list(plan.features)
        may_be_names = are_positions or plan.named_by_numbers
        if not may_be_names and len(row) == head.n_columns == len(plan.features):
            return None
    if at in head.quoted and at + 1 not in head.quoted:
        return head.as_header(at)

    # An empty or absent corner stands above labels: words, those that the row repeats as distances do, or row numbers.
    labels = [cells[0] for cells in below]
    if (not row[0] or head.lacks_corner(row)) and all(labels) and len(set(labels)) == len(labels):
        are_whole = all(map(str.isdigit, labels))
        are_row_numbers = are_whole and (labels[0] == "0" or _evenly_spaced(_numbers_in(row), 2))
        if labels[0] in row[:2] or any(map(head.is_word, labels)) or are_row_numbers:
            return head.as_header(at)
        if are_whole and not head.lacks_corner(row) and may_be_names:  # The corner may be a missing cell.
            raise _ambiguous()
    if may_be_names and _looks_like_labels(row, below):
        raise _ambiguous()
    return None


def _looks_like_labels(row: Row, below: list[Row]) -> bool:
    """Whether a row of numbers is positions, years or a scale, unlike the rows below it."""
    numbers, next_rows = _numbers_in(row), list(map(_numbers_in, below[:8]))
    if all(_evenly_spaced(others, 3) for others in next_rows[:3]):
        return False
    cells = [cell for cells in below for cell in cells]
    if numbers == [0, 1]:  # As pandas names two columns.
        return len(below) >= 5 and not any(map(str.isdigit, cells))
    is_even, is_long = _evenly_spaced(numbers, 3), len(numbers) >= 8
    if is_even and (is_long or any(is_number(cell) and not cell.lstrip("-").isdigit() for cell in cells)):
        return True
    if len(numbers) < 3 or numbers != sorted(set(numbers)) or any(others == sorted(others) for others in next_rows):
        return False
    are_years = all(1900 <= number <= 2100 and number % 1 == 0 for number in numbers)
    return are_years or (not is_number(row[0]) and (is_long or (is_even and numbers[0] >= 100)))


def _numbers_in(row: Row) -> list[float]:
    return [float(cell.replace(",", ".").replace("−", "-")) for cell in row[:SAMPLED_COLUMNS] if is_plain_number(cell)]


def _evenly_spaced(numbers: list[float], least: int) -> bool:
    """Whether there are at least `least` numbers, with equal steps between them."""
    steps = [after - before for before, after in pairwise(numbers)]
    slack = 0.06 if len(steps) > 7 else 1e-9  # Wavelengths are rounded when they are printed.
    return (
        len(numbers) >= least and steps[0] != 0 and all(abs(step - steps[0]) <= slack * abs(steps[0]) for step in steps)
    )


def _ambiguous() -> InvalidTable:
    return InvalidTable(
        "The first row is numbers, but looks like column labels. Set header=true if it names the columns, "
        "or header=false if it is data.",
        fixes=[{"header": True}, {"header": False}],
    )


# The rows under the header.


def _last_describing_row(head: Head, found: _Found) -> int:
    """The last of the rows in which a tool describes its columns, in words or as JSON, or else the header's own."""
    if not (tool := tool_of(found.names)):
        return found.last
    column = found.names.index(tool.signature[0])

    def describes(at: int) -> bool:
        row = head.rows[at]
        if len(row) != len(found.names) or any(map(is_plain_number, row)):
            return False
        return row[column].startswith('{"') or bool(re.fullmatch("[^0-9]+", row[column]))

    return max(takewhile(describes, head.after(found.last)[: tool.n_describing_rows]), default=found.last)


def _units(head: Head, at: int) -> list[str | None] | None:
    """Each column's unit, if this is a row of units, and not one of groups, of statistics or of data."""
    if not head.numeric or len(trimmed(head.rows[at])) > head.n_columns or head.n_numbers(at):
        return None
    cells = head.aligned(at)
    bare = [cell[1:-1].strip() if _BRACKETED.fullmatch(cell) else cell for cell in cells]
    units = [None if cell.lower() in head.missing or not cell.strip("-–—") else cell for cell in bare]
    has_only_dashes = not any(units) and not head.missing.intersection(filter(None, cells))
    if has_only_dashes or means(units[0], "units"):
        return [None, *units[1:]]

    words = {unit for column in head.numeric if (unit := units[column])}
    bracketed = {unit for unit, cell in zip(units, cells, strict=True) if unit and unit != cell}
    known = {word for word in words if word in bracketed or means(word, "unit")}
    if any(means(word, "censored") for word in words) or any(means(word, "statistic") for word in words - known):
        return None
    is_labelled = 0 not in head.numeric and units[0] and not (units[0] in bracketed or means(units[0], "unit"))
    are_initials = known != words and all(len(word) == 1 and word.isalpha() for word in known)  # As m and f are.
    return units if known and 2 * len(known) >= len(words) and not (is_labelled or are_initials) else None
