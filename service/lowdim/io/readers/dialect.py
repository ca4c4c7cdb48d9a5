"""How a text table is written: its encoding, delimiter and decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest

from charset_normalizer import from_bytes

from lowdim.errors import MalformedBody, quoted
from lowdim.io.numbers import decimal_of, has_two_meanings, is_number, is_plain_number, two_meanings
from lowdim.io.plan import ReadPlan
from lowdim.io.readers.header import SAMPLED_COLUMNS, Row

DELIMITERS = {"tab": "\t", "\\t": "\t", "semicolon": ";", "comma": ",", "|": "|", "space": " "}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]

_SNIFFED_CHARACTERS = 1000
_GROUPS = re.compile(r"\.[0-9]{3}\.")
_END = "\0end"
_QUOTED_CELL = re.compile(r'(?<![^\n\t;,|])"(?:[^"]|"")*+"(?![^\r\n\t;,|])')
_ALIGNED_NUMBERS = re.compile(r"[0-9]  +[+-]?\.?[0-9]|\.[0-9]+ [+-]?[0-9]*\.[0-9]")


class BadQuote(csv.Error):
    """The row that begins at the line `start`, from 0, cannot be split into cells."""

    def __init__(self, reason: str, start: int) -> None:
        super().__init__(reason)
        self.start = start


def as_utf8(data: bytes, charset: str = "") -> bytes:
    """Whole lines of text as UTF-8, from the declared charset or else one of `ENCODINGS`."""
    if data.isascii() and not charset:
        return data
    encodings = [charset] if charset else ENCODINGS
    matches = from_bytes(data, cp_isolation=encodings, threshold=100, preemptive_behaviour=False)
    if not matches:
        tried = f"{quoted(charset)}, as its Content-Type says" if charset else "UTF-8, UTF-16 or Windows-1252"
        raise MalformedBody(f"The text is not {tried}. Save it as UTF-8, or declare a charset such as windows-1250.")
    # The library ranks by how much like prose a reading looks, and for a few labels may put valid UTF-8 second.
    return str(min(matches, key=lambda match: match.encoding != "utf_8")).encode()


def lines_of(data: bytes) -> list[str]:
    """Split UTF-8 into lines, each with its line feed."""
    return io.StringIO(data.decode(), newline="\n").readlines()


def without_open_quotes(lines: list[str]) -> list[str]:
    """Give the lines without the unpaired quotes of comments, which must not open a quoted cell."""
    return [line.replace('"', "") if line.startswith("#") and line.count('"') % 2 else line for line in lines]


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, Row]]:
    """Give each row's first line number and its stripped cells. Raise `BadQuote` on a quote left open."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
    reader = csv.reader(_then_end(lines), delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if row == [_END]:
                return
            if row and row[-1].endswith(_END):
                raise csv.Error("a quote is never closed")
            yield start, [cell.strip() for cell in row]
            start = reader.line_num
    except csv.Error as error:
        raise BadQuote(str(error).partition(" - ")[0], start) from None


def _then_end(lines: Iterable[str]) -> Iterator[str]:
    yield from lines
    yield _END


def find_delimiter(lines: Sequence[str], plan: ReadPlan | None = None) -> str:
    """The delimiter that cuts out a model's features, or else the later lines most evenly into the most numbers."""
    content = [line for line in _whole_rows(lines) if line.strip() and not line.startswith("#")] or lines
    lines = [line[:_SNIFFED_CHARACTERS].partition("\r")[0].rstrip("\n") for line in content[len(content) // 3 :][-12:]]
    present = [
        delimiter for delimiter in dict.fromkeys(DELIMITERS.values()) if any(delimiter in line for line in lines)
    ]
    if plan and (known := _delimiter_by_plan(content[:1], lines, plan)):
        return known
    if len(present) < 2 and present != [" "]:
        return present[0] if present else ","
    if "\t" in present and len({line.count("\t") for line in lines}) == 1 and len(lines) > 1:
        return " " if _is_aligned_by_spaces(content) else "\t"
    commas = [cell.strip() for line in lines for cell in line.split(";")[:SAMPLED_COLUMNS] if "," in cell]
    if commas and all(";" in line for line in lines) and all(map(is_number, commas)):  # Each is a decimal mark.
        return ";"
    scores = {delimiter: _score(lines, delimiter) for delimiter in present}
    best = max(scores, key=lambda delimiter: scores[delimiter])
    return "," if best == " " and (not scores[best][0] or _is_headed_by_commas(content)) else best


def _delimiter_by_plan(first: Sequence[str], later: Sequence[str], plan: ReadPlan) -> str | None:
    """The delimiter between the features in the first line, or else the fit's if all later lines have it."""
    for delimiter in dict.fromkeys(DELIMITERS.values()) if plan.feature_set else ():
        with suppress(BadQuote):
            if any(len(row) > 1 and plan.feature_set.issubset(row) for _, row in split_rows(first, delimiter)):
                return delimiter
    fitted = DELIMITERS.get(plan.options.delimiter or "", plan.options.delimiter)
    rivals = {" ": "\t;,|", ",": "\t;"}.get(fitted or "", "")  # These two are also found within cells.
    suits = fitted and all(fitted in line for line in later)
    return fitted if suits and not any(all(rival in line for line in first) for rival in rivals) else None


def _is_aligned_by_spaces(lines: Sequence[str]) -> bool:
    """Whether spaces set numbers apart between the tabs, and cut every line, even a header, into as many cells."""
    if 2 * sum(bool(_ALIGNED_NUMBERS.search(line, 0, _SNIFFED_CHARACTERS)) for line in lines) <= len(lines):
        return False
    try:
        return len({len(row) for _, row in split_rows(lines, " ")}) == 1
    except BadQuote:
        return False


def _whole_rows(lines: Sequence[str]) -> Sequence[str]:
    """Give the lines, with those that a quoted cell spans as one."""
    if not any(line.count('"') % 2 for line in lines):
        return lines
    return _QUOTED_CELL.sub(lambda cell: " ".join(cell[0].splitlines()), "".join(lines)).split("\n")


def _is_headed_by_commas(lines: Sequence[str]) -> bool:
    """Tell whether a line has commas that are no decimal marks, and all the lines below it have as many.

    Split at its space, a line such as `0,1 000,3` would pass for two numbers with decimal commas.
    """
    headers = [at for at, line in enumerate(lines[:-1]) if "," in line and _has_other_delimiter(line)]
    return bool(headers) and len({line.count(",") for line in lines[headers[-1] :]}) == 1


def _has_other_delimiter(line: str) -> bool:
    """Tell whether a line that is split at its spaces has a delimiter left, outside quotes and decimal marks."""
    cells = re.sub(r'"[^"]*"', "", line[:_SNIFFED_CHARACTERS]).rstrip(", \r\n").split(" ")
    return any(re.search(r"[\t;,|]", cell) and (cell.endswith(",") or not is_number(cell)) for cell in cells)


def _score(lines: Sequence[str], delimiter: str) -> tuple[bool, float, float]:
    if delimiter == " " and 2 * sum("\t" in line for line in lines) <= len(lines):
        lines = [line.replace("\t", " ") for line in lines]
    rows = [next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True), []) for line in lines]
    cut_short = [len(line) == _SNIFFED_CHARACTERS for line in lines]
    widths = [min(len(row), 2) if any(cut_short) else len(row) for row in rows]
    evenness = max((count for width, count in Counter(widths).items() if width > 1), default=0) / len(rows)
    cells = [cell.strip() for row in rows for cell in row[:SAMPLED_COLUMNS]]
    if delimiter == " " and 2 * sum(map(_has_other_delimiter, lines)) > len(lines):
        return False, 0, 0
    plausible = evenness >= 0.5 or all(len(row) > 1 for row in rows[1:])
    return plausible and evenness > 0, sum(map(is_number, cells)) / max(1, sum(map(bool, cells))), evenness


def shown_decimal(rows: Sequence[Row], labels: Collection[int]) -> str | None:
    """The decimal mark that these rows show, if they do. The columns of `labels` count only where all are such."""
    columns = _marked_columns(rows, labels)
    text = "\n".join(map("\n".join, columns))
    if "," not in text and not _GROUPS.search(text):  # Then one point will tell.
        points = (cell for column in columns for cell in column if "." in cell)
        return "." if any(is_number(cell) and not has_two_meanings(cell) for cell in points) else None
    return decimal_of(columns)


def likely_decimal(rows: Sequence[Row], labels: Collection[int], delimiter: str, plan: ReadPlan | None) -> str | None:
    """The decimal mark of rows that show none: the fit's, or the one that goes with the delimiter, if either tells."""
    columns = [list(filter(is_number, column)) for column in _marked_columns(rows, labels)]
    unsure = [cell for column in columns for cell in column if has_two_meanings(cell)]
    has_commas, has_points = (any(mark in cell for cell in unsure) for mark in ",.")
    fitted = plan.options.decimal if plan else None
    if fitted == "," and delimiter == "," and not has_commas and max(map(len, rows), default=0) > 1:
        return "." if has_points else None  # Between commas, a point is what any program writes.
    if fitted:
        return fitted
    if delimiter == ";" and has_commas:
        return ","
    if plan and plan.options.header is not None:  # The fit read text or a sheet, and with points.
        return "."
    if delimiter == ";" and has_points:
        dotted = [cell for column in columns if any("." in cell for cell in column) for cell in column]
        has_long = any(is_plain_number(cell) and "." not in cell and len(cell.lstrip("+-")) > 3 for cell in dotted)
        if not has_long:  # A column that groups its thousands has no 1200.
            raise two_meanings(unsure[0])
    if unsure or plan:
        return "." if has_points and not has_commas else None
    return shown_decimal(rows, ())  # It then bears only on the columns that are no features.


def _marked_columns(rows: Sequence[Row], labels: Collection[int]) -> list[tuple[str, ...]]:
    """The first columns that have a point or a comma."""
    width = max(map(len, rows), default=0)
    if not any(map(_has_mark, rows)):
        return []
    columns = enumerate(zip_longest(*rows, fillvalue=""))
    unlabelled = (column for at, column in columns if at not in labels or len(labels) >= width)
    return list(islice((column for column in unlabelled if _has_mark(column)), SAMPLED_COLUMNS))


def _has_mark(cells: Sequence[str]) -> bool:
    text = "".join(cells)
    return "." in text or "," in text
