"""The rules that say which of a table's first rows is its header, if any is."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from lowdim.errors import InvalidTable
from lowdim.io.cells import Purpose
from lowdim.io.layout import qualtrics
from lowdim.io.layout.head import SAMPLED_COLUMNS, Head, Row, is_number, numbers_in, trimmed
from lowdim.io.layout.levels import joined_levels
from lowdim.io.layout.names import heads_labels, names_labels, verbatim_columns
from lowdim.io.layout.rules import PASS, Pass, Rules
from lowdim.io.options import Reading
from lowdim.labels import present


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, if it has any, and where its data begins."""

    names: list[str] | None
    start: int
    """The place of the first row that may be data."""
    n_columns: int
    verbatim: list[int]
    """The columns whose cells are to be kept as written."""
    categories: frozenset[int] = frozenset()
    """The columns that the file calls categorical."""


@dataclass(slots=True)
class _Found:
    names: list[str]
    at: int


HEADER = Rules[Head, _Found | None]()
"""A rule answers with the header's names and place, or with None if the table has no header."""


def find_header(
    rows: Sequence[Row], hashed: Collection[int], quoted: Collection[int], options: Reading, purpose: Purpose
) -> Header:
    """Find the header among a table's first rows, past any titles and comments. The arguments are those of `Head`."""
    directives = {at: row for at, row in enumerate(rows) if row and row[0].lower().startswith("#q2:")}
    head = Head(rows, {*hashed, *directives}, quoted, options, purpose)
    found = HEADER.decide(head)
    names, start = (found.names, found.at + 1) if found else (None, head.first)
    while start in directives:
        start += 1
    n_columns = head.n_columns
    if names is None and head.ends_empty and len(head.content) > 1:
        n_columns -= 1  # A delimiter ends each line.
    categories = _categorical(directives.values(), n_columns)
    verbatim = {*head.codes(), *categories, *verbatim_columns(names, options, purpose, n_columns)}
    verbatim.update(present(options.kept, names or ()))
    return Header(names, start, n_columns, sorted(at for at in verbatim if at < n_columns), categories)


def _categorical(directives: Iterable[Row], n_columns: int) -> frozenset[int]:
    """Give the columns that QIIME 2's row `#q2:types` calls categorical."""
    types = next((row[:n_columns] for row in directives if row[0].lower() == "#q2:types"), [])
    return frozenset(at for at, kind in enumerate(types) if kind.lower() == "categorical")


@HEADER.rule("1,2,3\n.1,.4,.2\n.3,.1,.9", options={"header": False}, index=["0", "1", "2"])
def _given_as_absent(head: Head) -> Pass | None:
    """The caller set `header=false`."""
    return None if head.given is False else PASS


@HEADER.rule("word\nthe\nname", purpose="metadata", index=["the", "name"])
def _lone_column(head: Head) -> _Found | Pass:
    """The table is metadata of one column, where any word may be a value. The join may yet take its header for one."""
    return _row(head, head.first_full_row()) if head.purpose == "metadata" and head.n_columns == 1 else PASS


@HEADER.rule("StartDate,ResponseId,Q1\nStart Date,Response ID,Why?\n2026-01-05,R_1,4", index=["R_1"])
def _from_qualtrics(head: Head) -> _Found | Pass:
    """A row has Qualtrics's names. The next two may describe the columns."""
    found = qualtrics.header(head)
    return _Found(*found) if found else PASS


@HEADER.rule(",a,a,b\n,x,y,x\nu,1,2,3\nv,3,5,4", index=["u", "v"], features=["a x", "a y", "b x"])
def _several_rows(head: Head) -> _Found | Pass:
    """Names repeat in the first row, and the next rows tell them apart, as pandas writes columns of several levels."""
    found = joined_levels(head)
    return _Found(*found) if found else PASS


@HEADER.rule("Sample,7,9\na,1,2\nb,3,5", features=["7", "9"])
def _usual_corner(head: Head) -> _Found | Pass:
    """A full row, no later than the first of numbers, begins with a name such as `id` or `Sample`.

    If its cells repeat under a full row whose cells do not, it is a row of classes under the header.
    """
    has_names_above = False
    for at in filter(head.is_full, head.content[: len(head.above_numbers) + 1]):
        row, repeats = head.rows[at], head.has_repeats(at)
        is_usual = names_labels(row[0]) or (heads_labels(row[0]) and len(row) == head.n_columns)
        if is_usual and not (repeats and has_names_above):
            return _row(head, at)
        has_names_above |= not repeats and head.count_names(at) == len(head.numeric) > 1
    return PASS


@HEADER.rule("Trial of May\nx,y\n1,2\n3,5", features=["x", "y"])
def _names_above_numbers(head: Head) -> _Found | Pass:
    """A row above the numbers names at least half of their columns. The one with the most names is taken."""
    if not (head.numeric and head.above_numbers):
        return PASS

    def merit(at: int) -> tuple[int, bool, bool]:
        return head.count_names(at), len(head.rows[at]) == head.n_columns, not head.stands_apart(at)

    best = max(head.above_numbers, key=merit)
    n_names = head.count_names(best)
    is_title = sum(map(bool, head.rows[best])) == 1 and len(head.numeric) > 1
    has_enough = n_names > head.count_numbers(best) and 2 * n_names >= len(head.numeric)
    return _row(head, best) if has_enough and not is_title else PASS


@HEADER.rule("# x y\n1 2\n3 5", features=["x", "y"])
def _names_in_a_comment(head: Head) -> _Found | Pass:
    """A comment just above the numbers has a name for each column, as NumPy's `savetxt` writes it."""
    if not head.hashed or head.purpose == "metadata" or (at := head.first - 1) not in head.hashed:
        return PASS
    row = head.rows[at]
    names = row[1:] if row[0] == "#" and len(row) > head.n_columns else [row[0].lstrip("# "), *row[1:]]
    are_words = heads_labels(names[0]) or not any(map(is_number, names[:SAMPLED_COLUMNS]))
    fits = len(set(names)) == len(names) == head.n_columns > 1 and all(names[1:])
    return _Found(names, at) if are_words and fits else PASS


@HEADER.rule(",soil\na,clay\nb,sand", purpose="metadata", index=["a", "b"], metadata=["soil"])
def _one_name_beside_a_corner(head: Head) -> _Found | Pass:
    """Metadata has one name, after an empty corner (pandas) or none (R). Bare words with spaces are rather a title."""
    at = head.content[0]
    row = head.rows[at]
    if head.purpose != "metadata" or head.n_columns != 2 or head.stands_apart(at):
        return PASS
    is_name = (at in head.quoted or " " not in row[0]) if head.lacks_corner(row) else not row[0]
    return _row(head, at) if is_name else PASS


@HEADER.rule("7,9\n1,2\n3,5", options={"header": True}, features=["7", "9"])
def _given_as_present(head: Head) -> _Found | Pass:
    """The caller set `header=true`, or the table is metadata, and no row has given itself away by its words."""
    return _row(head, head.first_full_row()) if head.given else PASS


@HEADER.rule("bed,soil\na,clay\nb,sand", refusal="its columns are 'bed', 'soil'")
def _only_text(head: Head) -> _Found | Pass:
    """No column is numbers, so nothing tells a header from the data, and the first full row is taken for one."""
    return PASS if head.numeric else _row(head, head.first_full_row())


@HEADER.rule("1,,3\n4,5,7\n2,9,1", index=["0", "1", "2"])
def _alone_or_with_gaps(head: Head) -> Pass | None:
    """The first row is the only one, or has a gap past its corner. Later rules ask if its numbers are names."""
    return PASS if head.below and all(trimmed(head.rows[head.first])[1:]) else None


@HEADER.rule('"7","9"\n1,2\n3,5', features=["7", "9"])
def _quoted_numbers(head: Head) -> _Found | Pass:
    """The first row is quoted, or typed as text, and the next is not."""
    return _row(head, head.first) if head.first in head.quoted and head.first + 1 not in head.quoted else PASS


@HEADER.rule(",7,9\na,1,2\nb,3,5", features=["7", "9"])
def _corner_above_names(head: Head) -> _Found | Pass:
    """An empty or absent corner stands above labels that are words, or that the first row repeats as distances do."""
    labels = _labels_under_corner(head)
    if labels and (labels[0] in head.rows[head.first][:2] or any(map(head.is_word, labels))):
        return _row(head, head.first)
    return PASS


@HEADER.rule(",7,9\n0,1,2\n1,3,5", features=["7", "9"])
def _corner_above_row_numbers(head: Head) -> _Found | Pass:
    """An empty or absent corner stands above whole numbers, and they start at 0 or the first row is evenly spaced."""
    labels = _labels_under_corner(head)
    if not labels or not all(map(str.isdigit, labels)):
        return PASS
    return _row(head, head.first) if labels[0] == "0" or _evenly_spaced(head.first_numbers, 2) else PASS


@HEADER.rule(",7,7\n4,1,2\n6,3,5", refusal="header=true")
def _corner_or_missing_cell(head: Head) -> Pass:
    """An empty first cell above other whole numbers may be a corner, or a missing value."""
    labels = _labels_under_corner(head)
    if labels and all(map(str.isdigit, labels)) and not head.lacks_corner(head.rows[head.first]):
        raise _ambiguous()
    return PASS


@HEADER.rule("1,2,3\n4,5,6\n7,8,9", index=["0", "1", "2"])
def _all_rows_evenly_spaced(head: Head) -> Pass | None:
    """The next rows are evenly spaced too, so that says nothing of the first."""
    return None if all(_evenly_spaced(numbers_in(row), 3) for row in head.below[:3]) else PASS


@HEADER.rule("0,1\n.1,.4\n.3,.1\n.5,.2\n.7,.9\n.2,.6", refusal="header=true")
def _zero_and_one(head: Head) -> Pass:
    """The first row is 0, 1, as pandas names two columns, above five or more rows that have no whole number."""
    if head.first_numbers != [0, 1] or len(head.below) < 5:
        return PASS
    if any(cell.isdigit() for row in head.below for cell in row):
        return PASS
    raise _ambiguous()


@HEADER.rule("1990,2000,2005\n15,21,3\n2,33,1", refusal="header=true")
def _years(head: Head) -> Pass:
    """Only the first row rises, and its numbers could be years."""
    numbers = head.first_numbers
    if all(1900 <= number <= 2100 and number % 1 == 0 for number in numbers) and _only_first_rises(head):
        raise _ambiguous()
    return PASS


@HEADER.rule("band,400,410,420\na,15,21,3\nb,2,33,1", refusal="header=true")
def _scale_after_a_word(head: Head) -> Pass:
    """Only the first row rises, after a word: through eight numbers or more, or evenly from 100 or more."""
    if is_number(head.rows[head.first][0]) or not _only_first_rises(head):
        return PASS
    numbers = head.first_numbers
    if len(numbers) >= 8 or (numbers[0] >= 100 and _evenly_spaced(numbers, 3)):
        raise _ambiguous()
    return PASS


@HEADER.rule("400,410,420\n.1,.4,.2\n.3,.1,.9", refusal="header=true")
def _evenly_spaced_first_row(head: Head) -> Pass:
    """The first row is evenly spaced: three numbers or more above fractions, or eight above whole numbers."""
    numbers = head.first_numbers
    if not _evenly_spaced(numbers, 3):
        return PASS
    below = (cell for row in head.below for cell in row if is_number(cell))
    if len(numbers) >= 8 or any(not cell.lstrip("-").isdigit() for cell in below):
        raise _ambiguous()
    return PASS


@HEADER.rule("1,2\n3,5\n4,4", index=["0", "1", "2"], features=["0", "1"])
def _no_header(head: Head) -> None:
    """Any other first row of numbers is data."""


def _row(head: Head, at: int) -> _Found:
    return _Found(head.names(head.rows[at]), at)


def _labels_under_corner(head: Head) -> list[str]:
    """Give the first cells of the rows below, if the first row has no corner and they are all there and distinct."""
    row = head.rows[head.first]
    if row[0] and not head.lacks_corner(row):
        return []
    labels = [cells[0] for cells in head.below]
    return labels if all(labels) and len(set(labels)) == len(labels) else []


def _only_first_rises(head: Head) -> bool:
    """Tell whether the first row is three or more rising numbers, and none of the next eight rows is in order."""
    numbers = head.first_numbers
    if len(numbers) < 3 or numbers != sorted(set(numbers)):
        return False
    return not any(others == sorted(others) for others in map(numbers_in, head.below[:8]))


def _evenly_spaced(numbers: list[float], least: int) -> bool:
    """Tell whether there are at least `least` numbers, with equal steps between them."""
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
