"""Text cells to numbers, by Arrow's exact parser, for every format that has text.

A plain number is one of `NUMBER`. A formatted one has marks between its thousands, a currency or a per cent sign.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.errors import InvalidTable, quoted
from lowdim.io.cells import Cells, TextCells
from lowdim.io.options import Reading
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect

NUMBER = r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?"
MISSING = ("", "na", "nan", "n/a", "#n/a", "null", ".", "<na>")
FORMULA = r"'*[=+\-@\t\r]"
"""What a spreadsheet would run. Writers put ' before it, and readers take that off again."""
SNIFFED_CELLS = 200
_FEW = 500
_NUMBER_STARTS = np.isin(np.arange(256), list("0123456789+-.,−".encode()))

_SPACES, _CURRENCIES = " \xa0\u202f\u2009", "$€£¥₹₩₽₺₪₫₴₱฿"
_FORMATTED_EDGES = np.isin(np.arange(256), list(f"0123456789+-−.,()%{_CURRENCIES}".encode()))


def _formatted(decimal: str) -> str:
    """The pattern of the formatted numbers with this decimal mark. It suits both `re` and Arrow."""
    groups = ("," if decimal == "." else r"\.", f"[{_SPACES}]", "['’]")
    grouped = "|".join(f"(?:{mark}[0-9]{{3}})+" for mark in groups)
    amount = f"(?:(?:[1-9][0-9]{{0,2}}(?:{grouped})|[0-9]+)(?:[{decimal}][0-9]+)?|[{decimal}][0-9]+)"
    sign, gap, currency = "[+−-]?", f"[{_SPACES}]*", f"[{_CURRENCIES}]"
    signed = f"{sign}{amount}(?:{gap}[%{_CURRENCIES}])?|(?:{sign}{currency}{gap}|{currency}{gap}{sign}){amount}"
    debt = rf"\((?:{currency}{gap}{amount}|{amount}{gap}{currency})\)|{currency}{gap}\({amount}\)"
    return rf"{signed}|{debt}|\({amount}\)|{amount}-"


_PLAIN = {mark: re.compile(NUMBER.replace(r"\.", f"[{mark}]").replace("[+-]", "[+−-]")) for mark in (".", ",", ".,")}
_FORMATTED = {mark: re.compile(_formatted(mark)) for mark in ".,"}
_ANY_NUMBER = re.compile("|".join(kind.pattern for kind in (_PLAIN[".,"], *_FORMATTED.values())))
_TWO_WAYS = re.compile("[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*")
_BYTE = "(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_MAYBE_CODE = re.compile(
    rf"{_BYTE}(?:\.{_BYTE}){{3}}|(?:\+[0-9]{{1,3}}|[0-9]{{3}})(?: [0-9]{{3}}){{2,}}|\([0-9.,]+\)|[0-9.,]+-"
)
"""It is a number only where most of its column surely are: an IP address, a telephone number, (0.5) or 5-."""


def is_plain_number(cell: str) -> bool:
    """Whether a cell is a plain number, with either decimal mark."""
    return _PLAIN[".,"].fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    """Whether a cell is a plain or a formatted number, with either decimal mark."""
    return _ANY_NUMBER.fullmatch(cell) is not None


def has_two_meanings(cell: str) -> bool:
    """Whether a number's one mark may be decimal, or may group thousands, as in 1,200."""
    return _TWO_WAYS.fullmatch(cell) is not None and is_number(cell)


def decimal_of(columns: Iterable[Sequence[str]]) -> str | None:
    """The decimal mark that most cells of these columns show, or None if none has only one meaning."""
    votes, has_open_points = Counter[str](), False
    for column in columns:
        check_deadline()
        marked = [cell for cell in column if "." in cell or "," in cell]
        shown = Counter[str]()
        for cell in marked:
            marks = [mark for mark in ".," if _PLAIN[mark].fullmatch(cell) or _FORMATTED[mark].fullmatch(cell)]
            if len(marks) == 1 and not _MAYBE_CODE.fullmatch(cell):
                shown[marks[0] if marks[0] in cell or marks[0] == "." else "groups"] += 1
        has_open_points |= not shown and any("." in cell and has_two_meanings(cell) for cell in marked)
        votes += shown
    # 12.345.678 may be a code, and is too little to make a thousand of another column's 1.000.
    commas = votes[","] + (0 if has_open_points else votes["groups"])
    return "," if commas and commas >= votes["."] else "." if votes["."] else None


def two_meanings(cell: str) -> InvalidTable:
    """The refusal of a number such as 1,200, where nothing tells the decimal mark."""
    mark, other = (".", ",") if "." in cell else (",", ".")
    return InvalidTable(
        f"The mark in {quoted(cell)} may be decimal, or may group thousands, and no other number tells which. "
        f"Set decimal={mark} if it is decimal, or decimal={other} if it groups thousands.",
        fixes=[{"decimal": "."}, {"decimal": ","}],
    )


@dataclass
class Notation:
    """How one table writes its numbers. All its blocks share it, in their order, so none has a meaning of its own."""

    decimal: str | None
    """None if nothing has told. Plain numbers then have points, and 1,200 is refused."""
    labels: Collection[int] = ()
    """The columns that are no features, where a formatted number stays text."""
    na_values: Sequence[str] = ()
    signs: dict[int, str | None] = field(default_factory=dict)
    """Each column's currency or %, from the first block that has one. None for a column of words."""

    @classmethod
    def of_column(cls, first: Sequence[str | None], options: Reading, is_label: bool) -> "Notation":
        """That of one column of strings in a typed format, by its first cells, unless the caller gave the mark."""
        if is_label:
            return cls(options.decimal, [0])
        return cls(options.decimal or decimal_of([list(filter(None, first))]), (), options.na_values)

    def formatted(self, cells: Cells, verbatim: Sequence[int]) -> Cells:
        """The cells with their formatted numbers read, in the columns that are mostly numbers and have one sign."""
        if (texts := cells.text_cells) is None:
            return cells
        decimal, n_columns = self.decimal or ".", cells.numbers.shape[1]
        is_text = np.isnan(cells.numbers[texts.rows, texts.columns])
        has_edges = _FORMATTED_EDGES[_edge_bytes(texts.text, 0)] & _FORMATTED_EDGES[_edge_bytes(texts.text, -1)]
        at = np.flatnonzero(is_text & has_edges)
        if len(at):
            words = [column for column, sign in self.signs.items() if sign is None]
            at = at[~np.isin(texts.columns[at], [*self.labels, *words])]
        if not len(at):
            return cells
        is_formatted = _matches(texts.text.take(at), _FORMATTED[decimal])
        if not is_formatted.any():  # Columns full of other text, such as dates, need no second look.
            are_long = pc.binary_length(texts.text).to_numpy()[at] > 5
            full = np.flatnonzero(np.bincount(texts.columns[at], are_long) >= max(_FEW, len(cells.numbers)))
            self.signs |= dict.fromkeys(full.tolist())
            return cells
        at = at[is_formatted]

        expect(objects=10 * len(at) + len(texts.rows))
        missing = pa.array([*MISSING, "?", "-", *(value.strip().lower() for value in self.na_values)])
        is_word = is_text & ~pc.is_in(pc.utf8_lower(texts.text), missing).to_numpy(zero_copy_only=False)
        is_word[at] = _matches(texts.text.take(at), _MAYBE_CODE)
        n_numbers = np.isfinite(cells.numbers).sum(axis=0) + np.bincount(texts.columns[at], ~is_word[at], n_columns)
        is_words = np.bincount(texts.columns[is_word], minlength=n_columns) >= n_numbers
        is_read = np.zeros(n_columns, bool)
        for column, signs in _signs_by_column(texts.take(at)).items():
            is_read[column] = self._admits(column, signs, cells.numbers[:, column], is_words[column])

        found = texts.take(at[is_read[texts.columns[at]]])
        if self.decimal is None:
            with_commas = found.text.filter(pc.match_substring(found.text, ","))
            if len(unsure := with_commas.filter(_matches(with_commas, _TWO_WAYS))):
                raise two_meanings(unsure[0].as_py())
        amounts = _parse_each(pc.replace_substring_regex(found.text, f"[^0-9{decimal}]+", ""), decimal)
        is_negative = pc.match_substring_regex(found.text, "[(−-]").to_numpy(zero_copy_only=False)
        numbers = cells.numbers.copy()
        numbers[found.rows, found.columns] = np.where(is_negative, -amounts, amounts)
        stays = np.isnan(numbers[texts.rows, texts.columns]) | np.isin(texts.columns, verbatim)
        return replace(cells, numbers=numbers, text_cells=texts.take(np.flatnonzero(stays)))

    def _admits(self, column: int, signs: set[str], plain: Array, is_words: bool) -> bool:
        """Whether a block's column agrees with itself and with the earlier blocks. "" is the sign of 1,200.5."""
        is_mixed = "%" in signs and ("" in signs or np.nan_to_num(plain).any())  # Beside 12%, 0.5 may be 50%.
        signs = signs - {""}
        if is_mixed or len(signs) > 1 or (is_words and column not in self.signs):
            self.signs[column] = None
        elif self.signs.get(column, "") == "":
            self.signs[column] = min(signs, default="")
        return self.signs[column] is not None and signs <= {self.signs[column]}


def _signs_by_column(found: TextCells) -> dict[int, set[str]]:
    """The currency or % of these formatted numbers, in each of their columns."""
    signs = pc.replace_substring_regex(found.text, f"[^%{_CURRENCIES}]+", "").dictionary_encode()
    by_column = defaultdict[int, set[str]](set)
    for code, sign in enumerate(signs.dictionary.to_pylist()):
        for column in np.unique(found.columns[signs.indices.to_numpy() == code]).tolist():
            by_column[column].add(sign)
    return by_column


def _matches(strings: pa.Array, pattern: re.Pattern[str]) -> Array:
    if len(strings) < _FEW:  # Arrow compiles the pattern at each call.
        return np.array([pattern.fullmatch(cell) is not None for cell in strings.to_pylist()], bool)
    matches: Array = pc.match_substring_regex(strings, f"^(?:{pattern.pattern})$").to_numpy(zero_copy_only=False)
    return matches


def parse_rows(
    rows: Sequence[Sequence[str | None]], n_columns: int, notation: Notation | str, verbatim: Sequence[int]
) -> Cells:
    """Parse rows of `n_columns` strings each, as `parse_cells` does."""
    return parse_cells(pa.array(list(chain.from_iterable(rows)), pa.string()), n_columns, notation, verbatim)


def parse_cells(strings: pa.Array, n_columns: int, notation: Notation | str, verbatim: Sequence[int]) -> Cells:
    """Parse plain and formatted numbers. For a table of one block, `notation` may be just the decimal mark."""
    notation = Notation(notation) if isinstance(notation, str) else notation
    return notation.formatted(parse_plain(strings, n_columns, notation.decimal or ".", verbatim), verbatim)


def parse_few(cells: Sequence[str]) -> Array | None:
    """A few cells as numbers, without Arrow's fixed costs. None unless all are JSON's, which are among `NUMBER`."""
    text = ",".join(cells).encode()
    if text.translate(None, b"0123456789+-.eE, "):
        return None
    try:
        numbers = orjson.loads(b"[%b]" % text)
    except orjson.JSONDecodeError:
        return None
    return np.array(numbers, np.float64) if len(numbers) == len(cells) else None


def parse_plain(
    strings: pa.Array, n_columns: int, decimal: str, verbatim: Sequence[int], *, has_quotes: bool = False
) -> Cells:
    """Parse n_rows × n_columns strings, given row by row. The `verbatim` columns also keep their text.

    For speed, columns that begin with a plain number are cast in one call, and only other cells are matched against a
    pattern. `has_quotes` says that cells may still have their CSV quotes.
    """
    strings = strings.fill_null("") if strings.null_count else strings
    plain = is_digit(_edge_bytes(strings, -1)).reshape(-1, n_columns)
    if len(plain):
        plain &= np.isfinite(_parse_each(strings[:n_columns], decimal)) | ~plain[0]
    try:
        numbers = cast(strings, plain.ravel(), decimal)
    except pa.ArrowInvalid:
        numbers = np.full(len(strings), np.nan)
    settled = np.isfinite(numbers).reshape(-1, n_columns)
    settled[:, verbatim] = False
    if settled.all():
        return Cells(numbers.reshape(-1, n_columns))
    at = np.flatnonzero(~settled)
    text = pc.utf8_trim_whitespace(_unquoted(strings.take(at)) if has_quotes else strings.take(at))
    numbers = np.require(numbers, requirements="W")
    numbers[at] = _parse_each(text, decimal)
    rows, columns = np.divmod(at, n_columns)
    wanted = (np.isnan(numbers[at]) | np.isin(columns, verbatim)) & (pc.binary_length(text).to_numpy() > 0)
    return Cells(numbers.reshape(-1, n_columns), TextCells(rows, columns, text).take(np.flatnonzero(wanted)))


def parsed(cells: Cells, decimal: str | None) -> Cells:
    """The cells with their `unparsed` columns read, and kept as written too."""
    if not cells.unparsed:
        return cells
    columns = np.array(list(cells.unparsed))
    rows = list(zip(*cells.unparsed.values(), strict=True))
    read = parse_rows(rows, len(columns), Notation(decimal), range(len(columns)))
    numbers, found = cells.numbers.copy(), read.text_cells
    numbers[:, columns] = read.numbers
    parts = [cells.text_cells, found and replace(found, columns=columns[found.columns])]
    return replace(cells, numbers=numbers, text_cells=TextCells.join(list(filter(None, parts))), unparsed={})


def numbers_of(text: Sequence[str], decimal: str) -> Array:
    """Give each string as a number, or NaN if it is not a finite one."""
    return _parse_each(pa.array(text, pa.string()), decimal)


def _edge_bytes(strings: pa.Array, side: Literal[0, -1]) -> Array:
    """Give the first or the last byte of each string, and 0 for an empty one."""
    _, offsets, data = strings.buffers()
    if not data or not data.size:
        return np.zeros(len(strings), np.uint8)
    ends = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
    edges: Array = np.frombuffer(data, np.uint8).take(ends[1:] - 1 if side else ends[:-1], mode="clip")
    edges[ends[1:] == ends[:-1]] = 0
    return edges


def is_digit(characters: Array) -> Array:
    """Mark the digits among unsigned bytes."""
    return characters - ord("0") < 10


def cast(strings: pa.Array, chosen: Array, decimal: str) -> Array:
    """Give the chosen strings as numbers, and NaN for the rest. Raise `ArrowInvalid` if one is not a number."""
    _, offsets, data = strings.buffers()
    if decimal == "," and data:
        end = np.frombuffer(offsets, np.int32)[strings.offset + len(strings)]
        data = pa.py_buffer(_with_marks_swapped(np.frombuffer(data, np.uint8, end)))
    valid = None if chosen.all() else pa.py_buffer(np.packbits(chosen, bitorder="little"))
    masked = pa.Array.from_buffers(pa.string(), len(strings), [valid, offsets.slice(4 * strings.offset), data])
    numbers: Array = masked.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return numbers


def _with_marks_swapped(text: Array) -> Array:
    """The comma and the point differ in one bit. `bytes.translate` would be slower, and hold the GIL."""
    bit = np.uint8(ord(",") ^ ord("."))
    swapped: Array = text ^ ((text | bit) == ord(".")) * bit
    return swapped


def _parse_each(strings: pa.Array, decimal: str) -> Array:
    may_be_number, numbers = _NUMBER_STARTS[_edge_bytes(strings, 0)], None
    if np.count_nonzero(may_be_number) < _FEW:  # Compiling a pattern costs more than a cast of so few that fails.
        with suppress(pa.ArrowInvalid):
            numbers = cast(strings, may_be_number, decimal)
    if numbers is None:
        strings = pc.replace_substring(strings, "−", "-")
        pattern = NUMBER.replace(r"\.", ",") if decimal == "," else NUMBER
        matches = pc.match_substring_regex(strings, f"^({pattern})$")
        numbers = cast(strings, matches.to_numpy(zero_copy_only=False), decimal)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _unquoted(strings: pa.Array) -> pa.Array:
    inner = pc.replace_substring(pc.utf8_slice_codeunits(strings, 1, -1), '""', '"')
    return pc.if_else(pc.starts_with(strings, '"'), inner, strings)
