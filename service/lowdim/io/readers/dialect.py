"""How a text table is written: its encoding, delimiter and decimal mark."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from charset_normalizer import from_bytes

from lowdim.errors import InvalidTable, MalformedBody, quoted
from lowdim.io.layout.head import SAMPLED_COLUMNS, Row, is_number

DELIMITERS = {"tab": "\t", "\\t": "\t", "semicolon": ";", "comma": ",", "|": "|", "space": " "}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]

_SNIFFED_CHARACTERS = 1000
_END = "\0end"
_QUOTED_CELL = re.compile(r'(?<![^\n\t;,|])"(?:[^"]|"")*+"(?![^\r\n\t;,|])')
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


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


def find_delimiter(lines: Sequence[str]) -> str:
    """Give the delimiter that cuts the later lines most evenly into the most numbers."""
    content = [line for line in _whole_rows(lines) if line.strip() and not line.startswith("#")] or lines
    lines = [line[:_SNIFFED_CHARACTERS].partition("\r")[0].rstrip("\n") for line in content[len(content) // 3 :][-12:]]
    present = [
        delimiter for delimiter in dict.fromkeys(DELIMITERS.values()) if any(delimiter in line for line in lines)
    ]
    if len(present) < 2 and present != [" "]:
        return present[0] if present else ","
    if "\t" in present and len({line.count("\t") for line in lines}) == 1 and len(lines) > 1:
        return "\t"
    commas = [cell.strip() for line in lines for cell in line.split(";")[:SAMPLED_COLUMNS] if "," in cell]
    if commas and all(";" in line for line in lines) and all(map(is_number, commas)):  # Each is a decimal mark.
        return ";"
    scores = {delimiter: _score(lines, delimiter) for delimiter in present}
    best = max(scores, key=lambda delimiter: scores[delimiter])
    return "," if best == " " and (not scores[best][0] or _is_headed_by_commas(content)) else best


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


def find_decimal(rows: Sequence[Row], delimiter: str) -> str | None:
    """Give the decimal mark of these rows, or None if they do not tell. Refuse points that may group thousands."""
    cells = [cell for row in rows for cell in row[:SAMPLED_COLUMNS]]
    if delimiter != ";" and "," not in "".join(cells):
        return "." if any("." in cell and is_number(cell) for cell in cells) else None
    numbers = list(filter(is_number, cells))
    commas, points = ([cell for cell in numbers if mark in cell] for mark in ",.")
    if commas and len(commas) >= sum(not _THOUSANDS.fullmatch(cell) for cell in points):
        return "," if delimiter == ";" or not all(map(_THOUSANDS.fullmatch, commas)) else "."
    columns = (
        [cell for cell in column if is_number(cell)]
        for column in zip_longest(*(row[:SAMPLED_COLUMNS] for row in rows), fillvalue="")
    )
    dotted = [cell for column in columns if any("." in cell for cell in column) for cell in column]
    grouped = 1 < len(points) < len(numbers) and all(map(_THOUSANDS.fullmatch, points))
    if delimiter == ";" and grouped and all(len(cell.lstrip("+-")) <= 3 for cell in dotted if "." not in cell):
        raise InvalidTable(
            "Every point in this table is followed by three digits, so it may group thousands. "
            "Set decimal=. if it is the decimal mark; otherwise save the numbers without grouping.",
            fixes=[{"decimal": "."}],
        )
    return "." if points else None
